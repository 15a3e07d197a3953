"""Every family and link: its derivatives, and its compiled form against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapdist.data.sample import Term
from shapdist.families.catalog import FAMILIES
from shapdist.families.links import LINKS
from shapdist.families.means import MeanFamily
from shapdist.families.model import Model
from shapdist.kernel.solver import Solver

NAMES = [name for name, family in FAMILIES.items() if isinstance(family, MeanFamily)]
MODELS = [(name, link) for name in NAMES for link in FAMILIES[name].links]
NUISANCE = 1.6


def responses(name, rng, rows):
    return rng.uniform(0.05, 0.95, rows) if FAMILIES[name].scale == "logit" else 2.0 + rng.poisson(2, rows)


@pytest.mark.parametrize(("name", "link"), MODELS)
def test_slopes_and_curvatures_are_the_losss_derivatives(name, link):
    rng = np.random.default_rng(0)
    y = FAMILIES[name].statistic(responses(name, rng, 50))
    eta, step = LINKS[link].predictor(responses(name, rng, 50)), 1e-6
    below, at, above = (
        FAMILIES[name].row_loss(link, y, [eta + shift], NUISANCE) for shift in (-step, 0, step)
    )
    assert_allclose(at[1][0], (above[0] - below[0]) / (2 * step), rtol=1e-6, atol=1e-7)
    assert_allclose(at[2][0], (above[1][0] - below[1][0]) / (2 * step), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_the_saturated_fit_is_where_the_loss_is_flat_and_as_curved_as_expected(name):
    family = FAMILIES[name]
    y = family.statistic(responses(name, np.random.default_rng(0), 50))
    _, slope, curvature, expected = family.loss(y, family.saturated(y, NUISANCE), NUISANCE)
    assert_allclose(slope, 0, atol=1e-10)
    assert_allclose(curvature, expected, rtol=1e-9)


@pytest.mark.parametrize(("name", "link"), MODELS)
@pytest.mark.parametrize("rows", [3, 133])
def test_the_compiled_loss_is_numpys(name, link, rows):
    rng = np.random.default_rng(1)
    y, weights = responses(name, rng, rows) + np.arange(rows) * 1e-4, rng.uniform(1, 2, rows)
    solver = Solver(
        [Term("x", (0,), (rng.uniform(-1, 1, rows),))], Model(name, link, y, weights, nuisance=NUISANCE), 1
    )
    centre = solver.null_beta.sum()
    far = link == FAMILIES[name].scale or link in ("probit", "cloglog")
    slopes = np.geomspace(0.01, 25, 8) if far else centre * np.linspace(-0.4, 0.4, 8)
    betas = np.stack([np.full(8, centre), slopes])
    found = solver.passes.losses(solver.rows, np.ones((1, 8, 1), bool), betas[None])[0]
    for lane, beta in enumerate(betas.T):
        losses = weights * solver.model.row_loss(solver.passes.predictors(solver.rows, beta))[0]
        assert found[lane] == pytest.approx(losses.sum(), abs=1e-12 * np.abs(losses).sum())


@pytest.mark.parametrize(("link", "eta", "curvature"), [("log", -1e-12, 0), ("identity", 1 - 1e-12, 1)])
def test_a_certain_success_keeps_its_curvature(link, eta, curvature):
    _, scores, curvatures = FAMILIES["binomial"].row_loss(link, np.ones(1), [np.array([eta])], NUISANCE)
    assert_allclose([scores[0][0], curvatures[0][0]], [-1, curvature], atol=1e-9)
