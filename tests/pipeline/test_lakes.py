"""Stored runs on the partitioned route, with real Dask worker processes."""

import json
import os
import re
import shutil
from unittest import mock

import cloudpickle
import fsspec
import pandas as pd
import pytest
from distributed import Client
from fsspec.implementations.memory import MemoryFileSystem

import shapdist
from shapdist.analysis import models, routes
from shapdist.analysis.placing import Site
from shapdist.config.load import config_from_keys
from shapdist.config.running import Dask
from shapdist.engine.executor import PassExecutor
from shapdist.engine.faults import NoRoom, RunError
from shapdist.model.compiled.rounds import Rounds
from shapdist.partitions.workers import Threads
from shapdist.pipeline.dispatch import RunWorkers
from shapdist.pipeline.planning import quote_of
from shapdist.pipeline.request import resolve_settings
from tests.analysis.lakes import as_if_large, policies, write_lake
from tests.engine.test_object_store import s3  # noqa: F401
from tests.pipeline.runs import write_config

pytestmark = pytest.mark.usefixtures("prefect", "large")
KEYS = {
    "response": "claims",
    "family": "poisson",
    "exposure": "exposure",
    "predictors": ["x", "area", "kind"],
    "bootstrap": {"replicates": 40},
}


@pytest.fixture
def large():
    with as_if_large(), mock.patch.object(routes, "MOST_BYTES_IN_MEMORY", 0):
        yield


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(policies(), tmp_path_factory.mktemp("lake"))


@pytest.fixture(scope="module")
def expected(lake):
    with as_if_large():
        return shapdist.analyze(lake, route="partitioned", **KEYS).to_dict()


def copied(lake, url):
    files, root = fsspec.url_to_fs(url)
    for path in lake.iterdir():
        files.pipe_file(f"{root}/{path.name}", path.read_bytes())
    return url


def route_of(folder):
    return json.loads((folder / "out" / "manifest.json").read_text())["plan"]["route"]


def test_workers_read_a_lake_on_s3_to_the_numbers_of_one_process(tmp_path, cluster, lake, expected, s3):  # noqa: F811
    config = write_config(tmp_path, data=copied(lake, f"s3://lake/{tmp_path.name}"), **KEYS)
    settings = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    with Client(cluster.address, set_as_default=False) as client:
        client.run(lambda: os.environ.update(settings))
        try:
            assert shapdist.run(config, scheduler=cluster.address).to_dict() == expected
        finally:
            client.run(lambda: [os.environ.pop(name) for name in settings])
    assert route_of(tmp_path) == "partitioned"


def test_workers_write_the_predictions_as_a_folder(tmp_path, cluster, lake):
    keys = KEYS | {"bootstrap": False, "predictions": True}
    result = shapdist.run(write_config(tmp_path, data=str(lake), **keys), scheduler=cluster.address)
    expected = shapdist.analyze(lake, route="memory", **keys).predictions
    assert result.predictions is None
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out" / "predictions"), expected, atol=1e-7)


def test_workers_that_cannot_see_the_lake_are_named_or_sent_its_rows(tmp_path, cluster, lake, expected):
    keys = KEYS | {"data": copied(lake, f"memory://{tmp_path.name}"), "dask": {"scheduler": cluster.address}}
    with pytest.raises(shapdist.InputError, match=r"worker at tcp://\S+ cannot read the data"):
        shapdist.run(write_config(tmp_path, route="partitioned", **keys))
    assert not (tmp_path / "out").exists()
    result = shapdist.run(write_config(tmp_path, **keys)).to_dict()
    assert route_of(tmp_path) == "memory"
    assert "could not read the data" in " ".join(result["warnings"])
    assert result["total"] == pytest.approx(expected["total"], abs=1e-8)


