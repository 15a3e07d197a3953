"""Running the flow from a terminal or a script, with whatever servers it needs."""

import logging
from typing import TYPE_CHECKING, Any

from shapdist.engine.faults import OUT_OF_MEMORY, RunError
from shapdist.pipeline.server import PrefectServer

if TYPE_CHECKING:
    from shapdist.pipeline.outcomes import Outcome
    from shapdist.pipeline.preparing import Preparing
    from shapdist.pipeline.request import ExperimentSettings, Settings
    from shapdist.results.result import Result

    Launched = tuple[Result | Outcome, Settings | ExperimentSettings]

# Wrong input that is found this soon is reported without Prefect, even if our own server is up already.
_HEAD_START_SECONDS = 5
_LOOK_SECONDS = 0.25


def launch(config: str, **options: Any) -> "Launched":
    """Run a config file, with the options of `resolve_settings`."""
    try:
        return _launch(config, **options)
    except MemoryError:
        raise RunError(OUT_OF_MEMORY) from None


def _launch(config: str, **options: Any) -> "Launched":
    # The server takes seconds to start, so all that can go on meanwhile does, the imports too.
    with PrefectServer(ephemeral=True) as server:
        from shapdist.pipeline.request import ExperimentSettings, resolve_settings

        settings = resolve_settings(config, **options)
        if isinstance(settings, ExperimentSettings):
            return _launch_experiment(config, settings, server), settings
        from shapdist.pipeline.preparing import Preparing

        with Preparing(settings) as preparing:
            if server.was_started and _is_prepared_first(preparing, server):
                # Wrong input is reported now, and does not wait for a server that would only record it.
                preparing.finish()
                import shapdist.report.page  # noqa: F401
            import prefect.flow_engine  # noqa: F401

            from shapdist.pipeline.flow import run_launched
            from shapdist.pipeline.outage import console_showing

            with console_showing(_is_not_prefects), server.connected():
                return run_launched(config, settings, preparing.finish), settings


def _launch_experiment(config: str, settings: "ExperimentSettings", server: PrefectServer) -> "Outcome":
    import prefect.flow_engine  # noqa: F401

    import shapdist.analysis.models
    import shapdist.report.page  # noqa: F401
    from shapdist.pipeline.flow import run_launched_experiment
    from shapdist.pipeline.outage import console_showing

    with console_showing(_is_not_prefects), server.connected():
        return run_launched_experiment(config, settings)


def _is_prepared_first(preparing: "Preparing", server: PrefectServer) -> bool:
    """Wait for the preparing or for our own server, and return whether the preparing ended first."""
    has_ended = preparing.ends_within(_HEAD_START_SECONDS)
    while not has_ended and not server.has_answered():
        has_ended = preparing.ends_within(_LOOK_SECONDS)
    return has_ended


def _is_not_prefects(record: logging.LogRecord) -> bool:
    """Whether a record may reach the terminal, where Prefect's would bury the progress bar and the table."""
    return not record.name.startswith(("prefect", "EventsWorker", "APILogWorker"))
