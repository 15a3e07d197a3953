"""A Cox model's rows, each with its first-order part of the partial likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from shapdist.cached import cached_property
from shapdist.chunks import chunks
from shapdist.families.survival.hazards import Hazards
from shapdist.kernel.cox.passes import RiskTable
from shapdist.kernel.design import RowTable
from shapdist.kernel.passes import Passes
from shapdist.model.compiled.batches import batches_of, by_subset
from shapdist.model.compiled.rows import CompiledRows
from shapdist.model.interface import BucketSums, SubsetFits

# Score residuals are worked out for about this many rows times columns at once.
_CELLS_AT_ONCE = 2**18


class Cohort:
    """The rows that make up the risk sets. Arrays by row are in the table's order, without its padding."""

    def __init__(self, passes: Passes, table: RiskTable) -> None:
        assert table.sets
        self.passes, self.table, self.sets = passes, table, table.sets
        self._real = table.take(slice(len(self.sets.rows)))
        self.weights = self._real.weights
        self._latest: tuple[bytes, np.ndarray] | None = None

    def __reduce__(self) -> tuple[type, tuple[Passes, RiskTable]]:
        # Pickling would turn the views of the table into copies.
        return type(self), (self.passes, self.table)

    def hazards(self, coefficients: np.ndarray) -> Hazards:
        eta = self.passes.predictors(self._real, coefficients)[0]
        return Hazards(self.sets, eta, self._real.response > 0, self.weights)

    def derivatives(self, coefficients: np.ndarray) -> np.ndarray:
        """The scores and the curvatures for a unit of weight. The latest are kept for the next rows."""
        latest, follow_up = self._latest, self.passes.model.follow_up
        if latest is None or latest[0] != coefficients.tobytes():
            assert follow_up
            hazards = self.hazards(coefficients)
            curvatures = hazards.curvatures(self.weights if follow_up.is_counted else 1.0)
            found = np.array([hazards.expected - hazards.events, curvatures]) / self.weights
            self._latest = latest = coefficients.tobytes(), found
        return latest[1]

    def columns(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The terms' columns, a few at a time: their coefficients, and their values as (columns, rows)."""
        table = self._real
        for block in self.passes.design.blocks:
            for some in chunks(block.width if block.term >= 0 else 0, max(_CELLS_AT_ONCE // len(table), 1)):
                levels = np.arange(block.width)[some]
                values = table.numbers(block)[None] if block.values >= 0 else 1.0
                has_level = table.columns[block.codes] == levels[:, None] if block.codes >= 0 else True
                yield block.first + levels, np.asarray(values * has_level)


@dataclass(frozen=True)
class CoxRows(CompiledRows):
    """The `Rows` of a Cox model. To take some, or to weight them otherwise, leaves the risk sets as they are.

    Attributes
    ----------
    places : each row's position in the cohort, or -1 where it is at risk at no event.
    """

    cohort: Cohort
    places: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, table: RowTable) -> Self:
        """All rows of the table that the cohort was drawn from."""
        places = np.full(len(table), -1)
        places[cohort.sets.rows] = np.arange(len(cohort.sets.rows))
        return cls(cohort.passes, table, cohort, places)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, table=self.table.take(rows), places=self.places[rows])

    def derivatives(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = self.cohort.derivatives(coefficients)[:, self.places] * (self.weights * (self.places >= 0))
        return found[:1], found[1]

    def losses(self, fits: SubsetFits) -> np.ndarray:
        """The whole cohort's loss."""
        return by_subset(self.passes.losses(self.cohort.table, *batches_of(fits)), len(fits.members))

    @cached_property
    def _at_risk(self) -> np.ndarray:
        """The rows that are in the cohort, in its order."""
        return np.argsort(self.places, kind="stable")[np.count_nonzero(self.places < 0) :]

    def bucket_sums(
        self, fits: SubsetFits, buckets: np.ndarray, count: int, with_scores: bool = False
    ) -> BucketSums:
        rows = self._at_risk
        table = self.cohort.table.with_units(self.places[rows], self.weights[rows])
        return CompiledRows(self.passes, table).bucket_sums(fits, buckets[rows], count, with_scores)

    def score_sums(self, coefficients: np.ndarray, buckets: np.ndarray, count: int) -> np.ndarray:
        cohort, rows = self.cohort, self._at_risk
        places, hazards = self.places[rows], cohort.hazards(coefficients)
        shares = self.weights[rows] / cohort.weights[places]
        adding = sparse.csr_array((shares, (buckets[rows], places)), (count, len(cohort.weights)))
        sums = np.zeros((len(coefficients), count))
        for own, columns in cohort.columns():
            sums[own] = (adding @ hazards.scores(columns).T).T
        return sums
