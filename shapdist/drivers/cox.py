"""What a Cox model's rows give in the users' columns. Each is compared with the means of its risk sets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shapdist.cached import cached_property
from shapdist.chunks import chunks
from shapdist.drivers.columns import Columns, TooWide
from shapdist.drivers.matrices import Block, dense, row_blocks, scaled
from shapdist.drivers.rows import Coding, Rows
from shapdist.families.survival.hazards import Hazards
from shapdist.model.fitted import FittedModel
from shapdist.model.interface import Convergence
from shapdist.model.survival import hazards_of

# Rows times coefficients. The means and the score residuals are dense, even for a factor.
_MOST_CELLS, _CELLS_AT_ONCE = 150_000_000, 2**20
# A column that keeps less than this share of its squares within the risk sets has only rounding error there;
# or, where the fit diverged, only what its infinite coefficient has not yet removed.
_NO_VARIATION, _NO_VARIATION_AT_LIMIT = 1e-11, 1e-8


@dataclass(frozen=True)
class CoxCoding(Coding):
    """The `Coding` of a model whose only piece is ``full``, since risk sets cannot be parted.

    The intercept gets no information, as the baseline hazard absorbs it.
    """

    full: FittedModel

    @cached_property
    def hazards(self) -> Hazards:
        if (cells := self.full.part.sample.rows * self.size) > _MOST_CELLS:
            raise TooWide(
                f"The Cox model's rows times its coefficients are {cells:,}, and the limit for inference and "
                f"predictions is {_MOST_CELLS:,}. Give a factor of many levels as strata, or leave those "
                "keys out."
            )
        return hazards_of(self.full)

    def by_column(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A function of the columns at risk, (columns, rows), a few at a time; transposed."""
        rows, each, found = self.hazards.sets.rows, self.columns.each, []
        for some in chunks(len(each), max(_CELLS_AT_ONCE // len(rows), 1)):
            columns = Columns((each[0], *(column for column in each[some] if column is not each[0])))
            block = dense(columns.block(self.full.part.sample.terms, rows, len(rows)))
            found.append(function(np.ascontiguousarray(block.T[some.start > 0 :])).T)
        return np.concatenate(found, axis=1)

    def in_all_rows(self, at_risk: np.ndarray) -> np.ndarray:
        """From the order of the risk sets to that of the part, with 0 for a row that is in no set."""
        found = np.zeros((self.full.part.sample.rows, *at_risk.shape[1:]))
        found[self.hazards.sets.rows] = at_risk
        return found

    @cached_property
    def _means(self) -> np.ndarray:
        return self.by_column(self.hazards.means)

    def covariances(self, factors: np.ndarray | float) -> np.ndarray:
        """The columns' covariance in each risk set, summed with those factors on the sets' weights."""
        hazards = self.hazards
        matrix = -self._means.T @ scaled(self._means, factors * hazards.sets.weights)
        expected = self.in_all_rows(hazards.expect(factors))
        for rows in row_blocks(len(expected), self.columns.cells_a_row):
            block = self._designs(self.full, rows)[0][0]
            matrix += dense(block.T @ scaled(block, expected[rows]))
        return matrix

    def information(self, piece: FittedModel) -> np.ndarray:
        matrix, weights = self.covariances(1.0), self.hazards.sets.weights
        squares = matrix.diagonal() + np.einsum("s,sc,sc->c", weights, self._means, self._means)
        diverged = self.full.status == Convergence.DIVERGED
        varies = matrix.diagonal() > squares * (_NO_VARIATION_AT_LIMIT if diverged else _NO_VARIATION)
        return matrix * np.outer(varies, varies)

    @cached_property
    def _expected(self) -> np.ndarray:
        return self.in_all_rows(self.hazards.expected)

    def _row_information(self, piece: FittedModel, rows: Rows) -> np.ndarray:
        return self._expected[None, rows]

    @cached_property
    def _scores(self) -> np.ndarray:
        return self.in_all_rows(self.by_column(self.hazards.scores))

    def scores(self, piece: FittedModel, rows: Rows) -> Block:
        return self._scores[rows]

    @cached_property
    def _roots(self) -> np.ndarray:
        hazards = self.hazards
        roots = np.sqrt(hazards.expected)
        inverses = np.divide(1, roots, out=np.zeros(len(roots)), where=roots > 0)

        def of_columns(columns: np.ndarray) -> np.ndarray:
            return roots * columns - inverses * hazards.expect(hazards.means(columns))

        return self.in_all_rows(self.by_column(of_columns))

    def information_roots(self, piece: FittedModel, rows: Rows) -> Block:
        """A row's columns less their means over its time at risk, times the root of its expected events.

        R'R lacks only what the means vary by over that time, so it serves for leverages.
        """
        return self._roots[rows]

    def leverage(self, inverse: np.ndarray, piece: FittedModel) -> np.ndarray:
        leverage = np.einsum("rc,rc->r", self._roots @ inverse, self._roots)
        return piece.part.weights.per_observation(leverage).clip(0, 1)
