"""Rows in pieces, of which one can only ask for sums. Code that does so serves both routes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

Piece = TypeVar("Piece")
Piece_co = TypeVar("Piece_co", covariant=True)
Other = TypeVar("Other")
Sums = TypeVar("Sums")


def add(first: Any, second: Any) -> Any:
    """The sum of two pieces' results. Tuples are added field by field, None is nothing, and the rest by +.

    So lists are joined, and a class with its own ``__add__`` can keep a maximum or merge two sets.
    """
    if first is None or second is None:
        return second if first is None else first
    if not isinstance(first, tuple):
        return first + second
    return getattr(type(first), "_make", tuple)(add(*pair) for pair in zip(first, second, strict=True))


class Pieces(Protocol[Piece_co]):
    """All rows, as one or more pieces. A function of a piece must be pure, and fit for pickle."""

    def total(self, function: Callable[[Piece_co], Sums]) -> Sums:
        """The function's results, which should be small, put together by `add` in a fixed order."""

    def each(self, function: Callable[[Piece_co], Other | None]) -> "Pieces[Other]":
        """What the function makes of each piece. A piece for which it returns None is left out."""

    def together(self, calls: Sequence[Callable[[], Other]], at_once: int = ...) -> list[Other]:
        """The calls' results. Those that run at once share their passes, so that the rows are read once."""


def both(pieces: Pieces[Any], first: Callable[[], Sums], second: Callable[[], Other]) -> tuple[Sums, Other]:
    """The results of two calls that run `together`."""
    calls: list[Callable[[], Any]] = [first, second]
    one, other = pieces.together(calls)
    return one, other


@dataclass(frozen=True)
class Whole(Generic[Piece]):
    """`Pieces` in memory, of which there is one."""

    piece: Piece

    def total(self, function: Callable[[Piece], Sums]) -> Sums:
        return function(self.piece)

    def each(self, function: Callable[[Piece], Any]) -> "Whole[Any]":
        return Whole(function(self.piece))

    def together(self, calls: Sequence[Callable[[], Other]], at_once: int = 1) -> list[Other]:
        return [call() for call in calls]
