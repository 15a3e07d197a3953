import numpy as np
import pytest
from numpy.testing import assert_allclose

import shapdist
from shapdist.attribution.shapley import shapley_values
from shapdist.sensitivity.inputs import joint_distribution
from tests.sensitivity.problems import INDICES, PROBLEMS, sum_and_product


def by_quadrature(model, cov, lower, upper):
    """The indices of a model of three inputs, on a Gauss-Legendre grid over the box."""
    nodes, weights = np.polynomial.legendre.leggauss(60)
    axes = [low + (high - low) * (nodes + 1) / 2 for low, high in zip(lower, upper, strict=True)]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    log_density = -np.vecdot(grid @ np.linalg.inv(cov), grid) / 2
    mass = np.exp(log_density - log_density.max()) * np.einsum("i,j,k", *[weights] * 3) + 1e-300
    mass /= mass.sum()
    outputs = model(grid.reshape(-1, 3)).reshape(mass.shape)
    outputs = outputs - (mass * outputs).sum()
    free = [tuple(i for i in range(3) if not mask >> i & 1) for mask in range(8)]
    values = np.array([((mass * outputs).sum(axes) ** 2 / mass.sum(axes)).sum() for axes in free])
    return np.array([shapley_values(values), values[[1, 2, 4]], values[7] - values[[6, 5, 3]]]) / values[7]


def chain(rho):
    return rho ** abs(np.subtract.outer(range(3), range(3)))


def test_the_quadrature_gives_the_published_values():
    problem = PROBLEMS["truncated"]
    box = problem.inputs
    assert_allclose(by_quadrature(sum_and_product, box.cov, box.lower, box.upper), problem.indices, atol=1e-6)


@pytest.mark.parametrize(
    ("cov", "lower", "upper"),
    [
        pytest.param(chain(0.98), [4, 4, 4], [6, 6, 6], id="a tail under strong correlation"),
        pytest.param(chain(-0.9), [1, 1, 1], [2, 2, 2], id="a corner against the correlation"),
        pytest.param(chain(0.95), [2, -1, -1], [2.01, 5, 5], id="a thin slab"),
        pytest.param(chain(0.3), [40, -41, -1], [40.3, -40.5, 1], id="a box of probability under 1e-300"),
    ],
)
def test_an_improbable_box_agrees_with_quadrature(cov, lower, upper):
    def model(x):
        assert ((lower <= x) & (x <= upper)).all()
        return x @ [2, -1, 1]

    result = shapdist.shapley_effects(model, shapdist.TruncatedNormal([0, 0, 0], cov, lower, upper))
    exact = by_quadrature(model, cov, lower, upper)
    assert_allclose(result.importance["shapley"], exact[0], atol=0.03)
    assert_allclose(result.importance[INDICES].T, exact, atol=0.08)


def test_chains_reach_a_far_tail_in_ten_dimensions():
    # Given their common factor the inputs are independent, which leaves an integral in one dimension.
    from scipy import stats

    factor = np.linspace(0, 8, 2001)
    given = stats.truncnorm((3 - 0.9**0.5 * factor) / 0.1**0.5, np.inf, 0.9**0.5 * factor, 0.1**0.5)
    weights = stats.norm.pdf(factor) * stats.norm.sf(3, 0.9**0.5 * factor, 0.1**0.5) ** 10
    mean = np.average(given.mean(), weights=weights)
    joint = joint_distribution(shapdist.TruncatedNormal(np.zeros(10), 0.9 + 0.1 * np.eye(10), lower=3))
    rng = np.random.default_rng(0)
    points = joint.keeping(rng.random((2000, 20)), np.zeros((1, 1, 10), dtype=bool), rng)
    assert points.mean() == pytest.approx(mean, abs=0.02)


def test_units_and_infinite_bounds_carry_over():
    box, mean, scale = PROBLEMS["truncated"].inputs, np.array([1e6, 0, -3]), np.array([1e3, 1e-6, 1])
    lower, upper = np.array([-np.inf, 0, -2]), np.array([2, np.inf, 1])
    plain = shapdist.TruncatedNormal(box.mean, box.cov, lower, upper)
    scaled = shapdist.TruncatedNormal(
        mean, box.cov * np.outer(scale, scale), mean + scale * lower, mean + scale * upper
    )
    assert_allclose(
        shapdist.shapley_effects(lambda x: sum_and_product((x - mean) / scale), scaled, n=256).importance,
        shapdist.shapley_effects(sum_and_product, plain, n=256).importance,
        atol=1e-8,
    )


def test_a_diagonal_covariance_is_independence():
    inputs = shapdist.TruncatedNormal([0, 0], np.eye(2), [0, -np.inf], names=["half", "whole"])
    result = shapdist.shapley_effects(lambda x: x.sum(axis=1), inputs, max_order=1)
    half = 1 - 2 / np.pi
    assert result.importance.loc["half", "shapley"] == pytest.approx(half / (half + 1), abs=0.005)
