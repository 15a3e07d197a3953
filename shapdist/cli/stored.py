"""The commands that take a stored run."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from shapdist.cli.options import LatexOptions, given
from shapdist.cli.printing import ALARM_STATUS, Format, show, show_result
from shapdist.errors import InputError

if TYPE_CHECKING:
    from shapdist.results.experiment import Experiment
    from shapdist.results.result import Result


def report(
    folder: str,
    /,
    *,
    measure: str | None = None,
    level: float | None = None,
    format: Format = "table",
    excel: Path | None = None,
    latex: LatexOptions | None = None,
) -> None:
    """Rebuild a run's tables and report from its stored fits; or those of an experiment.

    Parameters
    ----------
    folder
        The run's folder: a path or URL.
    measure
        Another in-sample measure, such as mcfadden.
    level
        Another level for the intervals, such as 0.9.
    format
        How to print the result.
    excel
        A workbook to write the tables to.
    """
    from shapdist.engine.directory import Directory
    from shapdist.pipeline.outcomes import rebuild_experiment
    from shapdist.pipeline.outputs import rebuild
    from shapdist.results.experiment import read_experiment

    if given(latex) and format != "latex":
        raise InputError(f"--{next(iter(given(latex)))} shapes a LaTeX table. Add --format latex.")
    if (manifest := read_experiment(directory := Directory(folder))) is None:
        _deliver(rebuild(folder, measure=measure, level=level), format, excel, latex)
        return
    outcome = rebuild_experiment(directory, manifest, measure=measure, level=level)
    if outcome.experiment is not None:
        _deliver(outcome.experiment, format, excel, latex)
    outcome.failures.raise_any()


def _deliver(
    result: "Result | Experiment", format: Format, excel: Path | None, latex: LatexOptions | None
) -> None:
    if excel is not None:
        _write(result.to_excel, excel, "--excel")
    if latex and format == "latex":
        print(result.to_latex(**vars(latex)))
    else:
        show_result(result, format)


def _write(write: Callable[[Path], object], path: Path, option: str) -> None:
    try:
        write(path)
    except OSError as error:
        raise InputError(f"{path} was not written: {error.strerror}. Name another with {option}.") from None


def compare(before: str, after: str, /, *, alarm: bool = False) -> int:
    """Say which players moved between two runs.

    Parameters
    ----------
    before
        The folder of the earlier run: a path or URL.
    after
        The folder of the later one.
    alarm
        Exit with status 3 if anything moved beyond noise, a player is gone or a feed has failed.
    """
    from shapdist.engine.directory import Directory
    from shapdist.results.stored import StoredRun

    earlier, later = (StoredRun.open(Directory(folder)).result() for folder in (before, after))
    show(comparison := earlier.compare(later))
    return ALARM_STATUS if alarm and comparison.alarm else 0


def history(
    folder: str,
    /,
    *,
    csv: Path | None = None,
    html: Path | None = None,
    baseline: str | None = None,
    alarm: bool = False,
) -> int:
    """Show a folder of dated runs over time, and say which raised an alarm.

    Parameters
    ----------
    folder
        The folder that holds a run or an experiment for each day: a path or URL.
    csv
        A file to write each player's figures in each run to.
    html
        A file to write the page of plots to.
    baseline
        Take the first run from this day on as the baseline, as YEAR-MONTH-DAY.
    alarm
        Exit with status 3 if the latest run raises an alarm.
    """
    from shapdist.api import runs

    found = runs.history(folder, baseline=baseline)
    if csv is not None:
        _write(found.to_csv, csv, "--csv")
    if html is not None:
        _write(found.to_html, html, "--html")
    show(found)
    return ALARM_STATUS if alarm and found.alarm else 0


def verify(folder: str, /, *, count: int = 20, data: str | None = None) -> int:
    """Refit some of a run's subsets with statsmodels, and print the largest difference.

    Parameters
    ----------
    folder
        The run's folder: a path or URL.
    count
        How many subsets to refit.
    data
        The run's data, Delta table or database, where it has moved or its URL needs credentials.
    """
    from shapdist.analysis import verify as refitting
    from shapdist.analysis.models import todays_fingerprint
    from shapdist.config.schema import Config
    from shapdist.config.source import Source
    from shapdist.engine.directory import Directory
    from shapdist.pipeline.outputs import config_of
    from shapdist.results.stored import StoredRun

    if count < 1:
        raise InputError(f"--count must be at least 1, not {count}.")
    run = StoredRun.open(Directory(folder))
    keys = run.manifest.config
    if run.manifest.lake:
        # Folds depend on the route, which a lack of memory may have chosen.
        keys = keys | {"route": "partitioned"}
    if data is not None and "data" in keys:
        keys = keys | {"data": Source.model_validate(keys["data"]).at(data).model_dump()}
    config, fingerprint = config_of(keys), run.manifest.fingerprint
    if isinstance(config, Config):
        fingerprint = todays_fingerprint(config, fingerprint, run.plan_document())
    found = refitting.verify(config, run.result(), count, fingerprint=fingerprint)
    print(found)
    return 0 if found.passed else 1
