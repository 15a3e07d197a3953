import re
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import shapdist
from shapdist import InputError, TruncatedNormal

INPUTS = {"a": stats.uniform(), "b": stats.uniform(), "c": stats.uniform()}


def total(x):
    return x.sum(axis=1)


def refusal(model=total, inputs=INPUTS, **keywords):
    with pytest.raises(InputError) as caught:
        shapdist.shapley_effects(model, inputs, **{"n": 256} | keywords)
    return str(caught.value)


def shown_row(message):
    return [float(value) for value in re.search(r"a=(\S+), b=(\S+), c=([\d.e-]*\d)", message).groups()]


@pytest.mark.parametrize("fail", [lambda: 1 / 0, lambda: sys.exit("the mesh is bad")])
def test_a_model_that_raises_is_shown_the_row_that_did_it(fail):
    def model(x):
        bad = ((x[:, 0] > 0.9) & (x[:, 2] < 0.2)).any()
        x *= -1
        return fail() if bad else total(x)

    message = refusal(model)
    a, _, c = shown_row(message)
    assert (a > 0.9, 0 < c < 0.2) == (True, True)
    assert re.search("ZeroDivisionError.*division by zero|SystemExit.*the mesh is bad", message)


def test_a_model_that_fails_only_on_many_rows_blames_no_row():
    assert "but not on one alone" in refusal(lambda x: [float(x[:, 0].item())])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda bad, y: np.where(bad, np.nan, y),
        lambda bad, y: np.where(bad, -np.inf, y),
        lambda bad, y: np.where(bad, None, y).tolist(),
        np.ma.masked_where,
    ],
)
def test_an_output_that_is_not_finite_is_shown_its_row(spoil):
    assert shown_row(refusal(lambda x: spoil(x[:, 1] > 0.95, total(x))))[1] > 0.95


@pytest.mark.parametrize(
    ("model", "found"),
    [
        (lambda x: x[:, :1], r"shape \(\d+, 1\)"),
        (lambda x: x[0] + x[1], r"shape \(3,\)"),
        (lambda x: x.sum(), "one float64"),
        (lambda x: None, "one NoneType"),
        (lambda x: total(x) * 1j, "values of type complex128"),
        (lambda x: total(x).astype(str), "values of type <U"),
        (lambda x: (total(x), "converged"), "a tuple"),
    ],
)
def test_another_shape_or_type_is_refused(model, found):
    message = refusal(model)
    assert re.search(f"it returned {found}", message)
    assert len(shown_row(message)) == 3


@pytest.mark.parametrize(
    "convert", [list, pd.Series, lambda y: y > 1.5, lambda y: (100 * y).astype(np.uint16)]
)
def test_any_sequence_of_real_numbers_will_do(convert):
    result = shapdist.shapley_effects(lambda x: convert(total(x)), INPUTS, n=1024)
    assert result.importance["shapley"].tolist() == pytest.approx([1 / 3] * 3, abs=0.03)


@pytest.mark.parametrize(
    ("correlation", "cause"),
    [
        (np.eye(2), "need a 3 × 3 matrix"),
        (0.5, "need a 3 × 3 matrix"),
        ([[1, 0], [0, 1, 0], [0]], "rows must be of one length"),
        (np.diag([1, np.nan, 1]), "finite"),
        (np.diag([1, 4, 1]), 'it is 4 for "b"'),
        ([[1, 0, 0], [0, 1, 0], [0.5, 0, 1]], '"a" and "c" differ'),
        ([[1, 0, 0], [0, 1, 50], [0, 50, 1]], '"b" and "c" give a correlation that is not between'),
        ([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]], "not positive definite"),
        ([[1, 0, 1], [0, 1, 0], [1, 0, 1]], 'correlations of "a", "c" contradict'),
        (pd.DataFrame(np.eye(3), index=list("abd"), columns=list("abd")), 'no row and column for "c"'),
    ],
)
def test_what_is_not_a_correlation_matrix_is_refused_by_name(correlation, cause):
    message = refusal(correlation=correlation)
    assert message.startswith("correlation: ")
    assert cause in message


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"model": "f"}, "model: give a function"),
        ({"model": lambda x: np.full(len(x), 0.1)}, "no variance"),
        ({"model": lambda x: 1e200 * total(x)}, "too large"),
        ({"inputs": []}, "there are none"),
        ({"inputs": stats.norm()}, "give a list or dict"),
        ({"inputs": {"a": (0, 1)}}, '"a" must be a scipy.stats distribution'),
        ({"inputs": {"a": stats.lognorm}}, '"a" must be a scipy.stats distribution'),
        ({"inputs": {"a": stats.norm(0, -1)}}, '"a" has parameters that it does not allow'),
        ({"inputs": {"a": stats.norm([0, 1])}}, "one number"),
        (
            {"inputs": [stats.norm(), stats.poisson(2)], "correlation": [[1, 0.5], [0.5, 1]]},
            '"x2" is discrete',
        ),
        ({"inputs": stats.multivariate_normal([0, 0]), "correlation": np.eye(2)}, "has its own"),
        (
            {"inputs": stats.multivariate_normal(cov=np.ones((2, 2)), allow_singular=True)},
            "cov: the matrix is not",
        ),
        ({"max_order": 2, "correlation": 0.5 + np.eye(3) / 2}, "needs independent inputs"),
        ({"max_order": 2, "method": "permutation"}, "Keep one"),
        ({"method": "max_order"}, "needs `max_order`"),
        ({"method": "exhaustiv"}, "exhaustive"),
        ({"max_order": 0}, "max_order"),
        ({"n": 0}, "n: must be greater"),
        ({"n": 2**40}, "n: must be less"),
        ({"level": 95}, "level"),
        ({"seed": -1}, "seed"),
        ({"inputs": [stats.norm()] * 21, "method": "exhaustive"}, "up to 20 inputs"),
        ({"inputs": [stats.norm()] * 100, "max_order": 50}, "Lower max_order"),
        ({"inputs": [stats.norm()] * 20, "method": "exhaustive", "n": 2**24}, "Lower n"),
    ],
)
def test_a_wrong_argument_is_refused_with_its_cause(keywords, cause):
    assert cause in refusal(**keywords)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"lower": [0, 2], "upper": [1, 2]}, 'bound of "x2" is 2'),
        ({"lower": [0, 0, 0]}, "lower: give one number for each of the 2"),
        ({"upper": [1, np.nan]}, "upper: give one number"),
        ({"cov": np.diag([1, 0])}, 'variance of "x2" is 0'),
        ({"mean": [0, np.inf]}, "mean: give one finite number"),
        ({"names": ["a", "a"]}, "2 different names"),
    ],
)
def test_a_wrong_truncated_normal_is_refused_where_it_is_made(keywords, cause):
    with pytest.raises(InputError, match=cause):
        TruncatedNormal(**{"mean": [0, 0], "cov": np.eye(2)} | keywords)
