"""Delta tables and queries through `analyze`, `plan`, `run` and `verify`."""

import datetime as dt
import json
import os
from decimal import Decimal

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shapdist
from shapdist.cli import main
from shapdist.pipeline import stages
from tests.pipeline.runs import shard_times, write_config
from tests.pipeline.test_privacy import SECRET, assert_nowhere
from tests.postgres import PASSWORD

deltalake = pytest.importorskip("deltalake")
KEYS = {"response": "visits", "family": "poisson", "bootstrap": {"replicates": 40}}


def book(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    cents, seconds = rng.integers(50, 90, rows), rng.integers(0, 6 * 10**7, rows).tolist()
    moments = [dt.datetime(2028, 1, 1) + dt.timedelta(seconds=each, microseconds=1) for each in seconds]
    return pa.table(
        {
            "visits": rng.poisson(cents / 40),
            "rate": pa.array([Decimal(int(each)) / 100 for each in cents], pa.decimal128(9, 2)),
            "sum": pa.array([Decimal(each) ** 2 / 10**9 for each in seconds[::-1]], pa.decimal128(30, 9)),
            "seen": pa.array(moments),
            "paid": pa.array(rng.permutation(moments), pa.timestamp("us", "UTC")),
            "day": pa.array([moment.date() for moment in rng.permutation(moments)]),
            "region": pa.array(rng.choice(["north", "Zürich", "007"], rows), mask=rng.random(rows) < 0.05),
            "urban": rng.random(rows) < 0.4,
        }
    )


def manifest(folder):
    return json.loads((folder / "out" / "manifest.json").read_text())


def test_parquet_delta_and_postgresql_give_the_same_numbers(tmp_path, database):
    pq.write_table(book(), tmp_path / "book.parquet")
    for table in (book(seed=1), book()):
        deltalake.write_deltalake(tmp_path / "book", table, mode="overwrite")
    database.put("book", book())
    keys = KEYS | {"filter": "rate != 0.70 and paid >= '2028-02-01'", "inference": True}
    expected = shapdist.analyze(tmp_path / "book.parquet", **keys).to_dict()
    assert expected["players"] == book().column_names[1:]
    for data in ({"delta": tmp_path / "book"}, database.data("SELECT * FROM book")):
        assert shapdist.analyze(data, **keys).to_dict() == expected


def test_the_quick_commands_take_a_table_and_a_query(tmp_path, database, capsys):
    for table in (book(), book(300)):
        deltalake.write_deltalake(tmp_path / "book", table, mode="overwrite")
    database.put("book", book())
    query = [database.url, "--query", "SELECT * FROM book WHERE day <> {date}"]
    for index, source in enumerate([[str(tmp_path / "book"), "--delta-version", "0"], query]):
        model, config = ["--response", "visits", "--family", "poisson"], str(tmp_path / f"{index}.yaml")
        assert main(["init", *source, *model, "--output", config]) == 0
        capsys.readouterr()
        assert main(["analyze", *source, *model, "--predictors", "rate", "--no-bootstrap", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["rows"] > 395
        assert main(["plan", config, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["rows"] > 360


def interrupted(config, monkeypatch):
    """Run the config until its shards are stored."""
    with monkeypatch.context() as patch:
        patch.setattr(stages, "reduce_stored", lambda run: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            shapdist.run(config)
    return shard_times(config.parent / "out")


@pytest.mark.parametrize("route", ["memory", "partitioned"])
@pytest.mark.usefixtures("prefect")
def test_a_run_keeps_to_the_version_on_which_it_began(tmp_path, route, monkeypatch):
    keys = KEYS | {"predictors": ["rate", "urban"], "route": route}
    config = write_config(tmp_path, data={"delta": "book"}, **keys)
    deltalake.write_deltalake(tmp_path / "book", book(), partition_by="urban")
    expected = shapdist.analyze({"delta": tmp_path / "book"}, **keys)
    stored = interrupted(config, monkeypatch)
    assert manifest(tmp_path)["delta"]["version"] == 0

    deltalake.write_deltalake(tmp_path / "book", book(300, 1), mode="overwrite")
    resumed = shapdist.run(config)
    assert stored == shard_times(tmp_path / "out") != {}
    assert resumed.importance.equals(expected.importance)
    assert "resumed on version 0" in resumed.warnings[-1]
    assert manifest(tmp_path)["config"]["data"]["version"] == 0
    assert main(["verify", str(tmp_path / "out"), "--count", "2"]) == 0

    assert shapdist.run(config).record.rows == 300
    assert manifest(tmp_path)["config"]["data"]["version"] == manifest(tmp_path)["delta"]["version"] == 1


@pytest.mark.usefixtures("prefect")
def test_a_run_whose_version_is_gone_begins_again(tmp_path, monkeypatch):
    config = write_config(tmp_path, data={"delta": "book"}, predictors=["rate"])
    deltalake.write_deltalake(tmp_path / "book", book())
    interrupted(config, monkeypatch)
    deltalake.write_deltalake(tmp_path / "book", book(300, 1), mode="overwrite")
    deltalake.DeltaTable(tmp_path / "book").vacuum(0, dry_run=False, enforce_retention_duration=False)
    result = shapdist.run(config)
    assert (result.record.rows, result.warnings) == (300, [])


def test_a_query_runs_resumes_and_verifies_and_its_password_is_nowhere(
    tmp_path, database, prefect, prefect_home, monkeypatch, capfd
):
    from shapdist.pipeline.flow import run_config

    assert SECRET in PASSWORD
    database.put("book", book())
    data = database.data("SELECT * FROM book WHERE day < {date} AND region <> {region}", region="007")
    config = write_config(tmp_path, data=data, predictors=["rate", "urban"])
    day, rows = dt.date(2029, 1, 1), book().to_pandas()
    result = run_config(str(config), day)
    assert result.record.rows == ((rows.day < day) & rows.region.isin(["north", "Zürich"])).sum()
    assert manifest(tmp_path)["config"]["data"]["parameters"] == {"date": "2029-01-01", "region": "007"}
    assert "127.0.0.1" not in (tmp_path / "out" / "report.html").read_text()
    stored = shard_times(tmp_path / "out")
    run_config(str(config), day)
    assert stored == shard_times(tmp_path / "out")
    assert main(["verify", str(tmp_path / "out"), "--count", "2"]) == 0
    database.execute("UPDATE book SET visits = visits + 1")
    assert main(["verify", str(tmp_path / "out"), "--count", "2"]) == 2

    monkeypatch.setenv("PGPASSWORD", f"{PASSWORD}!")
    with pytest.raises(shapdist.InputError, match="password authentication failed"):
        run_config(str(config), day)
    assert SECRET not in "".join(capfd.readouterr())
    assert_nowhere(prefect, tmp_path, prefect_home)


def test_a_worker_does_not_inherit_the_password(database):
    from shapdist.config.running import Dask
    from shapdist.pipeline.cluster import connect

    with connect(Dask(workers=1), runs_code=False) as client:
        (pid,) = client.run(os.getpid).values()
        assert "PGPASSWORD" not in psutil.Process(pid).environ()
        # An experiment may read while its cluster runs.
        data = database.data("SELECT x, x % 3 AS y FROM generate_series(1, 20) AS x")
        assert shapdist.analyze(data, response="y", family="gaussian", bootstrap=False).record.rows == 20
    assert os.environ["PGPASSWORD"] == PASSWORD
