"""An SQL query as its text and the places where values are bound. No value ever becomes part of the text."""

import datetime
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shapdist.config.dates import DATE_PLACEHOLDER, date_value
from shapdist.config.wording import quoted

Value = bool | int | float | str
DATE = "date"

_PLACEHOLDER = r"\{(?P<name>date(?!\w)|[^{}:\s'\"]+)(?P<rest>[^{}']*)\}"
_TOKENS = re.compile(
    rf"""(?P<comment>--[^\n]*|/\*.*?\*/)
    |(?:(?P<kind>date|timestamptz|timestamp|interval)\s*)?(?P<quote>')?{_PLACEHOLDER}(?(quote)'(?!'))
    |(?P<text>e'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))
    |(?P<identifier>"(?:[^"]|"")*")
    |(?P<numbered>\$\d+)
    |\w[\w$]*|\s+|.""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_READS = ("select", "with", "values", "table", "(")
_ONLY_READS = "may only read. Give one statement that begins with SELECT or WITH."


class Bound(NamedTuple):
    """A value as text, and its SQL type. Without one, it has the type that a quoted literal would have."""

    text: str
    kind: str | None


def with_day(data: Mapping[str, object], day: datetime.date) -> Mapping[str, object]:
    """The keys under `data`, with the run's day among the parameters if the query has a place for it."""
    query, parameters = data.get("query"), data.get("parameters") or {}
    if not isinstance(query, str) or not isinstance(parameters, Mapping):
        return data
    code = "".join(token[0] for token in _TOKENS.finditer(query) if not token["comment"])
    dated = {**data, "parameters": {DATE: day.isoformat(), **parameters}}
    return dated if DATE_PLACEHOLDER.search(code) else data


def pieces_of(query: str, parameters: Mapping[str, Value]) -> list[str | Bound]:
    """The query's text and values in turn, without its comments and its last semicolon.

    Raises ValueError for anything but one statement that reads, and for a value that cannot be bound.
    """
    pieces = list(_pieces(query, parameters))
    while pieces and isinstance(pieces[-1], str) and pieces[-1].strip() in ("", ";"):
        pieces.pop()
    first = next((piece.lower() for piece in pieces if isinstance(piece, str) and piece.strip()), "")
    if first not in _READS or ";" in pieces:
        raise ValueError(_ONLY_READS)
    return pieces


def _pieces(query: str, parameters: Mapping[str, Value]) -> Iterator[str | Bound]:
    for token in _TOKENS.finditer(query):
        if token["numbered"]:
            raise ValueError(f"has {token[0]}. Write a value as {{name}}, and give it under data.parameters.")
        if _has_value(token, parameters):
            before, after = query[max(token.start() - 1, 0) : token.start()], query[token.end() :][:1]
            if re.search(r"[\w.]", before + after) and not token["quote"]:
                raise _as_a_name(token["name"])
            yield _bound(token, parameters[token["name"]])
        elif token["name"] and not token["quote"]:
            raise ValueError(
                f"{quoted(token[0])} has no value. Write {{date}}, or a name that is under data.parameters "
                "or under grid."
            )
        elif token["text"] or token["identifier"]:
            _refuse_values_in(token, parameters)
            yield token[0]
        else:
            yield " " if token["comment"] else token[0]


def _has_value(placeholder: re.Match[str], parameters: Mapping[str, Value]) -> bool:
    """Only the day takes a format or a shift."""
    return placeholder["name"] in parameters and (placeholder["name"] == DATE or not placeholder["rest"])


def _refuse_values_in(token: re.Match[str], parameters: Mapping[str, Value]) -> None:
    for found in re.finditer(_PLACEHOLDER, token[0]):
        if not _has_value(found, parameters):
            continue  # PostgreSQL writes an array as '{a}'.
        if token["identifier"]:
            raise _as_a_name(found["name"])
        raise ValueError(
            f"{found[0]} is inside the text {quoted(token[0])}, where no value can be bound. Join the parts, "
            f"as in 'before' || {found[0]} || 'after'."
        )


def _as_a_name(name: str) -> ValueError:
    return ValueError(
        f"{{{name}}} is bound as a value, so it cannot be part of the name of a column or a table. Select "
        "all the columns that are needed, and choose among them in the config's other keys."
    )


def _bound(token: re.Match[str], value: Value) -> Bound:
    name, rest = token["name"], token["rest"]
    if name == DATE:
        try:
            day = datetime.date.fromisoformat(str(value))
        except ValueError:
            raise ValueError(f"{{date}} must be a day such as 2030-01-31, not {quoted(value)}.") from None
        found = date_value(f"{{date{rest}}}", day)
        text, kind = str(found), None if isinstance(found, str) else "date"
    else:
        text, kind = str(value).lower() if isinstance(value, bool) else str(value), _kind_of(value)
    if "\0" in text:
        raise ValueError(f"the value of {{{name}}} has a null character, which no database takes.")
    return Bound(text, token["kind"] or (None if token["quote"] else kind))


def _kind_of(value: Value) -> str | None:
    """The type that the value would have as a literal."""
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int) and abs(value) < 2**63:
        return "integer" if abs(value) < 2**31 else "bigint"
    return None if isinstance(value, str) else "numeric"
