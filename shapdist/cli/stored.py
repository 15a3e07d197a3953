"""The commands that take a stored run."""

from pathlib import Path
from typing import TYPE_CHECKING

from shapdist.cli.printing import Format, show, show_result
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

    if (manifest := read_experiment(directory := Directory(folder))) is None:
        _deliver(rebuild(folder, measure=measure, level=level), format, excel)
        return
    outcome = rebuild_experiment(directory, manifest, measure=measure, level=level)
    if outcome.experiment is not None:
        _deliver(outcome.experiment, format, excel)
    outcome.failures.raise_any()


def _deliver(result: "Result | Experiment", format: Format, excel: Path | None) -> None:
    if excel is not None:
        try:
            result.to_excel(excel)
        except OSError as error:
            raise InputError(
                f"{excel} was not written: {error.strerror}. Name another with --excel."
            ) from None
    show_result(result, format)


def compare(before: str, after: str, /) -> None:
    """Say which players moved between two runs.

    Parameters
    ----------
    before
        The folder of the earlier run: a path or URL.
    after
        The folder of the later one.
    """
    from shapdist.engine.directory import Directory
    from shapdist.results.stored import StoredRun

    earlier, later = (StoredRun.open(Directory(folder)).result() for folder in (before, after))
    show(earlier.compare(later))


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
