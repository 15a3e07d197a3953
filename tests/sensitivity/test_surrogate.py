import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import shapdist
from shapdist.sensitivity.expansion import all_powers, basis
from tests.sensitivity.problems import INDICES, PROBLEMS, ishigami, sum_and_product

NAMES = ["x1", "x2", "x3"]
EXACT = PROBLEMS["ishigami"].indices
BOUNDS = dict.fromkeys(NAMES, (-np.pi, np.pi))


def runs(model=ishigami, rows=256, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-np.pi, np.pi, (rows, 3))
    return pd.DataFrame(points, columns=NAMES).assign(y=model(points) + noise * rng.normal(size=rows))


def warnings_of(frame, **keywords):
    return " ".join(shapdist.surrogate(frame, "y", **keywords).to_dict()["warnings"])


@given(st.integers(1, 3), st.lists(st.integers(1, 4), min_size=1, max_size=4))
def test_the_basis_is_orthonormal_on_the_unit_cube(d, degrees):
    nodes, weights = np.polynomial.legendre.leggauss(5)
    grid = np.indices([5] * d).reshape(d, -1).T
    terms = basis(all_powers(d, degrees), (nodes[grid] + 1) / 2)
    assert_allclose(terms.T * (weights[grid] / 2).prod(axis=1) @ terms, np.eye(terms.shape[1]), atol=1e-12)


@pytest.mark.parametrize(
    ("rows", "bounds", "target"),
    [(256, None, 0.007), (256, BOUNDS, 0.0005), (512, None, 0.003), (512, BOUNDS, 0.0005)],
)
def test_ishigami_meets_its_target_error(rows, bounds, target):
    fits = [shapdist.surrogate(runs(rows=rows, seed=seed), "y", bounds=bounds) for seed in range(10)]
    errors = [fit.importance["shapley"] - EXACT[0] for fit in fits]
    assert np.sqrt(np.mean(np.square(errors))) <= target
    assert [fit.to_dict()["warnings"] for fit in fits] == [[]] * 10


def test_the_fit_gives_indices_interactions_and_predictions():
    fit = shapdist.surrogate(runs(), "y", bounds=BOUNDS)
    assert_allclose(fit.importance[INDICES].T, EXACT, atol=0.002)
    assert fit.interactions["share"].to_dict() == pytest.approx(
        {"x2": 0.4424, "x1": 0.3139, "x1:x3": 0.2437}, abs=0.002
    )
    assert list(fit.interactions.index) == ["x2", "x1", "x1:x3"]
    assert fit.variance == pytest.approx(13.8446, rel=0.005)
    assert fit.r2 > 0.999
    fresh = runs(seed=1)
    assert_allclose(fit.predict(fresh[fresh.columns[::-1]]), fresh["y"], atol=0.5)
    json.dumps(fit.to_dict(), allow_nan=False)


def test_inputs_map_by_their_distributions_and_choose_the_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=500), "note": "ok", "b": rng.lognormal(size=500)})
    frame["y"] = frame["a"] + 2 * np.log(frame["b"])
    fit = shapdist.surrogate(frame, "y", inputs={"b": stats.lognorm(1), "a": stats.norm()})
    assert list(fit.importance.index) == ["b", "a"]
    assert_allclose(fit.importance["shapley"], [0.8, 0.2], atol=0.01)
    assert fit.to_dict()["warnings"] == []


def test_the_surrogate_serves_as_the_model_under_dependent_inputs():
    problem = PROBLEMS["truncated"]
    fit = shapdist.surrogate(runs(sum_and_product), "y", bounds=BOUNDS)
    by_surrogate = shapdist.shapley_effects(fit.predict, problem.inputs, n=1024)
    assert_allclose(by_surrogate.importance, problem.solve(n=1024).importance, atol=1e-3)


