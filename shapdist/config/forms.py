"""The short forms in which users write a key, each turned into the one form that the code reads."""

import codecs
import datetime
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, StringConstraints, WithJsonSchema

from shapdist.config.wording import listed, quoted, suggestion

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def as_list(value: Any) -> Any:
    """The value as a list: a single name or number gives a list of one, and None an empty list."""
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float) else value


def has_wildcard(name: str) -> bool:
    """Whether the name may be a pattern. Only the data's header can tell dx*1 from a product."""
    return "*" in name or "?" in name


def distinct(names: list) -> list:
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"{listed(twice)} is listed more than once. Keep one.")
    return names


Names = Annotated[
    list[Name], BeforeValidator(as_list, json_schema_input_type=list[str] | str), AfterValidator(distinct)
]


def _as_labels(value: Any) -> Any:
    value = [value] if isinstance(value, datetime.date) else as_list(value)
    if isinstance(value, list | tuple):
        unquoted = Real | datetime.date
        return [str(label).removesuffix(".0") if isinstance(label, unquoted) else label for label in value]
    return value


Labels = Annotated[
    list[str],
    BeforeValidator(_as_labels, json_schema_input_type=list[str | float | bool] | str | float),
    AfterValidator(distinct),
]


def _as_players(value: Any) -> Any:
    value = as_list(value)
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        return value
    pairs: list[tuple[str, Any]] = []
    for entry in value:
        if isinstance(entry, Mapping):
            pairs += entry.items()
        elif isinstance(entry, list | tuple):
            raise ValueError(f"a set of terms needs a name, as in {{name: {list(entry)!r:.60}}}.")
        elif entry is None:
            raise ValueError("an entry is empty. Remove it.")
        else:
            pairs.append((str(entry).strip(), str(entry)))
    distinct([name for name, _ in pairs])
    return dict(pairs)


def _with_terms(players: dict[str, list[str]]) -> dict[str, list[str]]:
    if not players:
        raise ValueError("is empty. List at least one term, or leave the key out.")
    for name, terms in players.items():
        if not terms:
            raise ValueError(f"{quoted(name)} has no terms. Give it one, or remove it.")
        for term in terms:
            # YAML cuts [bs(x, df=5)] at its comma.
            if term.startswith(("bs(", "cr(", "poly(", "cut(", "clip(")) and ")" not in term:
                raise ValueError(f"{quoted(term)} is cut off at a comma. Put the whole term in quotes.")
    return players


Players = Annotated[
    dict[Name, Names],
    BeforeValidator(
        _as_players, json_schema_input_type=list[str | dict[str, Names]] | dict[str, Names] | str
    ),
    AfterValidator(_with_terms),
]


def one_of(choices: Iterable[str]) -> Any:
    """A pydantic type that takes one of these words, and suggests the nearest for any other."""
    words = tuple(choices)

    def check(word: str) -> str:
        if word not in words:
            raise ValueError(f"{quoted(word)} is unknown. {suggestion(word, words)}")
        return word

    return Annotated[str, AfterValidator(check), WithJsonSchema({"type": "string", "enum": list(words)})]


def as_source(value: Any) -> Any:
    return {"path": value} if isinstance(value, str | os.PathLike) else value


def as_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def as_separator(value: str) -> str:
    value = {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value)
    if len(value) != 1 or not value.isascii() or value in '"\r\n':
        raise ValueError(f'must be one character, such as ";" or tab, not {quoted(value)}.')
    return value


def known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError(f"{quoted(name)} is unknown. Try utf-8, windows-1252 or utf-16.") from None
    return codecs.lookup(name).name


def as_bootstrap(value: Any) -> Any:
    if isinstance(value, bool):
        return {} if value else None
    return {"replicates": value} if isinstance(value, Real) else value


def as_robust_se(value: Any) -> Any:
    if isinstance(value, bool):
        return "hc3" if value else None
    return value.lower() if isinstance(value, str) else value
