"""A small model of several shards, and what a stored run of it must equal."""

import json
from functools import cache

import pandas as pd

import shapdist
from tests.pipeline.servers import ROOT

DATA = ROOT / "data" / "doctor_visits.parquet"
KEYS = {"response": "visits", "family": "poisson", "bootstrap": {"replicates": 40}}


def write_config(folder, name="visits", **keys):
    """JSON is YAML too."""
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps({"data": str(DATA), "output": "out"} | KEYS | keys))
    return path


@cache
def expected():
    return shapdist.analyze(DATA, **KEYS)


def assert_whole(folder):
    """The stored run has the very numbers that `analyze` gives."""
    stored = shapdist.load(folder)
    assert stored.to_dict() == expected().to_dict()
    pd.testing.assert_frame_equal(stored.subsets, expected().subsets)
    rows = pd.read_parquet(DATA).head()
    assert stored.predict(rows).equals(expected().predict(rows))


def shard_times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/*.parquet")}


def waiting_workers(folder):
    """The process IDs of the workers that stand at the gate."""
    return [int(path.name.removeprefix("waiting-")) for path in folder.glob("waiting-*")]
