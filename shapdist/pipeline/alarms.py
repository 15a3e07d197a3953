"""Telling Prefect what has changed. Its records get no segment's name, which is a value of the data."""

from contextlib import suppress
from uuid import NAMESPACE_OID, uuid5

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.runtime import flow_run

from shapdist.config.wording import without_credentials
from shapdist.monitoring.changes import Changes
from shapdist.pipeline.outage import OUTAGES
from shapdist.pipeline.request import Settings

ALARM = "shapdist.alarm"


def announce(changes: Changes, key: str, settings: Settings) -> None:
    """Log the changes, store them as an artifact under that key, and emit an event if they are an alarm."""
    logger, text = get_run_logger(), changes.to_markdown(names_segments=False)
    (logger.warning if changes.alarm else logger.info)("%s", text)
    if changes.alarm:
        resource = {
            "prefect.resource.id": f"shapdist.{settings.name}",
            "prefect.resource.name": settings.name,
        }
        payload = {
            "date": settings.day.isoformat(),
            "analysis": settings.member and settings.member.name,
            "flagged": changes.flagged,
            "summary": "\n".join(changes.summarised(names_segments=False)),
            "folder": without_credentials(settings.output),
        }
        # An experiment's retry ends its finished analyses again. Prefect drops an event whose id it has seen.
        emit_event(ALARM, resource, payload=payload, id=uuid5(NAMESPACE_OID, f"{flow_run.id} {payload}"))
    with suppress(*OUTAGES):
        create_markdown_artifact(text, key=key, description="Which players moved")
