"""The commands that take a data file."""

import shlex
import sys
from pathlib import Path, PurePosixPath
from typing import Annotated

from cyclopts import Parameter

from shapdist.cli.options import (
    BootstrapOptions,
    FileOptions,
    ModelOptions,
    TableOptions,
    data_keys,
    given,
    model_keys,
)
from shapdist.cli.printing import show_result
from shapdist.errors import InputError


def analyze(
    file: str,
    /,
    *,
    model: ModelOptions,
    reading: FileOptions | None = None,
    table: TableOptions | None = None,
    bootstrap: Annotated[bool, Parameter(negative="--no-bootstrap", group="Bootstrap")] = True,
    intervals: BootstrapOptions | None = None,
    json: bool = False,
) -> None:
    """Take a quick look at a data file, with no config and no servers.

    Parameters
    ----------
    file
        The data: a path or URL.
    bootstrap
        Whether to give intervals.
    json
        Print the whole result as JSON in place of the table.
    """
    from shapdist.api.models import analyze_keys

    keys = model_keys(model) | {
        "data": data_keys(file, reading, table),
        "bootstrap": given(intervals) if bootstrap else False,
    }
    show_result(analyze_keys(keys), "json" if json else "table")


def init(
    file: str,
    /,
    *,
    response: str,
    family: str | None = None,
    exposure: str | None = None,
    event: str | None = None,
    output: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    reading: FileOptions | None = None,
    table: TableOptions | None = None,
) -> None:
    """Write a commented config for a data file.

    Parameters
    ----------
    file
        The data: a path or URL.
    response
        The column to explain.
    family
        Its distribution. By default one that suits its values.
    exposure
        The column of the time or size at risk.
    event
        For a Cox model of a time: the column or condition that is true where the event happened.
    output
        The config to write, or - to print it. By default it is named after the data, in this folder.
    """
    from shapdist.data.prepare.starter import starter_config

    config = Path(
        output or f"{PurePosixPath(file.partition('?')[0]).name.partition('.')[0] or 'config'}.yaml"
    )
    text = starter_config(
        data_keys(file, reading, table), response, family, config.absolute().parent, exposure, event
    )
    if output == "-":
        # A config is read as UTF-8, whatever the terminal's encoding.
        sys.stdout.buffer.write(text.encode())
        return
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        with config.open("x", encoding="utf-8") as new:
            new.write(text)
    except OSError as error:
        raise InputError(f"{config} was not written: {error.strerror}. Name another with --output.") from None
    print(f"Wrote {config}. Prune its predictors, then: shapdist run {shlex.quote(str(config))}")
