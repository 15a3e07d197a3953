"""Sums over a table's rows that need no fit: cross products, predictors, and the merged table."""

from dataclasses import replace

import numpy as np

from shapdist.kernel import layout
from shapdist.kernel.design import Design, Table
from shapdist.kernel.lanes import LANES, aligned
from shapdist.kernel.losses import CROSS_PRODUCTS, loss_address
from shapdist.kernel.workspace import Workspace

# Rows summed at a time: rounding grows with the length of a sum, and must stay under the alias tolerance.
_RUN = 2**16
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
    design: Design, table: Table, y: np.ndarray, weights: np.ndarray, matrix: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return X'Wy and, if ``matrix``, the packed X'WX. Different channels' columns have product 0."""
    table = replace(
        table, response=np.ascontiguousarray(y, float), weights=np.ascontiguousarray(weights, float)
    )
    vector, packed = np.zeros(design.columns), np.zeros(design.hessian_size if matrix else 0)
    for start in range(0, len(table), _RUN):
        space = _of_full_model(design, table.take(slice(start, start + _RUN)) if len(table) > _RUN else table)
        space.vectors("betas")[:] = 0
        space.set(
            loss=loss_address(CROSS_PRODUCTS, "identity", design.channels),
            settings=_NO_SETTINGS,
            mode=layout.HESSIAN if matrix else layout.GRADIENT,
            output=space.vectors("gram"),
        )
        space.run(layout.SWEEP)
        vector += space.vectors("gradient")[0, : design.columns, 0]
        packed += space.vectors("gram")[0, : len(packed), 0]
    return vector, packed


def linear_predictors(design: Design, table: Table, beta: np.ndarray) -> np.ndarray:
    """X beta, as (channels, rows)."""
    space = _of_full_model(design, table)
    space.vectors("betas", 2)[1] = beta[:, None]
    rows = max(len(table), layout.STRIDE)
    output = aligned(-(-design.channels * rows // LANES)).reshape(-1)
    space.set(mode=layout.PREDICTORS, output=output)
    space.run(layout.SWEEP)
    return output[: design.channels * rows].reshape(design.channels, rows)[:, : len(table)]
