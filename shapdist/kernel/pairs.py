"""The cross products of one model's factors, from tables of weights by pairs of levels.

A sweep adds a vector to the Hessian for each row and each pair of blocks, which one model has no use for.
Here small factors are joined first, and each pair of those groups costs a row one addition.
"""

from dataclasses import dataclass

import numpy as np

from shapdist.jit.decorators import compiled
from shapdist.kernel.design import CoefficientBlock, Design, RowTable
from shapdist.kernel.lanes import codes, doubles
from shapdist.kernel.layout import FACTOR
from shapdist.kernel.workspace import address
from shapdist.threads import for_each

# The table of two such groups stays in the first-level cache.
_MOST_CELLS = 64
_ROWS_A_CELL = 8


@compiled
def _tabulate(first: int, second: int, width: int, weights: int, rows: int, sums: int) -> None:
    """The arrays are given by address, so that the types never vary."""
    for row in range(rows):
        doubles(sums)[codes(first)[row] * width + codes(second)[row]] += doubles(weights)[row]


@dataclass(frozen=True)
class _Group:
    """Factors whose levels' combinations are the cells of one code.

    Attributes
    ----------
    values : each of its ``columns`` in each cell, as (cells, columns); None where each cell is a column.
    """

    codes: np.ndarray
    cells: int
    columns: np.ndarray
    values: np.ndarray | None

    def of_columns(self, by_cell: np.ndarray) -> np.ndarray:
        """From sums by cell, along the first axis, to sums by column."""
        return by_cell if self.values is None else self.values.T @ by_cell


def _joined(design: Design, table: RowTable, blocks: list[CoefficientBlock]) -> _Group:
    joint, widths = table.columns[blocks[0].codes], [block.width for block in blocks]
    if len(blocks) == 1 and blocks[0].first < design.columns:
        return _Group(joint, widths[0], np.r_[blocks[0].span], None)
    for block in blocks[1:]:
        joint = joint * np.uint16(block.width)
        joint += table.columns[block.codes]
    columns, values = [], []
    for block, levels in zip(blocks, np.indices(widths).reshape(len(blocks), -1), strict=True):
        coded = block.first - design.columns
        if coded < 0:
            columns.append(np.r_[block.span])
            values.append(np.eye(block.width)[levels])
        else:
            columns.append(design.coded_columns[coded : coded + 1])
            values.append(design.coded_values[coded + levels, None])
    return _Group(joint, len(values[0]), np.concatenate(columns), np.hstack(values))


def _grouped(blocks: list[CoefficientBlock], rows: int) -> list[list[CoefficientBlock]]:
    """Each block, from the widest down, joins the first group that has room for it."""
    most = min(_MOST_CELLS, rows // (_ROWS_A_CELL * max(_MOST_CELLS, blocks[0].width)))
    groups: list[list[CoefficientBlock]] = []
    cells: list[int] = []
    for block in blocks:
        at = next((at for at, size in enumerate(cells) if size * block.width <= most), len(groups))
        if at == len(groups):
            groups.append([])
            cells.append(1)
        groups[at].append(block)
        cells[at] *= block.width
    return groups


def other_columns(design: Design) -> np.ndarray:
    """The coefficients that belong to no factor, nor to a number of few values."""
    return np.r_[tuple(block.span for block in design.coded_blocks if block.kind != FACTOR)]


def add_factor_products(
    design: Design, table: RowTable, weights: np.ndarray, packed: np.ndarray, all_cores: bool
) -> None:
    """Fill in the packed X'WX among all but the `other_columns`."""
    blocks = [block for block in design.coded_blocks if block.kind == FACTOR]
    if not blocks:
        return
    members, weights = _grouped(blocks, len(table)), np.ascontiguousarray(weights, float)
    groups: dict[int, _Group] = {}

    def tabulate(first: _Group, second: _Group, width: int) -> np.ndarray:
        sums = np.zeros(first.cells * width + second.cells * (not width))
        _tabulate(
            address(first.codes), address(second.codes), width, address(weights), len(table), address(sums)
        )
        return sums

    def add_group(index: int) -> None:
        own, by_cell = groups[index], None
        for other in (groups[each] for each in range(index)):
            sums = tabulate(own, other, other.cells).reshape(own.cells, other.cells)
            design.put(
                packed, own.columns[:, None], other.columns, own.of_columns(other.of_columns(sums.T).T)
            )
            by_cell = sums.sum(axis=1)
        by_cell = tabulate(own, own, 0) if by_cell is None else by_cell
        if own.values is None:
            design.put(packed, own.columns, own.columns, by_cell)
        else:
            design.put(
                packed, own.columns[:, None], own.columns, own.of_columns(own.values * by_cell[:, None])
            )

    indices, threads = range(len(members)), 0 if all_cores else 1
    for_each(
        lambda at: groups.update({at: _joined(design, table, members[at])}),
        indices,
        brief=True,
        threads=threads,
    )
    for_each(add_group, reversed(indices), brief=True, threads=threads)
