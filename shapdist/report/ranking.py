"""The one order, value and share that every output gives: net of chance, where the result has that."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from shapdist.schema.game import FunctionResult, GameResult
from shapdist.schema.importance import Group, Importance
from shapdist.schema.model import ModelResult
from shapdist.schema.sensitivity import Indices

Interval = tuple[float | None, float | None]


@dataclass(frozen=True)
class Figures:
    """What one line of a table, or one bar of a chart, shows.

    ``share`` belongs to ``value``, so a raw share never stands beside a corrected value.
    """

    raw: float
    corrected: float | None = None
    interval: Interval = (None, None)
    share: float | None = None
    share_interval: Interval = (None, None)

    @property
    def value(self) -> float:
        """The corrected value where there is one, and else the raw one."""
        return self.raw if self.corrected is None else self.corrected

    @classmethod
    def of_player(cls, row: Importance) -> Self:
        ends = (row.share_lower, row.share_upper)
        return cls(row.shapley, row.corrected, (row.lower, row.upper), _share(row), ends)

    @classmethod
    def of_group(cls, row: Group) -> Self:
        return cls(row.shapley, row.corrected, (row.lower, row.upper), _share(row))

    @classmethod
    def of_owen_value(cls, row: Importance) -> Self:
        assert row.owen is not None
        return cls(row.owen, row.owen_corrected, (row.owen_lower, row.owen_upper))

    @classmethod
    def of_input(cls, row: Indices) -> Self:
        return cls(math.nan if row.shapley is None else row.shapley, interval=(row.lower, row.upper))


def _share(row: Importance | Group) -> float | None:
    return row.share if row.corrected is None else row.corrected_share


def any_given(values: Iterable[object]) -> bool:
    """Whether any of the values is not None."""
    return any(value is not None for value in values)


def allows(record: GameResult) -> list[str]:
    """What may be read from the result's measure."""
    return record.measure_properties.allows if isinstance(record, ModelResult) else ["ranks", "shares"]


def sign(record: GameResult) -> int:
    """-1 where smaller values are better, and else 1."""
    return -1 if isinstance(record, FunctionResult) and record.smaller_is_better else 1


def rank(row: Importance) -> int:
    """The player's rank, net of chance where the result has that."""
    return row.corrected_rank or row.rank


def is_noise(record: GameResult, players: list[str]) -> bool:
    """Whether all these players failed the test against noise. One that was not tested did not fail it."""
    return all(record.importance[player].above_noise is False for player in players)


def player_order(record: GameResult) -> list[str]:
    """The players, most important first."""
    rows = record.importance
    return sorted(rows, key=lambda player: (rank(rows[player]), rows[player].rank))


def ordered_groups(record: GameResult) -> dict[str, Group]:
    """The groups, most important first. Those that hold only noise come last, but a gap's go by size."""

    def place(item: tuple[str, Group]) -> tuple[bool, float]:
        if record.measure == "gap":
            return False, -abs(item[1].shapley)
        return is_noise(record, item[1].players), -sign(record) * Figures.of_group(item[1]).value

    return dict(sorted((record.groups or {}).items(), key=place))
