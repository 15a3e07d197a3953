"""Designs with several large factors, which conjugate gradients fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shapdist
from tests.model.draws import Analysis, draw
from tests.model.fitting import fitted_model


def all_sparse(monkeypatch, levels=2):
    """Count small factors as large, so that a dense refit can check them."""
    monkeypatch.setattr("shapdist.data.terms.limits.LARGE_LEVELS", levels)
    monkeypatch.setattr("shapdist.kernel.design._SPARSE_COLUMNS", 0)


def book(seed, rows, levels, family="poisson", skew=1.0):
    rng = np.random.default_rng(seed)
    chances = np.arange(1.0, levels + 1) ** -skew
    a, b, c = rng.choice(levels, (3, rows), p=chances / chances.sum())
    x = rng.normal(size=rows)
    eta = 0.4 * (x + sum(rng.normal(size=levels)[codes] for codes in (a, b, c)))
    responses = {
        "poisson": rng.poisson(np.exp(eta - 0.5)),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-eta))),
        "gaussian": eta + rng.normal(size=rows),
    }
    factors = {name: pd.Categorical(codes) for name, codes in zip("abc", (a, b, c), strict=True)}
    return pd.DataFrame(factors | {"x": x, "y": responses[family]})


def analysis(frame, family, **keys):
    link = {"poisson": "log", "binomial": "logit", "gaussian": "identity"}[family]
    predictors = [name for name in frame if name != "y"]
    return Analysis(frame, {"response": "y", "family": family, "link": link, "predictors": predictors} | keys)


@pytest.mark.parametrize(
    ("family", "link", "design"),
    [
        ("gaussian", "identity", "aliased"),
        ("gaussian", "log", "plain"),
        ("binomial", "logit", "separation"),
        ("gamma", "log", "nested"),
        ("gamma", "inverse", "scales"),
        ("ordered_logit", "logit", "rare_levels"),
        ("multinomial_logit", "logit", "duplicated"),
    ],
)
def test_awkward_designs_have_the_deviances_and_ranks_of_refits(family, link, design, monkeypatch):
    all_sparse(monkeypatch, levels=1)
    assert draw(3, family, link, design, 150, 3).faults() == []


@pytest.mark.parametrize(
    "case",
    [
        pytest.param((554, "truncated_poisson", "log", "quasi_separation", 397, 4), id="a number separates"),
        pytest.param(
            (28, "truncated_negative_binomial", "log", "quasi_separation", 355, 4),
            id="curvature of rounding error",
        ),
        pytest.param((568, "inverse_gaussian", "log", "near_collinear", 325, 4), id="nearly aliased"),
    ],
)
def test_cases_that_a_wider_search_found(case, monkeypatch):
    all_sparse(monkeypatch, levels=1)
    assert draw(*case).faults(most=6) == []


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_rare_levels_that_separate_only_together_are_taken_at_their_limit(family, monkeypatch):
    all_sparse(monkeypatch)
    frame = book(0, 250, 50, family, skew=1.2)
    assert fitted_model(frame, response="y", family=family, predictors=list("abc")).status.name == "DIVERGED"
    assert analysis(frame.drop(columns="x"), family).faults() == []


@pytest.mark.parametrize("seed", range(4))
def test_ranks_count_relations_that_no_two_factors_show(seed, monkeypatch):
    """Age, period and cohort are related by a trend, in each of two groups that share no level."""
    all_sparse(monkeypatch)
    rng = np.random.default_rng(seed)
    rows = [30, 50, 90, 400][seed]
    group, age, period = 100 * rng.integers(2, size=rows), *rng.integers(9, size=(2, rows))
    codes = {"age": age + group, "period": period + group, "cohort": period - age + group}
    frame = pd.DataFrame(codes).astype("category").assign(trend=age**2.0, y=rng.normal(size=rows))
    players = {name: f"C({name})" for name in codes} | {"trend": "trend"}
    assert analysis(frame, "gaussian", predictors=players).faults() == []


@pytest.mark.parametrize(
    "keys",
    [{}, {"cluster": "site"}, {"measure": "heldout_kl", "holdout": {"folds": 2}}],
    ids=["rows", "clusters", "held out"],
)
def test_values_and_intervals_are_those_of_the_packed_hessian(keys, monkeypatch):
    frame = book(1, 6000, 60, skew=0).assign(site=lambda rows: np.arange(len(rows)) % 300)
    keys = {"response": "y", "family": "poisson", "predictors": list("abcx")} | keys
    packed = shapdist.analyze(frame, **keys).importance
    all_sparse(monkeypatch)
    found = shapdist.analyze(frame, **keys).importance.loc[packed.index]
    assert_allclose(found.shapley, packed.shapley, rtol=0, atol=1e-8)
    width = packed.upper - packed.lower
    for end in ("lower", "upper"):
        assert (abs(found[end] - packed[end]) < 0.03 * width).all()


def test_ranks_beyond_sixteen_bits_are_kept():
    rows = np.arange(80_000)
    a, b = rows // 2, (rows * 7 + rows // 2) % 300
    y = np.random.default_rng(0).normal(size=len(rows))
    frame = pd.DataFrame({"a": a, "b": b, "y": y})
    result = shapdist.analyze(
        frame, response="y", family="gaussian", predictors=["C(a)", "C(b)"], bootstrap=False
    )
    subsets = result.subsets.set_index("mask")
    assert subsets["rank"][1] == 40_000
    assert 40_000 < subsets["rank"][3] < 40_300
    within = np.square(y - frame.groupby("a").y.transform("mean")).sum()
    assert subsets.deviance[1] == pytest.approx(within, rel=1e-9)
