"""The shards behind a gap's intervals: what each bucket of rows does to each figure, to first order.

A bucket moves a subset's value through the rates that it is a part of, and through the subset's
coefficients. The squares of these *contrasts* add up to a figure's variance, under any design.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa

from shapdist.games.constants import UnitsOf
from shapdist.games.resampling import DEVIATIONS
from shapdist.gaps.cells import ShakenCells
from shapdist.gaps.levels import Penalties, Pull, units_by_level
from shapdist.gaps.quantities import weighted_subsets
from shapdist.gaps.support import Overfit
from shapdist.inference.buckets import Buckets
from shapdist.inference.observations import rows_of_units
from shapdist.inference.pairing import PairedBuckets
from shapdist.model.fitted import FittedModel
from shapdist.model.gap import GapModel
from shapdist.model.gap_rows import GapRows
from shapdist.model.interface import DEVIANCE_TOLERANCE, Rows, SubsetFits
from shapdist.model.subsets import Listed
from shapdist.plan.game import REPLICATES, GamePlan
from shapdist.plan.gap import LevelBuckets
from shapdist.schema.pairing import MOST_REPLICATES

# A score along a direction is the difference of two losses, at a distance that costs this share of the null
# deviance: far above rounding, and with a relative error of about that share.
_STEP_SHARE = 1e-6
# A subset's fit, Hessian and sums by bucket take about so many passes over the rows.
_PASSES = 20
_LANES, _MOST_SUBSETS, _SHARD_SECONDS = 8, 256, 0.25


def _lists(rows: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.reshape(-1), rows.shape[1])


@dataclass(frozen=True)
class _Influence:
    """A piece's influence on the figures, as (figures, buckets).

    Attributes
    ----------
    weights : each subset's in each figure but the last, which is the observed gap.
    observed_weights : the observed gap's in each figure.
    scenarios, rates : for each group, the fits that predict its rate, and those rates.
    steps : for each part, the fits a step ahead and behind along H⁻¹a, and the length of that step.
    factors : what each group's sum is multiplied by in the observed gap, and in a subset's value.
    pulls : for each part, those of its credibility terms.
    """

    units_of: UnitsOf
    count: int
    weights: np.ndarray
    observed_weights: np.ndarray
    observed_rates: np.ndarray
    scenarios: Sequence[SubsetFits]
    rates: np.ndarray
    steps: Sequence[tuple[SubsetFits, SubsetFits, np.ndarray]]
    factors: tuple[np.ndarray, np.ndarray]
    pulls: Sequence[Sequence[Pull]]

    def of_all(self, cells: ShakenCells | None, levels: Sequence[LevelBuckets], piece: GapRows) -> np.ndarray:
        """That of its own buckets, and then that of each credibility term's."""
        by_level = [
            replace(self, units_of=units_by_level(own, piece.sample), count=own.count) for own in levels
        ]
        found = self._of_cells(cells, piece) if cells else self._of_rows(piece)
        return np.hstack([found, *(each._of_rows(piece) for each in by_level)])

    def _of_rows(self, piece: GapRows) -> np.ndarray:
        residuals = piece.amounts - self.observed_rates[piece.side] * piece.sizes
        found = self._figures(piece, residuals, self._through_rates(piece) + self._through_fits(piece.fulls))
        for full, pulls in zip(piece.fulls, self.pulls, strict=True):
            if full and pulls:
                units = self.units_of(full.part)
                found[:-1] += sum(pull.totals(full.part, units, self.count) for pull in pulls)
        return found

    def _of_cells(self, cells: ShakenCells, piece: GapRows) -> np.ndarray:
        """The same where only the responses vary."""
        changes = self._through_fits([cells.full]) - self._through_fits(piece.fulls)
        return self._figures(piece, cells.amounts, changes) / cells.share

    def _figures(self, piece: GapRows, residuals: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """From the rows' residuals in the observed rates, and the buckets' other changes to each value."""
        observed = self.units_of(piece.first.part).totals(residuals * self.factors[0][piece.side], self.count)
        found = np.outer(self.observed_weights, observed)
        found[:-1] += self.weights @ changes
        return found

    def _through_rates(self, piece: GapRows) -> np.ndarray:
        every, changes = self.units_of(piece.first.part), []
        for side, (scope, means) in enumerate(zip(piece.scopes, piece.means, strict=True)):
            units, rows = every.of_rows(scope, len(piece.side)), slice(None) if scope is None else scope
            # Of all that `Rows` can do, the units ask only for weights and sums by bucket.
            unit_rows = rows_of_units(cast(Rows, means), units)
            change = units.sums(unit_rows, self.scenarios[side], self.count).losses
            change = change - np.outer(self.rates[side], units.totals(piece.sizes[rows], self.count))
            if piece.offsets is not None:
                change += units.totals(piece.offsets[rows], self.count)
            changes.append(self.factors[1][side] * change)
        return changes[0] + changes[1]

    def _through_fits(self, fulls: Sequence[FittedModel | None]) -> np.ndarray:
        changes = []
        for full, (ahead, behind, length) in zip(fulls, self.steps, strict=True):
            if full:
                units = self.units_of(full.part)
                rows = rows_of_units(full.backend.rows, units)
                first, second = (units.sums(rows, fits, self.count).losses for fits in (ahead, behind))
                changes.append((second - first) / (2 * length[:, None]))
        return np.sum(changes, axis=0)


class GapInfluence:
    """The `Replicates` of a gap. Each shard has some subsets' part of every figure, and the parts add up."""

    def __init__(
        self,
        model: GapModel,
        game_plan: GamePlan,
        buckets: Buckets,
        units_of: UnitsOf,
        *,
        has_design: bool,
        penalties: Sequence[Penalties],
        levels: Sequence[LevelBuckets],
        overfit: Overfit | None,
        cells: ShakenCells | None,
        unit: float,
    ) -> None:
        """The contrasts are stored over the ``unit``, to stay within single precision."""
        self._model, self._buckets, self._units_of = model, buckets, units_of
        self._has_design, self._overfit, self._cells, self._unit = has_design, overfit, cells, unit
        self._penalties, self._levels = penalties, levels
        self._members, self._weights = weighted_subsets(game_plan)
        costs = [glm.cost for glm in model.backends]
        self._seconds = 2e-5 + sum(_PASSES / 4 * cost.ordering_seconds for cost in costs) / (
            len(game_plan.players) + 1
        )
        batches = np.clip(_SHARD_SECONDS / self._seconds // _LANES, 1, _MOST_SUBSETS // _LANES)
        self._size = int(batches) * _LANES
        self.count = -(-len(self._members) // self._size)

    def shards(self) -> Iterator[tuple[str, int | str, int, float]]:
        for index in range(self.count):
            size = min(self._size, len(self._members) - index * self._size)
            yield REPLICATES, index, size, size * self._seconds

    @np.errstate(all="ignore")
    def evaluate(self, table: str, part: int | str) -> pa.Table:
        """A row for each figure: its estimate, how much of that may be overfit, and its contrasts."""
        model, some = self._model, slice(int(part) * self._size, (int(part) + 1) * self._size)
        members, weights = self._members[some], self._weights[:, some]
        fits = model.fit(Listed(members), DEVIANCE_TOLERANCE)
        rates, steps, pulls = model.predicted_rates(fits), [], []
        parts = zip(model.backends, fits, model.directions(fits), self._penalties, strict=True)
        for glm, own, (gradient, direction), penalties in parts:
            pulls.append(list(penalties.pulls(weights, own.coefficients * direction)))
            size = np.abs((gradient * direction).sum(axis=1))
            length = np.where(size > 1e-200, np.sqrt(_STEP_SHARE * glm.null_deviance / size), 1.0)
            ahead, behind = (
                replace(own, coefficients=own.coefficients + sign * length[:, None] * direction)
                for sign in (1, -1)
            )
            steps.append((ahead, behind, length))

        signs, is_first = np.array([-1.0, 1.0]), part == 0
        influence = _Influence(
            self._units_of,
            self._buckets.count,
            weights,
            np.append(weights.sum(axis=1) * model.is_adjusted, is_first),
            model.rates,
            model.scenarios(fits),
            rates,
            steps,
            (signs / model.sizes, model.sign * signs / model.scope_sizes),
            pulls,
        )
        totals = model.pieces.total(partial(influence.of_all, self._cells, self._levels))
        totals, of_levels = np.hsplit(totals, [self._buckets.count])
        contrasts = (np.hstack([self._contrasts(totals), of_levels]) / self._unit).astype(np.float32)
        values = model.value_of(rates)
        absorbed = self._overfit.of(model, fits, model.observed - values) if self._overfit else 0 * values
        columns = {
            "estimate": np.append(weights @ values, model.observed * is_first),
            "overfit": np.append(weights @ absorbed, 0.0),
            "contrasts": _lists(contrasts),
        }
        if isinstance(self._buckets, PairedBuckets) and not self._cells:
            # Another run has other buckets, so only the replicates can be set beside its own.
            replicates = self._buckets.resampled(totals)[:, :MOST_REPLICATES]
            columns[DEVIATIONS] = _lists((replicates / self._unit).astype(np.float32))
        return pa.table(columns)

    def _contrasts(self, totals: np.ndarray) -> np.ndarray:
        if self._has_design or self._cells:
            return self._buckets.contrasts(totals)
        count = totals.shape[1]
        return (totals - totals.mean(axis=1, keepdims=True)) * np.sqrt(count / max(count - 1, 1))
