"""Preparing goes on beside Prefect's start, and is yet the flow's own stage."""

import threading
import time

import pytest

import shapdist
from shapdist.waiting import in_background, interruptible
from tests.pipeline.runs import write_config
from tests.pipeline.servers import PATIENCE, until


def test_the_stage_runs_while_the_data_are_prepared_and_fails_with_their_error(
    tmp_path, prefect, monkeypatch
):
    from prefect.client.schemas.filters import FlowRunFilter

    release = threading.Event()

    def slow_and_wrong(config, **_):
        release.wait(PATIENCE)
        raise shapdist.InputError("Row 7 is wrong.")

    def stages():
        ours = FlowRunFilter(name={"like_": "laggard"})
        found = prefect.read_task_runs(flow_run_filter=ours)
        return [(task.name.partition("-")[0], task.state_name) for task in found]

    monkeypatch.setattr("shapdist.pipeline.stages.prepare", slow_and_wrong)
    run = in_background(lambda: shapdist.run(write_config(tmp_path, "laggard")))
    until(lambda: stages() == [("prepare", "Running")])
    release.set()
    with pytest.raises(shapdist.InputError, match="Row 7 is wrong"):
        run.result(PATIENCE)
    until(lambda: stages() == [("prepare", "Failed")])
    assert not (tmp_path / "out").exists()


def test_a_call_that_outlasts_its_block_is_stopped_and_cleans_up():
    started, cleaned = threading.Event(), threading.Event()

    def endless():
        try:
            started.set()
            while True:
                time.sleep(0.01)
        finally:
            cleaned.set()

    with interruptible(endless) as answer:
        started.wait(PATIENCE)
    assert cleaned.is_set()
    assert isinstance(answer.exception(), KeyboardInterrupt)
