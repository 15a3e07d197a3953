"""One model's cross products from tables by pairs, and the codes of numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel import layout
from shapdist.kernel.coding import as_codes
from shapdist.kernel.laid_out import LaidOut
from shapdist.kernel.lanes import LANES
from shapdist.kernel.solver import Solver
from shapdist.kernel.sums import products_by_pairs

ROWS = 9_001


def random_terms(rng, count):
    """Factors, flags, whole numbers far from 0, other numbers and a factor's slopes."""
    terms = []
    for player in range(count):
        levels = int(rng.choice([2, 3, 5, 70]))
        codes, x = rng.integers(levels, size=ROWS), rng.normal(size=ROWS)
        factor = Term("f", (player,), codes=codes, levels=("",) * levels)
        numbers = [Term("x", (player,), (values,)) for values in (x, 1.0 * (x > 1), 1990.0 + codes)]
        terms.append([factor, factor, *numbers][rng.integers(5)])
    return terms


@pytest.mark.parametrize("seed", range(8))
def test_products_by_pairs_are_those_of_the_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    terms = random_terms(rng, 1 + 2 * seed)
    if seed % 2:
        terms.append(
            Term("f:x", (0,), (rng.normal(size=ROWS),), codes=rng.integers(3, size=ROWS), levels=("",) * 3)
        )
    model = Model("binomial", "logit", rng.integers(2, size=ROWS) * 1.0, np.ones(ROWS), rng.normal(size=ROWS))
    rows, weights = LaidOut(terms, model), rng.lognormal(size=ROWS)
    design, table = rows.design, rows.rows
    x = np.ones((ROWS, design.columns))
    for block in design.blocks:
        if block.codes >= 0:
            x[:, block.span] = np.eye(block.width)[table.columns[block.codes]]
        if block.values >= 0:
            x[:, block.span] *= table.numbers(block)[:, None]
    packed = products_by_pairs(design, table, weights, all_cores=True)
    assert_allclose(design.unpack(packed), x.T * weights @ x, rtol=1e-11, atol=1e-9)
    assert_array_equal(products_by_pairs(design, table, weights, all_cores=False), packed)


def test_a_full_fit_by_pairs_has_the_hessian_of_a_sweep():
    rng = np.random.default_rng(0)
    terms = random_terms(rng, 30)
    solver = Solver(terms, Model("poisson", "log", rng.poisson(1, ROWS) * 1.0, np.ones(ROWS)), 30)
    everybody = np.ones((1, LANES, 30), bool)
    assert solver.passes.products(solver.table, everybody, all_cores=False)
    swept = solver.passes.workspace(solver.table, everybody).sums_at(solver.beta[:, None], layout.HESSIAN)
    paired = solver.passes.sums(solver.table, everybody, solver.beta[:, None], layout.HESSIAN)
    assert_allclose(paired[:, 0], swept, rtol=1e-10, atol=1e-8)
    assert_allclose(swept[1 : 1 + len(solver.beta)], 0, atol=1e-3)


@pytest.mark.parametrize("count", [1, 2, 300, 2**16])
def test_codes_stand_for_their_values(count):
    rng = np.random.default_rng(count)
    column = rng.permutation(np.r_[np.arange(count) / 7, np.zeros(count + 50)])[::-1]
    codes, values = as_codes(column)
    assert len(values) == count
    assert_array_equal(values[codes], column)


def test_too_many_values_get_no_codes():
    assert as_codes(np.r_[np.arange(2**16 + 1.0), np.zeros(2**17)]) is None
