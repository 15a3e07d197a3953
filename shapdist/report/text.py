"""Numbers and users' names as the text that people read."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

Format = Callable[[float | None], str]
ABSENT = "–"
_digits: ContextVar[int | None] = ContextVar("digits", default=None)

# Control characters would steer a terminal and are not allowed in SVG; overrides would turn a row around.
_UNSHOWN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(text: object) -> str:
    """A user's text on one line."""
    return _UNSHOWN.sub(" ", str(text))


@contextmanager
def with_digits(digits: int | None) -> Iterator[None]:
    """In the block, numbers have so many decimals. Counts, percentages and p-values keep their own."""
    token = _digits.set(digits)
    try:
        yield
    finally:
        _digits.reset(token)


def fixed(decimals: int, kind: str = "f") -> Format:
    def shown(value: float | None) -> str:
        chosen = _digits.get() if decimals and kind != "%" else None
        return ABSENT if value is None else f"{value:z,.{decimals if chosen is None else chosen}{kind}}"

    return shown


percent, whole_percent = fixed(1, "%"), fixed(0, "%")


def aligned(values: Iterable[float | None]) -> Format:
    """One format for a column of values, which gives the largest about four digits."""
    largest = max((abs(value) for value in values if value), default=0.1)
    if not 1e-4 <= largest < 1e10:
        return fixed(2, "e")
    return fixed(max(3 - math.floor(math.log10(largest)), int(largest < 1e5)))


def figure(value: float | None) -> str:
    """A number that stands alone."""
    return aligned([value])(value)


def p_value(p: float | None) -> str:
    return ABSENT if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def span(lower: float | None, upper: float | None, shown: Format) -> str:
    return ABSENT if lower is None or upper is None else f"{shown(lower)} to {shown(upper)}"


def joined(words: Sequence[str], most: int = 8) -> str:
    """The words as a sentence lists them."""
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
