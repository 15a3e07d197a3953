"""One partition's rows of a model as the kernel reads them, and the sums that a fit asks of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shapdist.chunks import by_chunks
from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel.design import CoefficientBlock
from shapdist.kernel.laid_out import Basis, LaidOut
from shapdist.kernel.limits import RoleSums, role_sums
from shapdist.kernel.passes import Passes
from shapdist.kernel.rounding import Probes
from shapdist.kernel.sums import cross_products, level_sums, linear_predictors
from shapdist.model.compiled.unseen import level_weights
from shapdist.model.residuals import pearson_at

# The change in a linear predictor over which a curvature's slope is measured.
_NUDGE = 1e-5


class ModelRows(NamedTuple):
    """Some rows of a model, and the positions of those that are fitted, or None for all."""

    terms: Sequence[Term]
    model: Model
    fitted: np.ndarray | None = None

    def laid_out(self, basis: Basis | None) -> LaidOut:
        return LaidOut(self.terms, self.model, self.fitted, basis=basis)


@dataclass(frozen=True)
class Table:
    """The fitted rows of one partition. ``mean`` is the mean response of all partitions, roughly."""

    rows: LaidOut
    mean: float

    @classmethod
    def of(cls, basis: Basis, mean: float, rows: ModelRows) -> "Table | None":
        is_empty = rows.fitted is not None and not len(rows.fitted)
        return None if is_empty else cls(rows.laid_out(basis), mean)

    def sums(
        self, members: np.ndarray, betas: np.ndarray, mode: int, settings: np.ndarray | None = None
    ) -> np.ndarray:
        """A batch's loss, gradient and perhaps Hessian, as `Passes.sums` gives them."""
        rows = self.rows
        return Passes(rows.design, rows.model, self.mean).sums(rows.table, members, betas, mode, settings)

    def gradients(
        self, batches: Sequence[tuple[np.ndarray, np.ndarray]], probes: Probes | None, tolerance: float
    ) -> tuple[np.ndarray, ...]:
        """Its `Passes.gradients`, for a ``tolerance`` of each row."""
        rows = self.rows
        passes = Passes(rows.design, rows.model, self.mean)
        return tuple(passes.gradients(rows.table, batches, probes, tolerance * len(rows.table)))

    def pearson(self, beta: np.ndarray) -> float:
        """Pearson's χ² of the fitted rows. Merged rows would hide a part of it."""
        rows = self.rows
        predictor = linear_predictors(rows.design, rows.rows, beta)[0]
        return float(pearson_at(rows.fitted_model, rows.of_fitted(predictor)).sum())

    def _curvatures(self, beta: np.ndarray, shifts: Sequence[float] = (0.0,)) -> list[np.ndarray]:
        """The rows' curvatures at those coefficients, with each shift added to the first linear predictor."""
        model, table = self.rows.model, self.rows.table
        first, *others = linear_predictors(self.rows.design, table, beta)

        def of_chunk(shift: float, rows: slice) -> np.ndarray:
            etas = [first[rows] + shift, *(each[rows] for each in others)]
            with np.errstate(all="ignore"):
                cells = model.family.row_loss(model.link, table.response[rows], etas, model.nuisance)[2]
            return np.nan_to_num(table.weights[rows] * cells[0], posinf=0.0, neginf=0.0)

        return [by_chunks(partial(of_chunk, shift), len(table)) for shift in shifts]

    def _column_sums(self, values: np.ndarray, blocks: Sequence[CoefficientBlock]) -> np.ndarray:
        sums = np.zeros(self.rows.design.columns)
        for block in blocks:
            if block.predictor == 0:
                sums[block.span] = level_sums(self.rows.table, block, values)[:, 0]
        return sums

    def level_curvatures(self, beta: np.ndarray) -> np.ndarray:
        """The Hessian's diagonal at those coefficients, for the levels of credibility terms."""
        return self._column_sums(self._curvatures(beta)[0], self.rows.design.shrunk)

    def curvature_slopes(self, beta: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """The gradient of the sum of the `level_curvatures`, each times its factor."""
        design, table = self.rows.design, self.rows.table
        here, beyond = self._curvatures(beta, (0.0, _NUDGE))
        by_row = sum(factors[block.span][table.columns[block.codes]] for block in design.shrunk)
        return self._column_sums(by_row * (beyond - here) / _NUDGE, design.blocks)

    def role_sums(self) -> RoleSums:
        return role_sums(self.rows.design, self.rows.table, self.rows.model, all_cores=False)

    def level_weights(self) -> np.ndarray:
        return level_weights(self.rows.design, self.rows.table, self.rows.model.family.has_order)

    def least_loss(self, observed: bool = False) -> float:
        model = self.rows.fitted_model
        return float(model.weights @ model.saturated_losses(observed))

    def gram(self) -> tuple[np.ndarray, float, int]:
        """The packed cross products under the rows' weights; the weight of all its rows; their number."""
        design, table, every = self.rows.design, self.rows.table, self.rows.rows
        packed = cross_products(design, table, table.weights, table.weights, matrix=True, all_cores=False)[1]
        return packed, float(every.weights.sum()), len(every)
