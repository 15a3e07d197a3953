import json
import threading
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import shapdist
from tests.sensitivity.problems import INDICES, PROBLEMS, sum_and_product

NORMALS = [stats.norm()] * 3


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_index_is_near_its_exact_value(name):
    problem = PROBLEMS[name]
    result = problem.solve()
    for index, exact, within in zip(INDICES, problem.indices, problem.within, strict=True):
        assert_allclose(result.importance[index], exact, atol=within, rtol=0, err_msg=index)
    assert result.importance["shapley"].sum() == pytest.approx(1)
    assert result.variance == pytest.approx(problem.variance, rel=0.03)
    assert result.to_dict()["warnings"] == []


@pytest.mark.parametrize("name", ["ishigami", "g-function", "linear", "copula", "truncated"])
def test_permutation_agrees_with_the_exact_values(name):
    problem = PROBLEMS[name]
    result = problem.solve(method="permutation")
    assert_allclose(result.importance[INDICES].T, problem.indices, atol=0.04)
    assert result.evaluations == (3 * problem.indices.shape[1] + 1) * 8192


def test_max_order_finds_an_interaction_of_three():
    # The dividends are 1 for {1}, 4 for {2, 3} and 9 for {1, 3, 4}.
    def model(x):
        return x[:, 0] + 2 * x[:, 1] * x[:, 2] + 3 * x[:, 0] * x[:, 2] * x[:, 3]

    result = shapdist.shapley_effects(model, [stats.uniform(-(3**0.5), 12**0.5)] * 5, max_order=3)
    exact = np.array([[4, 2, 5, 3, 0], [1, 0, 0, 0, 0], [10, 4, 13, 9, 0]]) / 14
    assert_allclose(result.importance[INDICES].T, exact, atol=0.03)


def test_max_order_warns_of_what_it_leaves_out():
    content = shapdist.shapley_effects(sum_and_product, NORMALS, max_order=1).to_dict()
    assert content["explained"] == pytest.approx(0.5, abs=0.03)
    assert content["importance"]["x1"]["shapley"] == pytest.approx(1, abs=0.03)
    assert "Raise max_order" in content["warnings"][0]


@pytest.mark.parametrize("keywords", [{}, {"method": "permutation"}, {"max_order": 2}])
class TestEveryMethod:
    def solve(self, model, keywords, **more):
        return shapdist.shapley_effects(model, NORMALS, n=256, **keywords, **more)

    def test_evaluations_are_those_that_the_model_saw(self, keywords):
        rows = []
        result = self.solve(lambda x: rows.append(len(x)) or sum_and_product(x), keywords)
        assert result.evaluations == sum(rows)

    @pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-100, 0), (-1e100, 0)])
    def test_shares_do_not_depend_on_the_outputs_units(self, keywords, scale, shift):
        moved = self.solve(lambda x: scale * sum_and_product(x) + shift, keywords)
        assert_allclose(moved.importance, self.solve(sum_and_product, keywords).importance, atol=1e-6)

    def test_shares_do_not_depend_on_the_size_of_shards(self, keywords):
        rows = []
        slow = self.solve(lambda x: rows.append(len(x)) or sum_and_product(x), keywords, evaluation_seconds=1)
        assert max(rows) <= 20
        assert_allclose(slow.importance, self.solve(sum_and_product, keywords).importance, atol=1e-12)

    def test_a_lone_input_has_it_all(self, keywords):
        result = shapdist.shapley_effects(lambda x: x[:, 0] ** 2, [stats.uniform()], **keywords)
        assert_allclose(result.importance[INDICES], 1, atol=0.01)


@settings(max_examples=15)
@given(st.integers(2, 5), st.integers(0, 2**32))
def test_a_linear_model_of_any_normal_has_its_closed_form(d, seed):
    rng = np.random.default_rng(seed)
    root, scale = rng.normal(size=(d, d + 1)), 10.0 ** rng.integers(-2, 3, d)
    cov, beta = root @ root.T * np.outer(scale, scale), rng.normal(size=d) / scale
    inputs = shapdist.TruncatedNormal(rng.normal(size=d), cov)
    result = shapdist.shapley_effects(lambda x: x @ beta, inputs, n=4096)
    variance = beta @ cov @ beta
    assert_allclose(result.importance["sobol_first"], (cov @ beta) ** 2 / np.diag(cov) / variance, atol=0.01)
    assert_allclose(
        result.importance["sobol_total"], beta**2 / np.diag(np.linalg.inv(cov)) / variance, atol=0.01
    )


