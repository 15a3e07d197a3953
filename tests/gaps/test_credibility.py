"""A gap with a credibility term, against penalised refits in NumPy."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapdist.threads import one_blas_thread
from tests.gaps.books import KINDS, book, figures, gap_of

UNITS = 40
_EFFECTS = np.random.default_rng(1).normal(0, 0.6, UNITS)
BOOK = book(800).assign(
    score=lambda frame: frame.score + _EFFECTS[frame.unit],
    cost=lambda frame: frame.cost * np.exp(_EFFECTS[frame.unit] / 2),
    claims=lambda frame: frame.claims + np.random.default_rng(2).poisson(np.exp(2 * _EFFECTS[frame.unit])),
    private=lambda frame: frame.unit % 3 == 0,
)
PREDICTORS = {"age": "age", "area": "credibility(unit)"}
# The response, the mean of a linear predictor, that mean's slope, and the variance of a mean.
FAMILIES = {
    "gaussian": ("score", lambda eta: eta, np.ones_like, np.ones_like),
    "poisson": ("claims", np.exp, np.exp, lambda mean: mean),
    "gamma": ("cost", np.exp, np.exp, np.square),
}


@one_blas_thread()
def _fit(family, x, ridge, weights):
    """The coefficients that minimise the penalised deviance, and Pearson's dispersion there."""
    response, mean_of, slope_of, variance_of = FAMILIES[family]
    y, beta = BOOK[response].to_numpy(), np.zeros(x.shape[1])
    beta[0] = y.mean() if family == "gaussian" else np.log(y.mean())
    for _ in range(40):
        mean, slope = mean_of(x @ beta), slope_of(x @ beta)
        information = x.T * (weights * slope**2 / variance_of(mean)) @ x
        score = x.T @ (weights * (y - mean) * slope / variance_of(mean)) - ridge * beta
        beta += (step := np.linalg.solve(information + np.diag(ridge), score))
        if np.abs(step).max() < 1e-12:
            break
    degrees = np.trace(np.linalg.solve(information + np.diag(ridge), information))
    return beta, np.sum((y - mean) ** 2 / variance_of(mean)) / (len(y) - degrees)


def _design(kind, group, has_age, has_levels):
    numbers = [np.ones(len(BOOK)), *[group + np.zeros(len(BOOK))] * (kind == "adjusted")]
    return np.column_stack([*numbers, *[BOOK.age - 40] * has_age, *[np.eye(UNITS)[BOOK.unit]] * has_levels])


def _curvature(family, kind, second, variance):
    """φ/σ², where φ is that of the full model under this very penalty."""
    x, dispersion = _design(kind, second, 1, 1), 1.0
    for _ in range(8 * (family != "poisson")):
        dispersion = _fit(family, x, np.pad([dispersion / variance] * UNITS, (x.shape[1] - UNITS, 0)), 1)[1]
    return dispersion / variance


def _refitted(family, kind, second, curvature, counts):
    """Both Shapley values and the unexplained part, where each level counts so many times."""
    response, mean_of = FAMILIES[family][:2]
    weights, values = counts[BOOK.unit], []

    def gap(amounts):
        return np.average(amounts, weights=weights * second) - np.average(amounts, weights=weights * ~second)

    for has_levels, has_age in product([0, 1], repeat=2):
        x, first, other = (_design(kind, group, has_age, has_levels) for group in (second, 0, 1))
        ridge = np.pad(curvature * counts, (x.shape[1], 0))[-x.shape[1] :] * has_levels
        beta = _fit(family, x, ridge, weights)[0]
        effect = np.average(mean_of(other @ beta) - mean_of(first @ beta), weights=weights)
        values.append(gap(BOOK[response]) - effect if kind == "adjusted" else gap(mean_of(x @ beta)))
    none, age, levels, both = values
    shapley = np.array([age - none + both - levels, levels - none + both - age]) / 2
    return np.array([*shapley, gap(BOOK[response]) - both])


def _analysed(family, kind, **keys):
    return gap_of(BOOK, kind, response=FAMILIES[family][0], family=family, predictors=PREDICTORS, **keys)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_values_are_those_of_penalised_refits(family, kind):
    result, second = _analysed(family, kind, bootstrap=False), (BOOK.sex == "M").to_numpy()
    curvature = _curvature(family, kind, second, result.record.variances["credibility(unit)"])
    expected = _refitted(family, kind, second, curvature, np.ones(UNITS))
    found = [*figures(result)[:2], result.record.gap.unexplained]
    assert_allclose(found, expected, rtol=0, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize(("family", "kind"), [("gaussian", "adjusted"), ("poisson", "predicted")])
def test_errors_are_how_far_each_level_moves_a_refit_with_its_penalty(family, kind):
    """The groups are kinds of unit, so that the rows alone would make the errors several times too small."""
    result, second = _analysed(family, kind, between="private"), BOOK.private.to_numpy()
    curvature = _curvature(family, kind, second, result.record.variances["credibility(unit)"])
    moved = [_refitted(family, kind, second, curvature, 1 + 1e-4 * own) for own in np.eye(UNITS)]
    spread = 1e4 * np.sqrt(UNITS) * np.std(moved, axis=0, ddof=1)
    assert result.importance.se["area"] == pytest.approx(spread[1], rel=0.02)
    # Student's quantile has between 15 and 39 degrees of freedom.
    reach = (result.gap.upper - result.gap.value)["unexplained"] / spread[2]
    assert 2.0 < reach < 2.2

    clustered = _analysed(family, kind, between="private", cluster="unit")
    assert (clustered.gap.upper - clustered.gap.value)["unexplained"] > 2 * spread[2]
