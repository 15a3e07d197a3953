import datetime as dt
import signal
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import shapdist
from shapdist.engine.faults import RunError
from tests.pipeline.runs import DATA, assert_whole, waiting_workers, write_config
from tests.pipeline.servers import PATIENCE, is_gone, started, until


def runs_of(prefect, name):
    from prefect.client.schemas.filters import DeploymentFilter

    return prefect.read_flow_runs(deployment_filter=DeploymentFilter(name={"any_": [name]}))


def test_a_schedule_fires_retries_and_skips_while_the_last_run_goes_on(tmp_path, prefect, cluster, gate):
    # A zone whose day is not UTC's, and does not end within this test.
    zone = "Etc/GMT-14" if dt.datetime.now(dt.UTC).hour >= 11 else "Etc/GMT+12"
    day = dt.datetime.now(ZoneInfo(zone)).date()
    config = write_config(
        tmp_path,
        "nightly",
        data="visits-{date}.parquet",
        output="out-{date}",
        dask={"scheduler": cluster.address},
        schedule={"interval": 4, "timezone": zone, "retries": 100, "retry_delay": 1},
    )
    log = tmp_path / "serve.log"
    with log.open("w") as file, started("shapdist", "serve", config, stdout=file, stderr=file) as serve:
        until(lambda: f"visits-{day}.parquet: there is no such file" in log.read_text())
        (tmp_path / f"visits-{day}.parquet").symlink_to(DATA)
        until(lambda: waiting_workers(tmp_path))
        (running,) = (run for run in runs_of(prefect, "nightly") if run.state.is_running())
        until(lambda: any(run.state.is_cancelled() for run in runs_of(prefect, "nightly")))
        gate.unlink()
        until(lambda: prefect.read_flow_run(running.id).state.is_completed())
        family = serve.children(recursive=True)
        serve.send_signal(signal.SIGTERM)
        serve.wait(PATIENCE)
        until(lambda: all(map(is_gone, family)))
    assert running.name == f"nightly {day}"
    assert max(run.run_count for run in runs_of(prefect, "nightly")) > 1
    assert_whole(tmp_path / f"out-{day}")


def artifact(prefect, key):
    from prefect.client.schemas.filters import ArtifactFilter

    (found,) = prefect.read_artifacts(artifact_filter=ArtifactFilter(key={"any_": [key]}), limit=1)
    return found.data


def test_each_day_gets_its_folder_and_says_who_moved(tmp_path, prefect, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = pd.read_parquet(DATA)
    data.to_parquet("2030-01-01.parquet")
    data.rename(columns={"reduced": "income", "income": "reduced"}).to_parquet("2030-01-03.parquet")
    config = write_config(
        tmp_path, "daily", data="{date}.parquet", output=None, predictors=["reduced", "income"]
    )
    for day in ("2030-01-01", "2030-01-03"):
        shapdist.run(config, date=day)
    first, second = (tmp_path / "runs" / "daily" / day for day in ("2030-01-01", "2030-01-03"))
    assert [shapdist.load(run).importance.index[0] for run in (first, second)] == ["reduced", "income"]
    assert not (first / "changes.md").exists()
    for text in ((second / "changes.md").read_text(), artifact(prefect, "daily-changes")):
        assert all(word in text for word in ("2030-01-01", "reduced", "income"))
    assert "reduced" in artifact(prefect, "daily-importance")


def test_one_failure_does_not_stop_a_batch(tmp_path, prefect):
    from flows.nightly import run_folder

    write_config(tmp_path, "a", output="a", response="absent")
    write_config(tmp_path, "b", output="b")
    with pytest.raises(RunError, match=r"1 of 2 configs failed: a\.yaml"):
        run_folder(str(tmp_path))
    assert_whole(tmp_path / "b")
