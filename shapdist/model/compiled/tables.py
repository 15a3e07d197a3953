"""One partition's rows of a model as the kernel reads them, and the sums that a fit asks of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel.laid_out import Basis, LaidOut
from shapdist.kernel.limits import RoleSums, role_sums
from shapdist.kernel.passes import Passes
from shapdist.kernel.rounding import Probes
from shapdist.kernel.sums import cross_products
from shapdist.model.compiled.unseen import level_weights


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
