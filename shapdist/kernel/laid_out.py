"""A model's rows as the kernel reads them, before anything is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shapdist.cached import cached_property
from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel.design import Design, RowTable, Standardisations
from shapdist.kernel.sums import merged


@dataclass(frozen=True)
class Basis:
    """All that a design takes from its rows and that changes what a coefficient means.

    Other rows of the same terms that are laid out in the same basis have sums that add up with these rows'.
    """

    standardisations: Standardisations
    shift: float


class LaidOut:
    """A model, its design and its tables.

    Attributes
    ----------
    model : with its offset absorbed where possible; ``shift`` is what that took off the intercept.
    table : the rows that are fitted, merged. ``rows`` has every row as it was given.
    """

    is_sparse = False

    def __init__(
        self,
        terms: Sequence[Term],
        model: Model,
        rows: np.ndarray | None = None,
        design: Design | None = None,
        basis: Basis | None = None,
    ) -> None:
        """All rows are fitted, or only ``rows``. A ``design`` of the same terms saves building one."""
        absorbed, self.shift = model.absorbed(basis.shift if basis else None)
        response, weights = (np.ascontiguousarray(v, float) for v in (absorbed.response, absorbed.weights))
        self.model = replace(absorbed, response=response, weights=weights)
        given = basis.standardisations if basis else None
        self.design = design or Design(terms, self.model, not model.is_linear, given, self.is_sparse)
        self.rows = RowTable(self.model.statistic, weights, self.design.table_columns)
        self._fitted_rows = rows

    @property
    def basis(self) -> Basis:
        return Basis(self.design.standardisations, self.shift)

    @property
    def fitted_model(self) -> Model:
        """The model of the rows that are fitted."""
        return self.model if self._fitted_rows is None else self.model.take(self._fitted_rows)

    def of_fitted(self, by_row: np.ndarray) -> np.ndarray:
        """From a value for each row to those of the rows that are fitted."""
        return by_row if self._fitted_rows is None else by_row[self._fitted_rows]

    @cached_property
    def table(self) -> RowTable:
        rows = self.rows if self._fitted_rows is None else self.rows.take(self._fitted_rows)
        return merged(self.design, rows, self.model.classes > 0)
