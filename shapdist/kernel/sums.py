"""Sums over a table's rows that need no fit: cross products, predictors, and the merged table."""

from dataclasses import replace
from functools import reduce

import numpy as np

from shapdist.data.runs import runs
from shapdist.kernel import layout
from shapdist.kernel.design import Design, Table
from shapdist.kernel.lanes import LANES, aligned
from shapdist.kernel.losses import CROSS_PRODUCTS, loss_address
from shapdist.kernel.sharing import cut, summed
from shapdist.kernel.workspace import Workspace

_NO_SETTINGS = np.zeros(3)


def _of_full_model(design: Design, table: Table) -> Workspace:
    return Workspace(design, table, np.ones((1, LANES, len(design.owners))))


def merged(design: Design, table: Table, has_classes: bool) -> Table:
    """The table with the rows merged that the full model cannot tell apart, where that pays."""
    if not design.radices.all():
        return table
    space = _of_full_model(design, table)
    space.allow_merging(has_classes, tables=1)
    space.run(layout.MERGE)
    return space.merged_table()


def cross_products(
    design: Design, table: Table, y: np.ndarray, weights: np.ndarray, *, matrix: bool, all_cores: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return X'Wy and, if ``matrix``, the packed X'WX. Different channels' columns have product 0."""
    table = replace(table, response=y, weights=weights)
    loss = loss_address(CROSS_PRODUCTS, "identity", design.channels)

    def of_run(rows: Table) -> np.ndarray:
        space = _of_full_model(design, replace(rows, response=rows.response.astype(float)))
        space.set(loss=loss, settings=_NO_SETTINGS)
        return space.sums_at(0.0, layout.HESSIAN if matrix else layout.GRADIENT)

    def of_part(rows: Table) -> np.ndarray:
        # Rounding grows with the length of a sum, and must stay under the alias tolerance.
        return reduce(np.add, (of_run(rows.take(run)) for run in runs(len(rows))))

    sums = summed(of_part, cut(design, table) if all_cores else [table])
    return sums[1 : 1 + design.columns], sums[1 + design.columns :]


def linear_predictors(design: Design, table: Table, beta: np.ndarray) -> np.ndarray:
    """X beta, as (channels, rows)."""
    space = _of_full_model(design, table)
    space.vectors("betas", 2)[1] = beta[:, None]
    rows = max(len(table), layout.STRIDE)
    output = aligned(-(-design.channels * rows // LANES)).reshape(-1)
    space.set(mode=layout.PREDICTORS, output=output)
    space.run(layout.SWEEP)
    return output[: design.channels * rows].reshape(design.channels, rows)[:, : len(table)]
