"""Single precision serves only where the deviances keep their eighth digit."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel import layout
from shapdist.kernel.lanes import LANES
from shapdist.kernel.solver import Solver
from shapdist.model.interface import DEVIANCE_TOLERANCE
from tests.kernel.awkward import all_deviances, awkward_solver

ROWS = 40_003


def plain_solver(family, link, scale=1.0):
    """Two numbers, two flags that interact, a whole number and a factor."""
    rng = np.random.default_rng(0)
    numbers = [
        *rng.normal(size=(2, ROWS)),
        *rng.integers(2, size=(2, ROWS)),
        2020 + rng.integers(5, size=ROWS),
    ]
    codes = rng.integers(20, size=ROWS)
    eta = 0.4 * numbers[0] + 0.1 * numbers[1] + (numbers[2] ^ numbers[3]) + 0.03 * codes - 1.5
    mean = scale * np.exp(eta)
    y = {
        "binomial": rng.random(ROWS) < mean / (1 + mean),
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(2, mean),
    }
    terms = [Term("x", (player,), (values * 1.0,)) for player, values in enumerate(numbers)]
    terms.append(Term("f", (5,), codes=codes, levels=("",) * 20))
    return Solver(terms, Model(family, link, y[family] * 1.0, np.full(ROWS, 1 / 3)), 6)


def sweep(solver, betas, tolerance=None, table=None):
    space = solver.passes.workspace(table or solver.table, np.ones((1, LANES, solver.players), bool))
    if tolerance:
        solver.rounding.allow(space, tolerance * solver.null_deviance)
    return space.sums_at(betas, layout.GRADIENT, slice(None))


@pytest.mark.parametrize(
    ("family", "link", "scale"), [("binomial", "logit", 1), ("poisson", "log", 1), ("gamma", "log", 1e5)]
)
def test_a_long_table_is_swept_in_single_precision_and_stays_right(family, link, scale):
    solver = plain_solver(family, link, scale)
    betas = solver.beta[:, None] + np.random.default_rng(1).normal(0, 1e-5, (len(solver.beta), LANES))
    exact, single = sweep(solver, betas), sweep(solver, betas, 2 * DEVIANCE_TOLERANCE)
    assert np.all(single[0] != exact[0])
    assert_allclose(single[0], exact[0], rtol=0, atol=2.5e-9 * solver.null_deviance)
    assert_allclose(single[1:], exact[1:], rtol=0, atol=1e-6 * ROWS)
    assert_allclose(
        all_deviances(solver, DEVIANCE_TOLERANCE)[0], all_deviances(solver, 1e-12)[0], rtol=0, atol=1e-8
    )


def test_equal_rows_do_not_round_alike():
    solver = plain_solver("poisson", "log")
    betas = solver.null_coefficients[:, None] * (1 + 1e-3 * np.arange(LANES))
    errors = sweep(solver, betas, np.inf)[0] - sweep(solver, betas)[0]
    assert 0 < np.abs(errors).max() < 2.5e-9 * solver.null_deviance


def test_double_precision_stays_for_a_fine_tolerance_a_heavy_row_or_large_terms():
    solver = plain_solver("poisson", "log")
    betas = solver.beta[:, None]
    heavy = replace(solver.table, weights=np.r_[1e4, solver.table.weights[1:]])
    for at, tolerance, table in [(betas, 1e-10, None), (betas, 5e-9, heavy), (betas * 30, 5e-9, None)]:
        assert np.array_equal(sweep(solver, at, tolerance, table), sweep(solver, at, table=table))


def test_the_gradient_of_coded_numbers_is_that_of_their_values():
    solver = plain_solver("poisson", "log")
    design, table, beta = solver.design, solver.table, solver.beta / 2
    assert len(design.coded_values) == 2 + 2 + 5
    gradient, scores = sweep(solver, beta[:, None])[1:, 0], solver.passes.derivatives(table, beta)[0][0]
    for block in design.blocks:
        if block.values >= 0:
            assert_allclose(gradient[block.first], scores @ table.numbers(block), rtol=1e-10)


@pytest.mark.parametrize("seed", range(24))
def test_awkward_tables_keep_their_eighth_digit(seed):
    solver = awkward_solver(seed, 17_000, 6)
    assert_allclose(
        all_deviances(solver, DEVIANCE_TOLERANCE)[0], all_deviances(solver, 1e-12)[0], rtol=0, atol=1e-8
    )
