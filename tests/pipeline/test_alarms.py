"""A run's alarm, as an exit status and as an event on a real Prefect server."""

import json

from shapdist.cli import main
from tests.monitoring.books import KEYS, book, with_dead_score
from tests.pipeline.runs import write_config
from tests.pipeline.servers import until
from tests.pipeline.test_privacy import SECRET, assert_nowhere


def page_on_alarms(prefect, name):
    """An automation that starts a deployment with the alarm's summary. Returns what lists those runs."""
    from prefect.client.schemas.filters import DeploymentFilter
    from prefect.events.actions import RunDeployment
    from prefect.events.schemas.automations import AutomationCore, EventTrigger

    flow = prefect.create_flow_from_name("page-the-actuary")
    deployment = prefect.create_deployment(flow, name, enforce_parameter_schema=False)
    trigger = EventTrigger(expect={"shapdist.alarm"}, match={"prefect.resource.name": name})
    text = "{{ event.payload.date }} {{ event.payload.flagged }} {{ event.payload.summary }}"
    action = RunDeployment(deployment_id=deployment, parameters={"text": text})
    prefect.create_automation(AutomationCore(name=name, trigger=trigger, actions=[action]))
    ours = DeploymentFilter(id={"any_": [deployment]})
    return lambda: [run.parameters["text"] for run in prefect.read_flow_runs(deployment_filter=ours)]


def test_a_dead_feed_ends_in_status_3_and_sets_off_an_automation(tmp_path, prefect, prefect_home):
    frame = book().assign(policy=lambda rows: f"{SECRET}-id-" + rows.policy.astype(str))
    frame = with_dead_score(frame.assign(side=SECRET + frame.side), None, 13)
    for first in range(3):
        frame[frame.month.between(first, first + 11)].to_parquet(tmp_path / f"2030-0{first + 1}-01.parquet")
    keys = KEYS | {"data": "{date}.parquet", "output": "runs/{date}", "by": "side", "bootstrap": 300}
    config, pages = write_config(tmp_path, "watched", **keys), page_on_alarms(prefect, "watched")
    statuses = [main(["run", str(config), "--date", f"2030-0{month}-01", "--alarm"]) for month in (1, 2, 3)]
    assert statuses == [0, 0, 3]
    (text,) = until(pages)
    assert text.startswith("2030-03-01 ['score'] Since the run of 2030-02-01: Beyond noise, “score” fell")
    # Segments are named in the run's folder alone, and ids nowhere.
    assert "segment" in text
    assert SECRET in (tmp_path / "runs" / "2030-03-01" / "changes.md").read_text()
    assert_nowhere(prefect, prefect_home)
    files = [path for path in (tmp_path / "runs").rglob("*") if path.is_file()]
    assert [path for path in files if f"{SECRET}-id".encode() in path.read_bytes()] == []
    assert json.loads((tmp_path / "runs" / "2030-03-01" / "result.json").read_text())["id"] == "policy"
