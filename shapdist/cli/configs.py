"""The commands that take a config."""

import signal
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

from shapdist.cli.printing import ALARM_STATUS, show_changes, show_json, show_quote, show_quotes, show_result
from shapdist.config.wording import without_credentials
from shapdist.engine.faults import RESUME


def plan(config: Path, /, *, date: str | None = None, allow_code: bool = False, json: bool = False) -> None:
    """Check a config and its data, and quote subsets, time, memory and disk.

    Parameters
    ----------
    config
        A YAML config.
    date
        The day that stands for {date} in the config, as YEAR-MONTH-DAY. By default today.
    allow_code
        Let the config run the Python model that it names.
    json
        Print the quote as JSON.
    """
    from shapdist.pipeline.planning import quote_of, quotes_of
    from shapdist.pipeline.request import ExperimentSettings, resolve_settings

    settings = resolve_settings(config, date=date, allow_code=allow_code)
    if isinstance(settings, ExperimentSettings):
        quotes, failures = quotes_of(settings)
        if quotes:
            show_quotes(quotes, settings.output, as_json=json)
        failures.raise_any()
        return
    quoted = quote_of(settings)
    if json:
        show_json(asdict(quoted))
    else:
        show_quote(quoted, settings.output)


def run(
    config: Path,
    /,
    *,
    output: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    date: str | None = None,
    allow_code: bool = False,
    keep_earlier: int | None = None,
    alarm: bool = False,
    json: bool = False,
) -> int:
    """Run a config as a Prefect flow on Dask, and store the results. Running it again resumes.

    Parameters
    ----------
    config
        A YAML config.
    output
        The run's folder, a path or URL. By default the config's `output`, or runs/NAME.
    scheduler
        The address of a running Dask scheduler.
    workers
        How many worker processes to start. By default one worker in this process uses all cores.
    date
        The day that stands for {date} in the config, as YEAR-MONTH-DAY. By default today.
    allow_code
        Let the config run the Python model that it names.
    keep_earlier
        Delete all but this many of the latest runs in earlier/. By default all are kept.
    alarm
        Exit with status 3 if the run's changes since earlier ones raise an alarm.
    json
        Print result.json in place of the table.
    """
    from shapdist.pipeline.launch import launch

    _stop_cleanly_when_terminated()
    options = {"output": output, "scheduler": scheduler, "workers": workers, "date": date}
    try:
        result, settings = launch(str(config), allow_code=allow_code, keep_earlier=keep_earlier, **options)
    except KeyboardInterrupt:
        print(f"Stopped. {RESUME}", file=sys.stderr)
        raise
    from shapdist.pipeline.outcomes import Outcome

    shown = result.experiment if isinstance(result, Outcome) else result
    changes = result.changes if isinstance(result, Outcome) else {"": result.changes}
    if shown is not None:
        show_result(shown, "json" if json else "table")
        if not json:
            show_changes(changes)
            print(f"\nStored in {without_credentials(settings.output)}")
    if isinstance(result, Outcome):
        result.failures.raise_any()
    return ALARM_STATUS if alarm and any(each and each.alarm for each in changes.values()) else 0


def serve(config: Path, /, *more: Path, allow_code: bool = False, keep_earlier: int | None = None) -> None:
    """Run configs on their schedules, until stopped.

    Parameters
    ----------
    config
        A YAML config with a `schedule`.
    more
        More of them.
    allow_code
        Let the configs run the Python models that they name.
    keep_earlier
        Delete all but this many of the latest runs in earlier/. By default all are kept.
    """
    from shapdist.pipeline import schedules

    _stop_cleanly_when_terminated()
    schedules.serve(
        [config, *more], allow_code=allow_code, keep_earlier=keep_earlier, tell=partial(print, flush=True)
    )


def _stop_cleanly_when_terminated() -> None:
    """Pre-emption begins with SIGTERM, and SLURM jobs that we started would otherwise outlive us."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
