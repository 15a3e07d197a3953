"""The options that stand for a config's keys. `shapdist.config.options` derives them from its schema."""

import json
import re
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

_GROUPS = json.loads(Path(__file__).with_name("options.json").read_bytes())
_TYPES = {"array": list[str], "string": str, "integer": int, "number": float, "boolean": bool}
# Quoted text, a bracket or a comma. The apostrophe in a name such as "driver's age" opens nothing.
_PUNCTUATION = re.compile(r"""[][(),]|"[^"]*"|(?<!\w)'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’""")


def _options(group: str) -> type:
    """A dataclass with a field for each of the group's options. An option that is not given is None."""
    fields = []
    for name, option in _GROUPS[group].items():
        kind, takes_many = _TYPES[option["type"]], option["type"] == "array"
        parameter = Parameter(help=option["help"], consume_multiple=takes_many, json_list=False)
        if option["required"]:
            fields.append((name, Annotated[kind, parameter], field()))
        else:
            fields.append((name, Annotated[kind | None, parameter], field(default=None)))
    title = group.capitalize()
    options = make_dataclass(f"{title}Options", fields, kw_only=True)
    # Its module would be "types", and cyclopts does not look into the standard library's classes.
    options.__module__ = __name__
    return Parameter(name="*", group=title)(options)


if TYPE_CHECKING:
    ModelOptions = object
    FileOptions = object
    BootstrapOptions = object
else:
    ModelOptions, FileOptions, BootstrapOptions = _options("model"), _options("file"), _options("bootstrap")


@Parameter(name="*", group="Delta table or database")
@dataclass(kw_only=True)
class TableOptions:
    """The options for data that are no plain file."""

    delta: Annotated[bool, Parameter(help="FILE is the folder of a Delta table.")] = False
    delta_version: Annotated[int | None, Parameter(help="That table's version. By default the latest.")] = (
        None
    )
    query: Annotated[str | None, Parameter(help="A SELECT statement. FILE is then a database's URL.")] = None


@Parameter(name="*", group="LaTeX")
@dataclass(kw_only=True)
class LatexOptions:
    """The keywords of `Result.to_latex`."""

    table: Annotated[str | None, Parameter(help="Only this table: main, or words from its title.")] = None
    digits: Annotated[int | None, Parameter(help="The number of decimals.")] = None
    columns: Annotated[
        list[str] | None,
        Parameter(help="The first table's columns, by heading.", consume_multiple=True, json_list=False),
    ] = None
    caption: Annotated[str | None, Parameter(help="The first table's caption.")] = None
    label: Annotated[str | None, Parameter(help="The first table's label.")] = None


def data_keys(file: str, reading: FileOptions | None, table: TableOptions | None) -> dict[str, object]:
    """The keys under a config's `data`."""
    table, keys = table or TableOptions(), given(reading)
    if table.delta or table.delta_version is not None:
        keys |= {"delta": file, "version": table.delta_version}
    if table.query is not None:
        keys |= {"database": file, "query": table.query}
    return keys if keys.keys() & {"delta", "database"} else {"path": file} | keys


def given(options: object | None) -> dict[str, object]:
    """The options that were given, as a config's keys."""
    return {key: value for key, value in vars(options).items() if value is not None} if options else {}


def model_keys(options: ModelOptions) -> dict[str, object]:
    """The model's options as a config's keys. Its lists may be written with commas."""
    keys = given(options)
    return keys | {key: _split_at_commas(value) for key, value in keys.items() if isinstance(value, list)}


def _split_at_commas(items: list[str]) -> list[str]:
    """`a,b` is two terms, but a comma within brackets or quotes belongs to its term."""
    terms = []
    for item in items:
        start = depth = 0
        for mark in _PUNCTUATION.finditer(item):
            depth = max(0, depth + (mark[0] in ("(", "[")) - (mark[0] in (")", "]")))
            if mark[0] == "," and not depth:
                terms.append(item[start : mark.start()])
                start = mark.end()
        terms.append(item[start:])
    return [term.strip() for term in terms if term.strip()]
