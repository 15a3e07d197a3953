"""Sums over a table's rows that need no fit: cross products, predictors, sums by level, and merging."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Literal

import numpy as np
from scipy import sparse

from shapdist.chunks import chunks, summed
from shapdist.kernel import layout
from shapdist.kernel.compiling import entry_point
from shapdist.kernel.design import CoefficientBlock, Design, RowTable
from shapdist.kernel.lanes import LANES, aligned, codes, doubles
from shapdist.kernel.losses import CROSS_PRODUCTS, loss_address
from shapdist.kernel.pairs import add_factor_products, other_columns
from shapdist.kernel.schedule import in_batches
from shapdist.kernel.sharing import cut
from shapdist.kernel.workspace import Workspace, address

_NO_SETTINGS = np.zeros(3)
# Tables by pairs pay from this many rows, and rows times squared blocks. A sweep for the Hessian costs about
# as much as one for the gradient does for every few blocks.
_LEAST_PAIRED_ROWS, _WORTH_PAIRS, _SWEEPS_A_BLOCK = 2**13, 2**22, 6


def _of_full_model(design: Design, table: RowTable) -> Workspace:
    return Workspace(design, table, np.ones((1, LANES, len(design.player_sets))))


def merged(design: Design, table: RowTable, has_classes: bool) -> RowTable:
    """The table with the rows merged that the full model cannot tell apart, where that pays."""
    if not design.radices.all():
        return table
    space = _of_full_model(design, table)
    space.allow_merging(has_classes, tables=1)
    space.run(layout.MERGE)
    return space.merged_table()


def cross_products(
    design: Design, table: RowTable, y: np.ndarray, weights: np.ndarray, *, matrix: bool, all_cores: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return X'Wy and, if ``matrix``, the packed X'WX. Columns of two linear predictors have product 0."""
    table = replace(table, response=y, weights=weights)
    if matrix and design.large:
        squares = np.zeros(design.columns)
        for block in design.blocks:
            squares[block.span] += level_sums(table, block, weights, power=2)[:, 0]
        return cross_products(design, table, y, weights, matrix=False, all_cores=all_cores)[0], squares
    if matrix and has_products_by_pairs(design, table):
        products = products_by_pairs(design, table, weights, all_cores)
        return cross_products(design, table, y, weights, matrix=False, all_cores=all_cores)[0], products
    mode = layout.HESSIAN if matrix else layout.GRADIENT
    sums = _summed_products(design, table, lambda space: space.sums_at(0.0, mode), all_cores)
    return sums[1 : 1 + design.columns], sums[1 + design.columns :]


def _summed_products(
    design: Design, table: RowTable, sums_of: Callable[[Workspace], np.ndarray], all_cores: bool
) -> np.ndarray:
    """Add up what ``sums_of`` finds by sweeps for cross products, over the table's chunks."""
    loss = loss_address(CROSS_PRODUCTS, "identity", design.predictor_count)

    def of_chunk(rows: RowTable) -> np.ndarray:
        space = _of_full_model(design, replace(rows, response=np.asarray(rows.response, float)))
        space.set(loss=loss, settings=_NO_SETTINGS)
        return sums_of(space)

    def of_part(rows: RowTable) -> np.ndarray:
        # Rounding grows with the length of a sum, and must stay under the alias tolerance.
        return reduce(np.add, (of_chunk(rows.take(chunk)) for chunk in chunks(len(rows))))

    return summed(of_part, cut(design, table) if all_cores else [table])