def test_rows_without_room_in_memory_are_read_in_partitions(lake, expected):
    with (
        mock.patch.object(routes, "MOST_BYTES_IN_MEMORY", 10**9),
        mock.patch("shapdist.analysis.routing.refuse_if_too_large", side_effect=NoRoom("It needs 9 GB.")),
    ):
        result = shapdist.analyze(lake, **KEYS).to_dict()
        with pytest.raises(NoRoom, match="It needs 9 GB"):
            shapdist.analyze(lake, **KEYS | {"bootstrap": {"refit": True}})
    assert result["importance"] == expected["importance"]
    assert "had no room in memory" in " ".join(result["warnings"])


def test_workers_that_are_too_small_for_a_partition_are_never_started(tmp_path, lake):
    config = write_config(tmp_path, data=str(lake), dask={"workers": 1, "memory": "100MB"}, **KEYS)
    with (
        mock.patch("shapdist.pipeline.supervision.connect", side_effect=AssertionError),
        pytest.raises(NoRoom, match=r"may use 95\.37 MiB of memory, and this job needs about"),
    ):
        shapdist.run(config)


@pytest.fixture
def passes(monkeypatch):
    """The partitions that each real pass has read."""
    made, make = [], RunWorkers._pass
    monkeypatch.setattr(RunWorkers, "_pass", lambda *given: made.append(given[2]) or make(*given))
    return made


def test_a_run_repeats_few_passes_on_resuming_and_none_once_finished(tmp_path, lake, expected, passes):
    own, out = shutil.copytree(lake, tmp_path / "lake"), tmp_path / "out"
    config = write_config(tmp_path, data=str(own), **KEYS)
    counts = []
    with mock.patch.object(PassExecutor, "execute", side_effect=RunError):
        for _ in range(2):
            with pytest.raises(RunError):
                shapdist.run(config)
            counts.append(len(passes) - sum(counts))
    assert counts[1] <= 4 < counts[0] / 3
    assert shapdist.run(config).to_dict() == expected
    assert not (out / "passes.txt").exists()

    passes.clear()
    assert shapdist.run(config).to_dict() == expected
    assert shapdist.run(write_config(tmp_path, data=str(own), measure="lr", **KEYS)).record.measure == "lr"
    assert not passes

    next(out.glob("subsets/*")).write_bytes(b"damaged")
    write_config(tmp_path, data=str(own), **KEYS)
    assert shapdist.run(config).to_dict() == expected
    (own / "2015.parquet").unlink()
    assert shapdist.run(config).record.rows < expected["rows"]


def test_a_quote_makes_no_pass_for_the_subsets(tmp_path, lake, cluster, passes):
    settings = resolve_settings(write_config(tmp_path, data=str(lake), **KEYS), scheduler=cluster.address)
    with mock.patch.object(Rounds, "_step", side_effect=AssertionError):
        quote = quote_of(settings)
    assert (quote.route, quote.rows, quote.subsets, quote.cores) == ("partitioned", 12_000, 8, 2)
    assert quote.partitions == len(passes[0]) > 2
    assert 0 < quote.fitting_seconds < quote.seconds


class Vault(MemoryFileSystem):
    """A store whose URLs may hold a password."""

    protocol = "vault"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(re.sub("^vault://([^/]*@)?", "", path))

    def info(self, path, **options):
        return super().info(path, **options) | {"ETag": "1"}

    def find(self, path, **options):
        return {name: self.info(name) for name in super().find(path, **options)}


def test_no_password_in_the_lakes_url_goes_to_a_running_cluster(tmp_path, lake):
    sent = []

    class Listeners(Threads):
        def total(self, function, items):
            sent.append(cloudpickle.dumps((function, items)))
            return super().total(function, items)

        def refusals(self, check):
            sent.append(cloudpickle.dumps(check))
            return {}

    fsspec.register_implementation("vault", Vault, clobber=True)
    config = config_from_keys(KEYS | {"data": copied(lake, f"vault://me:sesame@{tmp_path.name}")})
    models.prepare(config, workers=Listeners(), site=Site(Dask(scheduler="tcp://127.0.0.1:1")))
    assert len(sent) > 10
    assert not any(b"sesame" in each for each in sent)
