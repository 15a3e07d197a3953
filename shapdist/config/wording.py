"""Phrases that messages about a user's input share."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import SupportsInt

from shapdist.errors import InputError


def quoted(text: object, longest: int = 80) -> str:
    """A user's text on one line, in quotes, cut short where it is long."""
    shown = "".join(
        character if character.isprintable() else " "
        for character in without_credentials(str(text))[: longest + 1]
    )
    return f'"{shown}"' if len(shown) <= longest else f'"{shown[:longest]}…"'


def listed(words: Iterable[object], most: int = 12) -> str:
    """The first few words in quotes, and how many more there are."""
    words = list(words)
    shown = ", ".join(quoted(word) for word in words[:most])
    return shown if len(words) <= most else f"{shown} and {len(words) - most:,} more"


def counted(count: SupportsInt, noun: str = "row") -> str:
    """A count with its noun, as in "1 row" or "1,200 rows"."""
    return f"1 {noun}" if int(count) == 1 else f"{int(count):,} {noun}s"


def nearest(word: object, choices: Iterable[str]) -> str | None:
    """The choice that is spelt most like the word, in any letter case; None if none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(str(word)[:200].casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggestion(word: object, choices: Iterable[str], most: int = 20) -> str:
    """A sentence that gives the nearest right word, or else the choices."""
    choices = list(choices)
    if (match := nearest(word, choices)) is not None:
        return f"Did you mean {quoted(match)}?"
    return f"Choose from {listed(choices, most)}."


def without_credentials(text: str) -> str:
    """The text, with the user, password and query of each URL in it taken out."""
    if "://" not in text:
        return text
    # A password may hold any character, but digits between a colon and a slash are a port.
    text = re.sub(r"(?<=://)[^/:\s]*:(?!\d+/|:)[^@\s]*@(?:[^/?\s]*@)?", "", text)
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    text = re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", text)
    # A secret key may hold slashes. A path may hold an @, but has no colon before its first slash.
    return re.sub(r"(?<=://)[^/:\s]+:[^@:\s]*@", "", text)


def once_each(lines: Mapping[str, Iterable[str]], count: int | None = None) -> list[str]:
    """The lines of an experiment's analyses, each once and with those that have it, unless all do.

    ``count`` is the number of analyses, where some are not listed.
    """
    places: dict[str, list[str]] = {}
    for name, own in lines.items():
        for line in dict.fromkeys(own):
            places.setdefault(line, []).append(name)
    return [
        line if len(names) == (count or len(lines)) else f"In {listed(names, 4)}: {line}"
        for line, names in places.items()
    ]


@contextmanager
def naming_segment(level: str | None) -> Iterator[None]:
    """Have an error say in which segment it arose. None stands for all rows."""
    try:
        yield
    except InputError as error:
        if level is None:
            raise
        raise type(error)(f"In segment {quoted(level)}: {error}") from error