def test_an_ignored_input_shares_what_it_knows_of_another():
    result = shapdist.shapley_effects(lambda x: x[:, 0], NORMALS[:2], correlation=[[1, 0.8], [0.8, 1]])
    assert_allclose(result.importance[INDICES].T, [[0.68, 0.32], [1, 0.64], [0.36, 0]], atol=0.005)


def test_a_discrete_input_may_stand_beside_correlated_ones():
    correlation = [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]
    inputs = [stats.norm(), stats.norm(), stats.bernoulli(0.5)]
    result = shapdist.shapley_effects(lambda x: x @ [1, 1, 2], inputs, correlation=correlation)
    assert_allclose(result.importance["shapley"], [0.375, 0.375, 0.25], atol=0.01)


def test_a_labelled_correlation_is_matched_by_name():
    inputs = dict.fromkeys("abc", stats.norm())
    frame = pd.DataFrame([[1, 0.7, 0], [0.7, 1, 0], [0, 0, 1]], index=list("abc"), columns=list("abc"))
    by_name, by_place = (
        shapdist.shapley_effects(sum_and_product, inputs, correlation=correlation, n=64).to_dict()
        for correlation in (frame.iloc[::-1, ::-1], frame.to_numpy())
    )
    assert by_name == by_place


def test_many_inputs_are_sampled_by_permutation_in_bounded_calls():
    weights, cells = np.arange(100.0), []
    result = shapdist.shapley_effects(
        lambda x: cells.append(x.size) or x @ weights, [stats.uniform()] * 100, n=2048
    )
    assert result.to_dict()["method"] == "permutation"
    assert max(cells) <= 2**21
    assert_allclose(result.importance["sobol_total"], weights**2 / (weights @ weights), atol=0.003)
    assert_allclose(result.importance["shapley"], weights**2 / (weights @ weights), atol=0.003)


def test_intervals_cover_at_their_level():
    problem = PROBLEMS["ishigami"]
    tables = [problem.solve(n=256, seed=seed, level=0.8).importance for seed in range(80)]
    covered = [
        (table["lower"] <= problem.indices[0]) & (problem.indices[0] <= table["upper"]) for table in tables
    ]
    assert 0.7 < np.mean(covered) < 0.9


def test_the_result_keeps_the_inputs_order_and_is_json():
    result = shapdist.shapley_effects(sum_and_product, dict.fromkeys("zam", stats.norm()), n=100)
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert list(result.importance.index) == content["players"] == ["z", "a", "m"]
    assert (content["kind"], content["method"], content["level"]) == ("sensitivity", "exhaustive", 0.95)
    assert (content["rows"], content["evaluations"]) == (128, 1024)


def test_a_heavy_tail_is_warned_of():
    result = shapdist.shapley_effects(lambda x: x.sum(axis=1), [stats.cauchy()] * 2)
    assert "has not settled" in result.to_dict()["warnings"][0]


def test_an_event_seen_in_one_scrambling_has_no_interval():
    calls = iter([1])
    result = shapdist.shapley_effects(lambda x: x[:, 0] * next(calls, 0), NORMALS, n=64)
    assert result.to_dict()["importance"]["x1"]["lower"] is None
    assert "has not settled" in result.to_dict()["warnings"][0]


def test_the_model_runs_on_the_calling_thread_and_may_reuse_its_arrays():
    threads, buffer = set(), np.empty(10_000)

    def model(x):
        threads.add(threading.get_ident())
        buffer[: len(x)] = sum_and_product(x)
        x[:] = 0
        return buffer[: len(x)]

    expected = shapdist.shapley_effects(sum_and_product, NORMALS, n=256, thread_safe=True)
    assert shapdist.shapley_effects(model, NORMALS, n=256).to_dict() == expected.to_dict()
    assert threads == {threading.get_ident()}


def test_a_client_gives_the_same_numbers_even_to_a_model_with_shared_state():
    from distributed import Client

    state = {}

    def model(x):
        state["x"] = x
        time.sleep(0.005)
        return state["x"][:, 0] + state["x"][:, 1] * state["x"][:, 2]

    inputs = PROBLEMS["truncated"].inputs
    with Client(n_workers=1, threads_per_worker=4, host="127.0.0.1", dashboard_address=None) as client:
        remote = shapdist.shapley_effects(model, inputs, n=256, client=client)
    assert remote.to_dict() == shapdist.shapley_effects(sum_and_product, inputs, n=256).to_dict()
