"""A book that is analysed on a rolling year, and folders of its runs."""

import datetime as dt
from functools import cache

import numpy as np
import pandas as pd

import shapdist
from shapdist.config.load import config_from_keys
from shapdist.config.member import Member
from shapdist.config.running import Dask, Monitor
from shapdist.engine.directory import Directory
from shapdist.engine.fingerprints import Fingerprints
from shapdist.pipeline.outputs import end_of_run
from shapdist.pipeline.request import Settings
from shapdist.results.experiment import EXPERIMENT, SUMMARY, ExperimentManifest, hold_experiment
from shapdist.results.folder import hold
from shapdist.results.manifest import json_bytes
from shapdist.results.stored import result_files

KEYS = {"response": "y", "family": "gaussian", "predictors": ["score", "age", "idle"], "id": "policy"}


def book(seed=1, rows=300, months=14):
    rng, count = np.random.default_rng(seed), rows * months
    frame = pd.DataFrame(rng.normal(size=(count, 4)), columns=["score", "age", "idle", "y"])
    return frame.assign(
        y=frame.y + 0.6 * frame.score + 0.4 * frame.age,
        policy=np.arange(count),
        month=np.arange(count) // rows,
        side=rng.choice(["north", "south"], count),
        hospital=rng.integers(40, size=count),
    )


def window(frame, first):
    return frame[frame.month.between(first, first + 11)]


def with_dead_score(frame, value, month=12):
    """The score has that value from that month on. With None, it is noise."""
    noise = np.random.default_rng(99).normal(size=len(frame))
    return frame.assign(score=frame.score.where(frame.month < month, noise if value is None else value))


def analysed(frame, first=0, **keys):
    return shapdist.analyze(window(frame, first), **KEYS | {"bootstrap": 300} | keys)


@cache
def monthly(first, is_dead=False, **keys):
    """A run of one book. Where it ``is_dead``, its score is noise in the latest month."""
    return analysed(with_dead_score(book(), None, first + 11) if is_dead else book(), first, **keys)


def store_experiment(folder, day, results, **monitor):
    """End each analysis of that day's experiment with its result."""
    members = [Member(name, name, {}) for name in results]
    with hold_experiment(Directory(folder / day)) as lease:
        for member, result in zip(members, results.values(), strict=True):
            store(folder / "{date}" / member.name, day, result, "claims", len(members), member, **monitor)
        manifest = ExperimentManifest.of("claims", day, members, [])
        for name, content in {EXPERIMENT: json_bytes(manifest.model_dump()), SUMMARY: b""}.items():
            lease.directory.write(name, content)


def store(outputs, day, result, name="claims", analyses=1, member=None, **monitor):
    """End a run of that day with this result, and return its changes. It has no shards."""
    config = config_from_keys(KEYS).model_copy(update={"monitor": Monitor(**monitor)})
    settings = Settings(
        name, config, dt.date.fromisoformat(day), str(outputs), Dask(), None, None, member, analyses
    )
    result = shapdist.Result(result.record)
    with hold(Directory(settings.output), Fingerprints(f"{day} {result.total}")) as folder:
        for file, content in result_files(result).items():
            folder.write(file, content)
        folder.record(folder.manifest.finished(name, day, config.model_dump(mode="json"), {}, {}, None))
        end_of_run(folder, result, settings)
    return result.changes