def has_products_by_pairs(design: Design, table: RowTable) -> bool:
    """Whether `products_by_pairs` serves the design, and takes less time than a sweep for the Hessian."""
    blocks = len(design.blocks)
    if design.predictor_count > 1 or design.large or len(table) * blocks * blocks < _WORTH_PAIRS:
        return False
    sweeps = -(-len(other_columns(design)) // LANES)
    return len(table) >= _LEAST_PAIRED_ROWS and sweeps * _SWEEPS_A_BLOCK <= blocks


def products_by_pairs(design: Design, table: RowTable, weights: np.ndarray, all_cores: bool) -> np.ndarray:
    """The packed X'WX of one model. The columns that are no factor's take a sweep for each eight."""
    others, packed = other_columns(design), np.zeros(design.hessian_size)
    add_factor_products(design, table, weights, packed, all_cores)
    units = np.zeros((len(others), design.columns))
    units[np.arange(len(others)), others] = 1

    def of_units(space: Workspace) -> np.ndarray:
        return np.hstack(
            [space.sums_at(each.T, layout.GRADIENT, slice(None))[1:] for each in in_batches(units)]
        )

    table = replace(table, response=np.zeros(len(table)), weights=weights)
    products = _summed_products(design, table, of_units, all_cores)[:, : len(others)]
    design.put(packed, np.arange(design.columns)[:, None], others, products)
    return packed


def linear_predictors(design: Design, table: RowTable, beta: np.ndarray) -> np.ndarray:
    """X beta, as (linear predictors, rows)."""
    space = _of_full_model(design, table)
    space.vectors("betas", 2)[1] = beta[:, None]
    rows = max(len(table), layout.STRIDE)
    output = aligned(-(-design.predictor_count * rows // LANES)).reshape(-1)
    space.set(mode=layout.PREDICTORS, output=output)
    space.run(layout.SWEEP)
    return output[: design.predictor_count * rows].reshape(design.predictor_count, rows)[:, : len(table)]


@entry_point
def _add_to_cells(
    addresses: np.ndarray,
    rows: int,
    count: int,
    centre: float,
    scale: float,
    mean: float,
    power: int,
    squared: bool,
) -> None:
    """The arrays are given by address, or as 0 where there is none, so that the types never vary."""
    terms, levels, values, buckets, sums = (
        addresses[0],
        addresses[1],
        addresses[2],
        addresses[3],
        addresses[4],
    )
    for i in range(rows):
        term, cell = doubles(terms)[i], 0
        if values:
            x = (doubles(values)[i] - centre) * scale - mean
            term *= x if power == 1 else x * x
        if levels:
            cell = codes(levels)[i] * count
        if buckets:
            cell += codes(buckets)[i]
        doubles(sums)[cell] += term * term if squared else term


def sparse_level_sums(
    table: RowTable, block: CoefficientBlock, terms: np.ndarray, buckets: np.ndarray, count: int
) -> sparse.csr_array:
    """The `level_sums` of a block that may have far more levels times buckets than there are rows."""
    if block.codes < 0 or block.width * count <= 4 * len(table):
        return sparse.csr_array(level_sums(table, block, terms, buckets, count))
    cells = terms * table.numbers(block) if block.values >= 0 else terms
    places = table.columns[block.codes].astype(np.int32), buckets.astype(np.int32)
    return sparse.csr_array((cells, places), (block.width, count))


def level_sums(
    table: RowTable,
    block: CoefficientBlock,
    terms: np.ndarray,
    buckets: np.ndarray | None = None,
    count: int = 1,
    power: Literal[1, 2] = 1,
    mean: float = 0.0,
    squared: bool = False,
) -> np.ndarray:
    """Sum ``terms * (x - mean) ** power``, or its square, by the block's level and the rows' bucket.

    x is the block's number, and a plain factor sums ``terms`` alone. The result is (levels, buckets).
    """
    terms, sums = np.ascontiguousarray(terms, float), np.zeros((block.width, count))
    buckets = None if buckets is None else np.ascontiguousarray(buckets, np.uint16)
    assert all(len(each) == len(table) for each in (terms, buckets) if each is not None)
    levels, values = (table.columns[at] if at >= 0 else None for at in (block.codes, block.values))
    arrays = terms, levels, values, buckets, sums
    addresses = np.array([0 if array is None else address(array) for array in arrays], np.int64)
    _add_to_cells(addresses, len(table), count, float(block.centre), float(block.scale), mean, power, squared)
    return sums
