"""Object storage, and what must never leave a run."""

import functools
import http.server
import json
import os
import threading

import fsspec
import pandas as pd
import pytest

import shapdist
from shapdist.waiting import in_background
from tests.pipeline.runs import DATA, assert_whole, write_config
from tests.pipeline.servers import PATIENCE, Cluster, free_port, is_listening, started, until

SECRET = "hunter2hunter2"


def assert_nowhere(prefect, *folders):
    """Not in any file of these folders, once the last run's logs and stages have reached the database."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(at_exit=False)
    EventsWorker.drain_all(at_exit=False)
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


def test_a_run_reads_and_writes_on_s3(tmp_path, prefect, prefect_home, monkeypatch):
    port = free_port()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    with (
        (tmp_path / "s3.log").open("w") as log,
        started("moto.server", "--host", "127.0.0.1", "--port", port, stdout=log, stderr=log),
        Cluster(tmp_path) as cluster,
    ):
        cluster.add_worker()
        until(lambda: is_listening(port))
        s3 = fsspec.filesystem("s3", use_listings_cache=False)
        with pytest.raises(shapdist.InputError, match="s3://lake/run: results cannot be written here"):
            shapdist.run(write_config(tmp_path, output="s3://lake/run"))
        s3.mkdir("lake")
        s3.put_file(DATA, "lake/visits.parquet")
        keys = {"data": "s3://lake/visits.parquet", "output": "s3://lake/run"}
        shapdist.run(write_config(tmp_path, **keys), scheduler=cluster.address)
        s3.pipe_file(s3.ls("lake/run/subsets")[0], b"damaged")
        shapdist.run(write_config(tmp_path, **keys), scheduler=cluster.address)
        assert_whole("s3://lake/run")
        assert len(pd.read_parquet("lake/run/subsets", filesystem=s3)) == 2**11
        shapdist.run(write_config(tmp_path, **keys, predictors=["age", "illness"]), scheduler=cluster.address)
        (earlier,) = s3.ls("lake/run/earlier")
        assert_whole(f"s3://{earlier}")
        assert len(pd.read_parquet("lake/run/subsets", filesystem=s3)) == 4
        s3.get("lake/run", str(tmp_path / "copy"), recursive=True)
    assert_nowhere(prefect, tmp_path, prefect_home)


@pytest.fixture
def web(tmp_path_factory):
    """A folder that is served over HTTP, and its URL with a password."""
    folder = tmp_path_factory.mktemp("web")

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://me:{SECRET}@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_secret_in_the_url_or_the_rows_appears_nowhere(
    tmp_path, web, prefect, prefect_home, cluster, capfd
):
    from shapdist.pipeline.flow import run_config

    folder, url = web
    data = pd.read_parquet(DATA).assign(patient=lambda rows: SECRET + (rows.index // 3).astype(str))
    data.to_csv(folder / "clean.csv", index=False)
    data.astype({"age": object}).assign(age=lambda rows: rows.age.mask(rows.index == 7, SECRET)).to_csv(
        folder / "stray.csv", index=False
    )

    def config(file):
        keys = {"predictors": ["age", "illness"], "cluster": "patient", "output": str(tmp_path / "out")}
        return str(write_config(folder, data=f"{url}/{file}?token={SECRET}", **keys))

    run_config(config("clean.csv"), scheduler=cluster.address)
    with pytest.raises(shapdist.InputError, match=r"absent\.csv: there is no such file"):
        run_config(config("absent.csv"))
    with pytest.raises(shapdist.InputError, match="not logged"):
        run_config(config("stray.csv"))
    assert SECRET not in "".join(capfd.readouterr())
    with pytest.raises(shapdist.InputError, match=SECRET):
        shapdist.run(config("stray.csv"))
    assert_nowhere(prefect, tmp_path, prefect_home, cluster.folder)


def test_a_workers_error_reaches_the_user_and_no_log(
    tmp_path, tmp_path_factory, prefect, prefect_home, cluster
):
    folder = tmp_path_factory.mktemp("model")
    (folder / "model.py").write_text(
        f"import os\ndef f(x):\n    if os.getpid() != {os.getpid()}: raise KeyError({SECRET[::-1]!r}[::-1])\n"
        "    return x.sum(axis=1)"
    )
    (folder / "leaky.yaml").write_text(
        "sensitivity: {model: 'model.py:f', inputs: {a: {distribution: norm}, b: {distribution: norm}}, n: 8}"
    )
    with pytest.raises(Exception, match=SECRET):
        shapdist.run(folder / "leaky.yaml", output=tmp_path, scheduler=cluster.address, allow_code=True)
    assert_nowhere(prefect, tmp_path, prefect_home, cluster.folder)


def test_no_password_reaches_a_scheduler_or_prefects_parameters(tmp_path, web, prefect, prefect_home, bare):
    from distributed import Client

    from shapdist.pipeline.flow import run_config

    def pickled_tasks(dask_scheduler):
        import pickle

        return [pickle.dumps(task.run_spec) for task in dask_scheduler.tasks.values()]

    folder, url = web
    pd.read_parquet(DATA).to_parquet(folder / "visits.parquet")
    data, output = f"{url}/visits.parquet?token={SECRET}", f"memory://me:{SECRET}@{tmp_path.name}/run"
    cluster = {"dask": {"scheduler": bare.address, "wait": PATIENCE}}
    runs = {"data": data, "response": "visits", "degrees": [2, 1]}
    inputs = {name: {"distribution": "uniform", "loc": -1, "scale": 20} for name in ("age", "income")}
    sections = [{"surrogate": runs, "inputs": inputs} | keys for keys in ({}, {"method": "exhaustive"})]
    configs = [write_config(folder, data=data, measure="heldout_kl", **cluster)]
    for index, section in enumerate(sections):
        configs.append(folder / f"{index}.yaml")
        configs[-1].write_text(json.dumps({"sensitivity": section} | cluster))
    with Client(bare.address, set_as_default=False) as client:
        for config in configs:
            run = in_background(functools.partial(run_config, str(config), output=output))
            until(
                lambda run=run: (
                    run.result() if run.done() else len(client.run_on_scheduler(pickled_tasks)) > 1
                )
            )
            tasks = b"".join(client.run_on_scheduler(pickled_tasks))
            assert tmp_path.name.encode() in tasks
            assert SECRET.encode() not in tasks
            # Only the command itself can see a folder in its memory, so a worker ends the run.
            bare.add_worker()
            with pytest.raises(shapdist.InputError, match="cannot see the output folder"):
                run.result(PATIENCE)
            bare.kill_workers()
            until(lambda: not client.run_on_scheduler(pickled_tasks))
    stored = b"".join(
        fsspec.filesystem("memory")
        .cat(output.removeprefix("memory:/"), recursive=True, on_error="omit")
        .values()
    )
    assert b"fingerprint" in stored
    assert SECRET.encode() not in stored
    assert_nowhere(prefect, prefect_home, bare.folder)


def test_the_segment_in_which_a_fit_fails_is_not_logged(tmp_path, prefect, monkeypatch):
    from shapdist.pipeline.flow import run_config

    def fail(config, **_):
        raise shapdist.FitError(f'In segment "{SECRET}": there is no fit.')

    monkeypatch.setattr("shapdist.pipeline.stages.prepare", fail)
    with pytest.raises(shapdist.FitError, match="not logged"):
        run_config(str(write_config(tmp_path)))
