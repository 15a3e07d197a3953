"""How a workbook's sheet is declared: its table, and the heading and the kind of each column."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import pandas as pd

from shapdist.report.frames import Frames
from shapdist.schema.base import Record


class Kind(Enum):
    """What a column holds."""

    TEXT = auto()
    # On the measure's scale. All such columns of a sheet have the same decimals.
    VALUE = auto()
    # Likewise, on a scale of the sheet's own, such as that of rates.
    AMOUNT = auto()
    # Each number has four digits of its own, as coefficients in different units need.
    FIGURE = auto()
    RATIO = auto()
    SHARE = auto()
    P = auto()
    COUNT = auto()


class Column(NamedTuple):
    """In a heading, {interval} stands for words such as "95% interval", and {raw} for "raw" if need be."""

    heading: str
    kind: Kind = Kind.TEXT


@dataclass(frozen=True)
class Sheet:
    """One kind of table. In its words, "player" gives way to what the report calls one.

    Attributes
    ----------
    table : it raises AttributeError for a result that has no such table.
    columns : by their keys in result.json, in the order in which they are shown.
    record : what a row is in result.json, which says what each column means.
    is_excerpt : it takes just these columns of the players' table, and the main sheet leaves them out.
    """

    name: str
    about: str
    table: Callable[[Frames], pd.DataFrame]
    columns: Mapping[str, Column]
    record: type[Record] | None = None
    is_excerpt: bool = False


# These say what a row is of, and so come first on any sheet that has them.
NAMING = {
    "segment": Column("segment"),
    "part": Column("part"),
    "player": Column("player"),
    "label": Column("label"),
    "other": Column("other player"),
}
P_VALUE, DF = Column("p-value", Kind.P), Column("degrees of freedom", Kind.COUNT)


def ends(prefix: str, kind: Kind, interval: str = "{interval}") -> dict[str, Column]:
    """The columns of an interval."""
    return {
        f"{prefix}lower": Column(f"{interval}, from", kind),
        f"{prefix}upper": Column(f"{interval}, to", kind),
    }
