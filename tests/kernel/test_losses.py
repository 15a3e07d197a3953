"""Every family and link: its derivatives, and its compiled form against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapdist.data.sample import Term
from shapdist.families.catalog import FAMILIES
from shapdist.families.links import LINKS
from shapdist.kernel.losses import row_loss
from shapdist.kernel.model import Model
from shapdist.kernel.solver import Solver

MODELS = [(name, link) for name, family in FAMILIES.items() if family.loss for link in family.links]
SHAPE = 1.6


def responses(name, rng, rows):
    support = FAMILIES[name].support
    return rng.uniform(0.05, 0.95, rows) if support == "proportion" else 2.0 + rng.poisson(2, rows)


@pytest.mark.parametrize(("name", "link"), MODELS)
def test_slopes_and_curvatures_are_the_losss_derivatives(name, link):
    rng = np.random.default_rng(0)
    y, eta, step = responses(name, rng, 50), LINKS[link].predictor(responses(name, rng, 50)), 1e-6
    below, at, above = (row_loss(name, link, y, [eta + shift], SHAPE) for shift in (-step, 0, step))
    assert_allclose(at[1][0], (above[0] - below[0]) / (2 * step), rtol=1e-6, atol=1e-7)
    assert_allclose(at[2][0], (above[1][0] - below[1][0]) / (2 * step), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.loss])
def test_the_saturated_fit_is_where_the_loss_is_flat_and_as_curved_as_expected(name):
    y = responses(name, np.random.default_rng(0), 50)
    model = Model(name, FAMILIES[name].scale, y, np.ones(50), shape=SHAPE)
    _, slope, curvature, expected = model.family.loss(y, model.saturated(y), SHAPE)
    assert_allclose(slope, 0, atol=1e-10)
    assert_allclose(curvature, expected, rtol=1e-9)


@pytest.mark.parametrize(("name", "link"), MODELS)
@pytest.mark.parametrize("rows", [3, 133])
def test_the_compiled_loss_is_numpys(name, link, rows):
    rng = np.random.default_rng(1)
    y, weights = responses(name, rng, rows) + np.arange(rows) * 1e-4, rng.uniform(1, 2, rows)
    solver = Solver(
        [Term("x", (0,), (rng.uniform(-1, 1, rows),))], Model(name, link, y, weights, shape=SHAPE), 1
    )
    centre = solver.null_beta.sum()
    far = link == FAMILIES[name].scale or link in ("probit", "cloglog")
    slopes = np.geomspace(0.01, 25, 8) if far else centre * np.linspace(-0.4, 0.4, 8)
    betas = np.stack([np.full(8, centre), slopes])
    found = solver.losses(solver.rows, np.ones((1, 8, 1), bool), betas[None])[0]
    for lane, beta in enumerate(betas.T):
        losses = weights * row_loss(name, link, solver.rows.response, solver.predictors(beta), SHAPE)[0]
        assert found[lane] == pytest.approx(losses.sum(), abs=1e-12 * np.abs(losses).sum())
