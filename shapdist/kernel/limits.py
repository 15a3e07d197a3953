"""Which coefficients are fitted, and which are known beforehand: references, and levels at a limit.

A level whose responses all lie on one edge of their range, such as a region without claims, has an infinite
coefficient in every model that holds it. Fixing it far out gives the limiting deviance at no cost.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shapdist.families.means import EDGE
from shapdist.families.model import Model
from shapdist.kernel.design import OFFSET, THRESHOLDS, CoefficientBlock, Design, RowTable
from shapdist.kernel.layout import FACTOR
from shapdist.kernel.sums import cross_products

# Further than any other coefficient runs under separation, which would else bring a fixed row back.
_FAR = 1e10
# The thresholds beyond the first and the last class lie further out than any sum of fixed levels.
_NO_THRESHOLD = 1e15


@dataclass(frozen=True)
class Roles:
    """By coefficient.

    Attributes
    ----------
    free : 1 where it is fitted; -1 where it is fixed at a limit, and counts in the rank; else 0.
    fixed_values : its value where it is not fitted.
    squares : its column's sum of squares over the table's rows, in ``gram``.
    gram : the packed cross products of the columns, under weights that are roughly the rows' own.
    rows : how many the table has.
    """

    free: np.ndarray
    fixed_values: np.ndarray
    squares: np.ndarray
    gram: np.ndarray
    rows: int


class RoleSums(NamedTuple):
    """The sums over a table that settle the roles. Those of several tables add up.

    Attributes
    ----------
    held : for each of the family's limits and each coefficient, the weight of the rows that keep it finite.
    """

    gram: np.ndarray
    held: np.ndarray
    rows: int


def rough_weights(weights: np.ndarray) -> np.ndarray:
    """The weights over their mean, within a thousandfold of it and cut to five bits.

    No row is then too light to count in a column's rank, and sums of them are exact.
    """
    rough = weights * (len(weights) / weights.sum())
    rough.clip(1e-3, 1e3, out=rough)
    rough[weights == 0] = 0
    rough.view(np.int64)[:] &= -(2**48)
    return rough


def _factors(design: Design) -> list[CoefficientBlock]:
    """Those with a reference level. A penalty keeps a credibility term's levels finite and apart."""
    return [b for b in design.blocks if b.kind == FACTOR and b.term >= 0 and b not in design.shrunk]


def role_sums(design: Design, table: RowTable, model: Model, all_cores: bool) -> RoleSums:
    counted = rough_weights(table.weights)
    holds = [holds for *_, holds in model.family.limits(model.link, table.response, model.classes)]
    products = partial(cross_products, design, table, weights=counted, all_cores=all_cores)
    first, gram = products(holds[0] if holds else counted, matrix=True)
    others = [products(each, matrix=False)[0] for each in holds[1:] if _factors(design)]
    return RoleSums(gram, np.array([first, *others]), len(table))


def assign_roles(design: Design, model: Model, sums: RoleSums) -> Roles:
    squares = design.diagonal_of(sums.gram)
    free, fixed_values = (squares > 0).astype(float), np.zeros(design.columns)
    factors = _factors(design)

    # A barrier gives even a fixed row a loss, in proportion to its fixed value.
    far = EDGE if model.is_bounded else _FAR
    is_level = np.full(design.columns, -1)
    for block in factors:
        is_level[block.span] = block.predictor
    if factors:
        edges = model.family.limits(model.link, np.empty(0), model.classes)
        for (predictor, sign, _), held in zip(edges, sums.held, strict=False):
            at_limit = (is_level == predictor) & (held == 0) & (squares > 0)
            free[at_limit], fixed_values[at_limit] = -1.0, sign * far

    size = np.where(free > 0, squares, free * -0.5)
    for block in design.blocks:
        if block.term == OFFSET:
            free[block.first], fixed_values[block.first] = 0.0, 1.0
        elif block.term == THRESHOLDS and block.predictor == 1:
            # The intercept stands for the first threshold.
            free[block.first : block.first + 2] = free[block.first + block.width] = 0.0
            fixed_values[block.first], fixed_values[block.first + block.width] = -_NO_THRESHOLD, _NO_THRESHOLD
        elif block in factors:
            # The commonest level is the reference, which keeps the others clear of the intercept.
            free[block.first + size[block.span].argmax()] = 0.0
    return Roles(free, fixed_values, squares, sums.gram, sums.rows)
