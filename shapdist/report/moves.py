"""The test of whether a value has moved from one run to another."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from scipy import special

from shapdist.report import ranking
from shapdist.report.gap_reading import gap_reading
from shapdist.report.ranking import Figures
from shapdist.report.reading import Reading
from shapdist.schema.importance import Importance
from shapdist.schema.model import ModelResult
from shapdist.schema.pairing import Replicates
from shapdist.schema.sensitivity import SensitivityResult

# Values are right to about this.
_ROUNDING = 1e-8


@dataclass(frozen=True)
class Estimate:
    """A player's or a group's value in one run. It has an ``error`` where the run says anything of noise."""

    value: float
    rank: int | None
    error: float | None
    sampling_error: float = 0.0
    replicates: Replicates | None = None


@dataclass(frozen=True)
class Move:
    """One row of a comparison. A figure is None where either run lacks what it needs."""

    before: float | None = None
    after: float | None = None
    change: float | None = None
    se: float | None = None
    beyond_noise: bool | None = None
    rank_before: int | None = None
    rank_after: int | None = None
    correlation: float | None = None


def _error(figures: Figures, se: float | None, level: float) -> float | None:
    lower, upper = figures.interval
    if lower is None or upper is None:
        return None
    # An interval is wider than its standard error implies where few rows or clusters support it.
    return max(se or 0, (upper - lower) / 2 / NormalDist().inv_cdf((1 + level) / 2))


def of_players(reading: Reading, is_net: bool) -> dict[str, Estimate]:
    """``is_net`` asks for the values net of chance."""
    record, found = reading.record, {}
    pairing = record.pairing if isinstance(record, ModelResult) else None
    # Where a surrogate is sampled, its intervals leave out the error of its fit, which moves it the most.
    is_tested = not (
        isinstance(record, SensitivityResult) and record.response and record.method != "surrogate"
    )
    for place, (player, figures) in enumerate(reading.figures.items(), 1):
        row, rank, se, sampling_error = reading.rows[player], None, None, None
        if isinstance(row, Importance):
            rank, se, sampling_error = row.corrected_rank if is_net else row.rank, row.se, row.sampling_error
        found[player] = Estimate(
            figures.value if is_net else figures.raw,
            rank or place,
            _error(figures, se, reading.level) if is_tested else None,
            sampling_error or 0.0,
            pairing.players[player] if pairing else None,
        )
    return found


def of_groups(reading: Reading, is_net: bool) -> dict[str, Estimate]:
    """Likewise for a model's groups of several players."""
    record, found = reading.record, {}
    if not isinstance(record, ModelResult):
        return {}
    replicates = (record.pairing.groups if record.pairing else None) or {}
    for place, (name, group) in enumerate(ranking.ordered_groups(record).items(), 1):
        if len(group.players) > 1:
            figures = Figures.of_group(group)
            value, error = figures.value if is_net else figures.raw, _error(figures, group.se, reading.level)
            found[name] = Estimate(value, place, error, replicates=replicates.get(name))
    return found


def of_gap(reading: Reading) -> dict[str, Estimate]:
    """Likewise for the part of a gap that is no player's, which can move while all theirs stay."""
    if (gap := gap_reading(reading)) is None:
        return {}
    left, pairing = gap.left, gap.record.pairing
    error = _error(Figures(left.value, interval=(left.lower, left.upper)), None, reading.level)
    return {left.name: Estimate(left.value, None, error, replicates=pairing.unexplained if pairing else None)}


def _correlation(old: Replicates, new: Replicates) -> tuple[float, int]:
    """That of the replicates which both runs have, and their number."""
    own, other = old.values(), new.values()
    count = min(len(own), len(other))
    own, other = own[:count] - own[:count].mean(), other[:count] - other[:count].mean()
    return float(np.clip(own @ other / (np.linalg.norm(own) * np.linalg.norm(other) or 1), -1, 1)), count


@dataclass(frozen=True)
class MoveTest:
    """A two-sided test.

    Attributes
    ----------
    size : its chance of finding a move where nothing has changed.
    is_paired : whether the runs' replicates weigh the rows that they share alike.
    is_conclusive : whether the standard error is the true one, so that a smaller move is noise. Unpaired
        runs may share rows, and their difference then varies by far less.
    """

    size: float
    is_paired: bool
    is_conclusive: bool

    @property
    def limit(self) -> float:
        """How many standard errors a move must exceed, where those are known exactly."""
        return NormalDist().inv_cdf(1 - self.size / 2)

    def moves(self, old: Mapping[str, Estimate], new: Mapping[str, Estimate]) -> dict[str, Move]:
        """The move of each name in either run, the largest first."""
        found = {name: self._move(old.get(name), new.get(name)) for name in [*new, *old]}
        return dict(sorted(found.items(), key=lambda item: -abs(item[1].change or 0)))

    def _move(self, old: Estimate | None, new: Estimate | None) -> Move:
        move = Move()
        if old:
            move = replace(move, before=old.value, rank_before=old.rank)
        if new:
            move = replace(move, after=new.value, rank_after=new.rank)
        if not (old and new):
            return move
        change = new.value - old.value
        if old.error is None or new.error is None:
            return replace(move, change=change)
        if self.is_paired and old.replicates and new.replicates:
            correlation, count = _correlation(old.replicates, new.replicates)
            shared = math.sqrt(2 * (1 - correlation) * old.error * new.error)
            unshared = old.replicates.unshared_error, new.replicates.unshared_error
            se = math.hypot(old.error - new.error, shared, *unshared)
            # The correlation is itself an estimate from so many replicates.
            limit = float(special.stdtrit(max(count - 2, 1), 1 - self.size / 2))
            move = replace(move, correlation=correlation)
        else:
            se, limit = math.hypot(old.error, old.sampling_error, new.error, new.sampling_error), self.limit
        is_beyond = abs(change) > limit * se and abs(change) > _ROUNDING
        return replace(
            move, change=change, se=se, beyond_noise=is_beyond or (False if self.is_conclusive else None)
        )
