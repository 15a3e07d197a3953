"""An interaction of two large factors, whose cells take the diagonal block of the Hessian."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import xlogy

import shapdist

KEYS = {"response": "y", "predictors": ["a", "b"], "interactions": [["a", "b"]]}


def crossed(levels, rows):
    rng = np.random.default_rng(0)
    a, b = rng.integers(levels, size=(2, rows))
    eta = 0.4 * (rng.normal(size=levels)[a] + rng.normal(size=(levels, levels))[a, b])
    factors = {"a": pd.Categorical(a), "b": pd.Categorical(b)}
    return pd.DataFrame(factors | {"x": rng.normal(size=rows), "y": rng.poisson(np.exp(eta))})


def test_fifty_by_fifty_cells_are_each_fitted_at_their_own_mean():
    frame = crossed(50, 15_000)
    result = shapdist.analyze(frame, family="poisson", **KEYS)
    subsets = result.subsets.set_index("mask")
    for mask, players in {1: ["a"], 2: ["b"], 3: ["a", "b"]}.items():
        cells = frame.groupby(players, observed=True).y
        means = cells.transform("mean")
        deviance = 2 * (xlogy(frame.y, frame.y) - xlogy(frame.y, means)).sum()
        assert subsets.deviance[mask] == pytest.approx(deviance, abs=1e-8 * subsets.deviance[0])
        assert subsets["rank"][mask] == cells.ngroups
    assert not any("aliased" in warning for warning in result.warnings)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("third", ["x", "twin"])
def test_the_cells_give_the_same_fits_and_statuses_before_their_members_as_after(family, third, monkeypatch):
    frame = crossed(6, 2_000).assign(twin=lambda rows: rows.a)
    keys = KEYS | {"family": family, "predictors": ["a", "b", third], "bootstrap": False}
    after = shapdist.analyze(frame, **keys)
    monkeypatch.setattr("shapdist.data.terms.limits.LARGE_LEVELS", 10)
    before = shapdist.analyze(frame, **keys)
    expected, found = (each.subsets.set_index("mask").sort_index() for each in (after, before))
    assert_allclose(found.deviance, expected.deviance, rtol=0, atol=1e-8 * expected.deviance[0])
    assert found[["rank", "status"]].to_dict() == expected[["rank", "status"]].to_dict()
    assert before.warnings == after.warnings
    assert ("aliased" in set(found.status)) == (third == "twin")


@pytest.mark.parametrize("most_columns", [0, 10_000], ids=["sparse", "packed"])
def test_a_cell_that_the_training_rows_lack_keeps_its_members_effects(most_columns, monkeypatch):
    monkeypatch.setattr("shapdist.kernel.design._SPARSE_COLUMNS", most_columns)
    a, b = np.divmod(np.arange(600) % 150, 10)
    frame = pd.DataFrame({"a": [f"{level}:00" for level in a], "b": pd.Categorical(b), "y": a + np.sqrt(b)})
    frame["test"] = (a + b) % 13 == 0
    keys = {"family": "gaussian", "measure": "heldout_kl", "holdout": {"column": "test"}, "bootstrap": False}
    assert shapdist.analyze(frame, **KEYS, **keys).total == pytest.approx(1)