def test_a_prediction_past_the_data_is_held_at_the_edge_with_a_warning():
    fit = shapdist.surrogate(runs(sum_and_product), "y", bounds=BOUNDS)
    with pytest.warns(UserWarning, match='"x1" goes beyond'):
        assert fit.predict([[100, 0, 0]]) == pytest.approx(np.pi, abs=1e-3)


def test_intervals_cover_under_noise():
    share = 1 / (1 + np.pi**2 / 3)
    exact = [share, (1 - share) / 2, (1 - share) / 2]
    tables = [
        shapdist.surrogate(
            runs(sum_and_product, seed=seed, noise=1), "y", degrees=[2, 1], bounds=BOUNDS, level=0.8
        ).importance
        for seed in range(60)
    ]
    assert 0.68 < np.mean([(table["lower"] <= exact) & (exact <= table["upper"]) for table in tables]) < 0.92


def test_intervals_hold_the_doubt_about_a_guessed_range():
    tables = [shapdist.surrogate(runs(seed=seed), "y", level=0.8).importance for seed in range(40)]
    assert (
        0.68
        < np.mean([(table["lower"] <= EXACT[0]) & (EXACT[0] <= table["upper"]) for table in tables])
        < 0.92
    )


def test_r2_is_not_flattered_by_more_terms_than_runs():
    fit = shapdist.surrogate(runs(lambda x: 0 * x[:, 0], rows=40, noise=1), "y", degrees=[5, 3])
    assert fit.r2 < 0.1
    assert "cross-validated R² is only" in fit.to_dict()["warnings"][0]


@pytest.mark.parametrize("link", [lambda x1, x2: (x1 + x2) / 2, lambda x1, x2: abs(x1) + x2 / 10])
def test_dependent_inputs_are_warned_of(link):
    frame = runs()
    assert '"x1" and "x2" are dependent' in warnings_of(
        frame.assign(x2=link(frame["x1"], frame["x2"])), degrees=[3]
    )


def test_an_input_that_is_not_uniform_is_warned_of():
    frame = runs()
    assert '"x3" is not distributed' in warnings_of(frame.assign(x3=np.exp(frame["x3"])), degrees=[3])


def test_a_file_with_gaps_a_constant_and_a_label_gives_the_clean_result(tmp_path):
    frame = runs()
    messy = pd.concat([frame, frame.head(2).assign(x2=np.nan)]).assign(fixed=3.0, label="a")
    messy.to_csv(tmp_path / "runs.csv", index=False, sep=";")
    fit = shapdist.surrogate(tmp_path / "runs.csv", "y", exclude=["label"])
    assert_allclose(fit.importance.loc[NAMES], shapdist.surrogate(frame, "y").importance, atol=1e-9)
    assert fit.importance.loc["fixed", "shapley"] == 0
    assert fit.to_dict()["rows_dropped"] == 2


@pytest.mark.parametrize(
    ("frame", "keywords", "cause"),
    [
        (runs(), {"bounds": {"x4": (0, 1)}}, '"x4" is not an input'),
        (runs(), {"bounds": {"x1": (0, 4)}}, '"x1" runs from -3'),
        (runs(), {"bounds": {"x1": (4, -4)}}, "the lower first"),
        (runs(), {"inputs": [stats.uniform()] * 3}, "Give the runs' range as bounds"),
        (runs(), {"inputs": [stats.norm()] * 2}, "2 distributions, but the data have 3"),
        (runs(), {"degrees": []}, "degrees"),
        (runs(), {"degrees": [30, 30, 30]}, "Lower the degrees"),
        (runs(rows=5), {}, "at least 10"),
        (runs().assign(kind=["steel", "wood"] * 128), {}, '"kind" is not a column of numbers'),
        (runs().assign(y=1.0), {}, '"y"'),
    ],
)
def test_wrong_input_is_refused_with_its_cause(frame, keywords, cause):
    with pytest.raises(shapdist.InputError, match=cause):
        shapdist.surrogate(frame, "y", **keywords)
