"""The commands that take a stored run."""

from pathlib import Path

from shapdist.cli.printing import Format, show, show_result
from shapdist.errors import InputError


def report(
    folder: str,
    /,
    *,
    measure: str | None = None,
    level: float | None = None,
    format: Format = "table",
    excel: Path | None = None,
) -> None:
    """Rebuild a run's tables and report from its stored fits.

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
    from shapdist.pipeline.outputs import rebuild

    result = rebuild(folder, measure=measure, level=level)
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
    from shapdist.api.runs import load

    show(load(before).compare(load(after)))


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
