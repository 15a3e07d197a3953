"""`shapdist run` with nothing set up."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest

from tests.pipeline.runs import assert_whole, expected, waiting_workers, write_config
from tests.pipeline.servers import PATIENCE, is_gone, started, until


def states(env, table):
    with closing(sqlite3.connect(f"{env['PREFECT_HOME']}/prefect.db")) as database:
        return database.execute(f"select name, state_type from {table} order by start_time").fetchall()


def test_two_first_runs_at_once_from_a_terminal_and_from_a_plain_script(tmp_path, env):
    env = env | {"PREFECT_HOME": str(tmp_path / "prefect")}
    expected()
    config = write_config(tmp_path, output=None)
    (tmp_path / "script.py").write_text(
        # No guard for spawned workers, and within an event loop, as in a notebook.
        "import asyncio, shapdist\nprint('started')\n"
        "async def cell(): shapdist.run('visits.yaml', output='processes', workers=2)\nasyncio.run(cell())"
    )
    with (
        started("shapdist", "run", config, env=env, cwd=tmp_path) as command,
        started("script", env=env, cwd=tmp_path) as script,
    ):
        table, errors = command.communicate(timeout=PATIENCE)
        assert script.communicate(timeout=PATIENCE) == ("started\n", "")
    assert (command.returncode, errors, script.returncode) == (0, "", 0)
    assert table.index("reduced") < table.index("illness") < table.index("Stored in runs/visits")
    for folder in (tmp_path / "runs" / "visits", tmp_path / "processes"):
        assert_whole(folder)
        names = {path.name for path in folder.iterdir()} - {".shapdist-lock"}
        assert names == {
            "result.json",
            "importance.csv",
            "report.html",
            "manifest.json",
            "model.json",
            "subsets",
            "replicates",
        }
    assert [state for _, state in states(env, "flow_run")[-2:]] == ["COMPLETED"] * 2
    stages = {name.partition("-")[0] for name, state in states(env, "task_run") if state == "COMPLETED"}
    assert stages == {"prepare", "evaluate", "reduce", "write", "publish"}


@pytest.mark.parametrize(
    ("options", "stop"),
    [
        (("--workers", 1), signal.SIGINT),
        (("--workers", 1), signal.SIGKILL),
        ((), signal.SIGTERM),
    ],
)
def test_all_listens_on_loopback_and_ends_with_a_stopped_run(tmp_path, env, options, stop):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 26))).add_prefix("x").assign(visits=rng.poisson(2, 300))
    data.to_parquet(tmp_path / "hours.parquet")
    config = write_config(tmp_path, data="hours.parquet", method="exact", bootstrap=False)
    with started("shapdist", "run", config, *options, env=env) as run:
        until(lambda: list(tmp_path.glob("out/subsets/*.parquet")) or run.poll() is not None)
        family = [run, *run.children(recursive=True)]
        sockets = [found for process in family for found in process.net_connections()]
        assert {found.laddr.ip for found in sockets} == {"127.0.0.1"}
        # A terminal sends Ctrl-C to the whole process group.
        (os.killpg if stop == signal.SIGINT else os.kill)(run.pid, stop)
        _, errors = run.communicate(timeout=PATIENCE)
        until(lambda: all(map(is_gone, family)))
    assert len(family) > 1
    assert pd.read_parquet(tmp_path / "out" / "subsets")["mask"].is_unique
    if stop != signal.SIGKILL:
        assert (run.returncode, errors.partition(".")[0], errors.count("\n")) == (130, "Stopped", 1)
        assert states(env, "flow_run")[-1][1] == "CRASHED"


@pytest.mark.parametrize(
    ("keys", "word"),
    [
        ({"data": "absent.csv"}, "absent.csv"),
        ({"famly": "poisson"}, "famly"),
        ({"predictors": ["ilness"]}, "illness"),
        ({"family": "gamma"}, "gamma"),
    ],
)
def test_wrong_input_neither_waits_for_a_server_nor_leaves_one(tmp_path, env, keys, word):
    code = (
        "import json, sys, psutil; from shapdist.cli import main; status = main(['run', sys.argv[1]]);"
        "print(json.dumps([status, 'prefect' in sys.modules, len(psutil.Process().children())]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, write_config(tmp_path, **keys)],
        env={name: value for name, value in (os.environ | env).items() if value is not None},
        capture_output=True,
        text=True,
    )
    assert json.loads(done.stdout) == [2, False, 0]
    assert word in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_serving_goes_on_after_a_kill_in_the_middle_of_a_run(tmp_path, env, cluster, gate):
    config = write_config(tmp_path, dask={"scheduler": cluster.address}, schedule={"interval": 2})
    quick = env | {
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "1",
    }
    with (tmp_path / "serve.log").open("w") as log:
        with started("shapdist", "serve", config, env=quick, stdout=log, stderr=log):
            until(lambda: waiting_workers(tmp_path))
            address = re.search(r"UI is at (\S+);", (tmp_path / "serve.log").read_text())[1]
            assert httpx.post(f"{address}/api/deployments/filter", trust_env=False).status_code == 401
        gate.unlink()
        with started("shapdist", "serve", config, env=quick, stdout=log, stderr=log):
            until(lambda: "The results are in" in (tmp_path / "serve.log").read_text())
    assert_whole(tmp_path / "out")
    password = Path(env["PREFECT_HOME"], "shapdist-password")
    assert password.stat().st_mode & 0o777 == 0o600
    assert password.read_text() not in (tmp_path / "serve.log").read_text()
