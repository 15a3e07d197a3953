"""A generalised linear model of rows in partitions."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from shapdist.cached import cached_property
from shapdist.config.model_spec import ModelSpec
from shapdist.families.penalty import Penalty
from shapdist.kernel import layout
from shapdist.kernel.lanes import LANES
from shapdist.kernel.schedule import LANE_PLAYERS, in_batches
from shapdist.kernel.solver import BatchFits, Solver
from shapdist.model.compiled.batches import by_subset
from shapdist.model.compiled.cost import cost_of
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.compiled.rounds import Rounds
from shapdist.model.compiled.rows import PackedProducts
from shapdist.model.compiled.surrogate import Surrogate
from shapdist.model.compiled.tables import ModelRows, Table
from shapdist.model.compiled.unseen import UnseenLevels
from shapdist.model.compiled.wide import WideSurrogate, is_wide
from shapdist.model.fitter import Cost
from shapdist.model.interface import COEFFICIENT_TOLERANCE, DEVIANCE_TOLERANCE, ColumnProducts, SubsetFits
from shapdist.model.subsets import Listed, Subsets, Subtree
from shapdist.partitions.pieces import Pieces

# The passes that a subset takes, on average.
_PASSES = 2.2
# Fits are kept up to this many coefficients, since replicates ask for the same subsets again.
_MOST_KEPT = 2**23
# Up to this many players a run is exact, unless it is told to sample.
_MOST_ALL_KEPT = 15


def _sweep(
    tables: Pieces[Table], members: np.ndarray, betas: np.ndarray, mode: int, settings: np.ndarray
) -> np.ndarray:
    return tables.total(partial(Table.sums, members=members, betas=betas, mode=mode, settings=settings))


def _at_null(members: np.ndarray, null: np.ndarray, table: Table) -> tuple[float, float]:
    return table.least_loss(), table.sums(members, null[:, None], layout.GRADIENT)[0, 0]


class PartitionedGlm(CompiledGlm):
    """A `CompiledGlm` whose fits are to all rows of some partitions. Its own ``rows`` are a simple sample."""

    def __init__(
        self,
        pieces: Pieces[ModelRows],
        weighted: ModelRows,
        simple: ModelRows,
        names: Sequence[str],
        spec: ModelSpec,
    ) -> None:
        """Fit the null and the full model. ``weighted`` is a sample whose weights stand for all rows."""
        own, players = weighted.laid_out(None), len(names)
        mean = float(np.average(own.table.response, weights=own.table.weights))
        self._tables = tables = pieces.each(partial(Table.of, own.basis, mean))
        sums = tables.total(Table.role_sums)
        self._sample = sample = Solver(*weighted[:2], players, weighted.fitted, own.design, sums=sums)
        nobody = in_batches(np.zeros((1, players), bool))
        least, at_null = tables.total(partial(_at_null, nobody, sample.null_coefficients))
        fit_all = partial(sample.of_all_rows, partial(_sweep, tables), least, at_null)
        self._whole = tables.together([fit_all])[0]
        self._simple = simple.laid_out(own.basis)
        super().__init__(self._whole.on(self._simple), names, spec)
        self._kept: dict[tuple[bytes, float], BatchFits] = {}

    def under(self, penalty: Penalty) -> Self:
        other = object.__new__(type(self))
        other._tables, other._sample, other._kept = self._tables, self._sample.under(penalty), {}
        other._whole = self._tables.together([partial(self._whole.under, penalty)])[0]
        other._simple = copy(self._simple)
        other._simple.model = replace(self._simple.model, penalty=penalty)
        CompiledGlm.__init__(other, other._whole.on(other._simple), self.names, self.spec)
        return other

    @property
    def tables(self) -> Pieces[Table]:
        return self._tables

    def refined(self) -> Self:
        fits = self.fit(Listed(self.full.members), COEFFICIENT_TOLERANCE)
        return self if fits.status[0] == layout.FAILED else self.with_coefficients(fits.coefficients[0])

    def with_coefficients(self, coefficients: np.ndarray) -> Self:
        other = copy(self)
        other._solver = copy(self._solver)
        other._solver.beta = other.coefficients = coefficients
        return other

    def gram(self) -> ColumnProducts:
        packed, weight, rows = self._tables.total(Table.gram)
        return PackedProducts(self._solver, packed * (rows / weight))

    def unseen_levels(self) -> UnseenLevels:
        return UnseenLevels(self._whole, self.names, self._tables.total(Table.level_weights))

    @cached_property
    def _rounds(self) -> Rounds:
        kind = WideSurrogate if is_wide(self._whole) else Surrogate
        return Rounds(self._whole, kind(self._sample, self._whole), self._tables)

    def fit_on_all_cores(self, members: np.ndarray, tolerance: float) -> SubsetFits:
        return self.fit(Listed(members), tolerance)

    def fit(self, subsets: Subsets, tolerance: float = DEVIANCE_TOLERANCE) -> SubsetFits:
        if tolerance <= DEVIANCE_TOLERANCE or self.players > _MOST_ALL_KEPT:
            return self._fit(subsets.members, tolerance)
        # Replicates ask for subsets that an exact run has fitted. Within the same batches and as precisely,
        # they find the fits that were kept, or on resuming make the very same.
        members, lanes = subsets.members, Subtree(self.order, min(LANE_PLAYERS, self.players), 0).members
        batches = in_batches(lanes)[0] | (members & ~lanes[0])[:, None]
        every = self._fit(batches.reshape(-1, self.players), DEVIANCE_TOLERANCE)
        own = LANES * np.arange(len(members)) + (batches == members[:, None]).all(axis=2).argmax(axis=1)
        return SubsetFits(
            members, every.coefficients[own], every.deviance[own], every.rank[own], every.status[own]
        )

    def _fit(self, members: np.ndarray, tolerance: float) -> SubsetFits:
        batches = {(each.tobytes(), tolerance): each[None] for each in in_batches(members)}
        found = {key: self._kept[key] for key in batches if key in self._kept}
        new = [key for key in batches if key not in found]
        found |= zip(new, self._rounds.fit([batches[key] for key in new], tolerance), strict=True)
        if len(self._kept) * found[next(iter(batches))].betas.size < _MOST_KEPT:
            self._kept |= found
        fits = [found[each.tobytes(), tolerance] for each in in_batches(members)]
        deviance, rank, status, coefficients = (
            by_subset(np.concatenate(values), len(members))
            for values in zip(
                *((f.deviance, f.rank, f.outcome, f.betas.swapaxes(1, 2)) for f in fits), strict=True
            )
        )
        return SubsetFits(members, coefficients, deviance, rank, status)

    @cached_property
    def cost(self) -> Cost:
        own = cost_of(self._solver)
        seconds = own.seconds + _PASSES * self._whole.roles.rows * own.row_seconds
        return replace(own, seconds=seconds, ordering_seconds=(self.players + 1) * seconds)

    @cached_property
    def _observed_shift(self) -> float:
        if not self.observed:
            return 0.0
        return 2 * (self._whole.saturated_loss - self._tables.total(partial(Table.least_loss, observed=True)))
