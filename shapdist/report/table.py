"""A table as people read it, whatever then draws it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from shapdist.report.text import Format


@dataclass(frozen=True)
class Cell:
    """Text, with a colour where the medium has any. The colour never says more than the text."""

    text: str
    shade: float = 0.0
    """From 0 to 1: how strongly it is coloured."""
    tone: Literal["high", "low"] = "high"

    def __str__(self) -> str:
        return self.text


Row = Sequence[str | Cell]


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    footer: Sequence[Row] = ()
    names: int = 0
    """The column that names the rows."""
    words: set[int] = field(default_factory=set)
    """Other columns that hold words, and not numbers."""
    matrix: bool = False
    """Whether all its other columns hold the same kind of value."""

    def holds_words(self, column: int) -> bool:
        return column == self.names or column in self.words

    @cached_property
    def spans(self) -> set[int]:
        """The columns that hold intervals, and need twice the room."""
        return {column for column, heading in enumerate(self.header) if heading.endswith("% interval")}

    @property
    def dense(self) -> bool:
        """Whether it is a matrix of numbered columns, whose cells are short."""
        return self.matrix and self.header[1:2] == ["1"] and self._longest <= 5

    @property
    def _longest(self) -> int:
        return max((len(str(cell)) for row in [*self.rows, *self.footer] for cell in row[1:]), default=0)

    @property
    def columns_at_once(self) -> int:
        """How many of a matrix's columns fit across a phone or a printed page."""
        return 14 if self.dense else max(50 // max(self._longest, 8), 1)

    def untitled(self) -> "Table":
        return replace(self, title="")

    def in_blocks(self, most: int) -> list["Table"]:
        """The table cut into narrower ones that each repeat the names, with the notes under the last."""
        first = self.names + 1
        count = -(-(len(self.header) - first) // most)
        if not self.matrix or count < 2:
            return [self]
        width = -(-(len(self.header) - first) // count)
        starts = range(first, len(self.header), width)
        return [
            Table(
                self.title if start == first else "",
                [*self.header[:first], *self.header[start : start + width]],
                [[*row[:first], *row[start : start + width]] for row in self.rows],
                self.notes if start == starts[-1] else (),
                [[*row[:first], *row[start : start + width]] for row in self.footer],
                self.names,
                matrix=True,
            )
            for start in starts
        ]


def outside_note(rows: Iterable[tuple[float | None, float | None, float | None]], shown: Format) -> list[str]:
    """The note that a table needs where an estimate is shown outside its own interval, and otherwise none.

    Each row is an estimate and the two ends of its interval.
    """
    passed = [
        (value, end)
        for value, lower, upper in rows
        if value is not None and lower is not None and upper is not None
        if shown(end := min(max(value, lower), upper)) != shown(value)
    ]
    notes = []
    if any(value < end == 0 for value, end in passed):
        notes.append("An estimate can fall below 0, but the true value cannot, so its interval stops at 0.")
    if any(not value < end == 0 for value, end in passed):
        notes.append(
            "An estimate lies outside its own interval, which is not centred on it. Go by the interval."
        )
    return notes


def from_columns(title: str, columns: dict[str, Sequence[str | Cell]], notes: Sequence[str] = ()) -> Table:
    """A table whose first column names the rows."""
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)), notes)
