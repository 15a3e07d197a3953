import numpy as np
import pandas as pd
import pytest

import shapdist
from shapdist.analysis import models
from shapdist.analysis import verify as verifying
from shapdist.analysis.verify import verify
from shapdist.config.load import config_from_keys
from shapdist.families.catalog import NAMES, family_of
from tests.analysis.lakes import as_if_large
from tests.model.draws import draw
from tests.model.portfolio import portfolio

FRAME = portfolio()
KEYS = {
    "response": "claims",
    "family": "poisson",
    "predictors": ["x", "bs(z, df=4)", "f"],
    "exposure": "years",
}


@pytest.fixture
def stored(tmp_path):
    def run(frame=FRAME, keys=KEYS):
        frame.to_parquet(path := tmp_path / "data.parquet")
        keys = keys | {"data": path, "bootstrap": False}
        return config_from_keys(keys), shapdist.analyze(**keys)

    return run


def assert_agrees(verification, count):
    assert (verification.checked, verification.unchecked) == (count, {})
    assert verification.largest < 1e-8
    assert "They agree" in str(verification)


@pytest.mark.parametrize("keys", [{}, {"family": "gamma"}, {"family": "gaussian", "measure": "heldout_kl"}])
def test_factors_of_many_levels_are_verified_on_sparse_matrices(stored, keys):
    rng, rows = np.random.default_rng(0), 6000
    a, b = rng.integers(120, size=(2, rows))
    y = rng.poisson(np.exp(np.sin(a) + np.cos(b))) * (a != 5) + (keys.get("family") == "gamma")
    frame = pd.DataFrame({"a": a, "b": b, "x": rng.normal(size=rows), "y": y})
    keys = {"response": "y", "family": "poisson", "predictors": ["C(a)", "C(b)", "x"]} | keys
    assert_agrees(verify(*stored(frame, keys), 4), 4)


@pytest.mark.parametrize("family", NAMES)
def test_every_family_is_verified(stored, family):
    analysis = draw(2, family, family_of(family).default_link, "aliased", 400, 3)
    assert_agrees(verify(*stored(analysis.frame, analysis.keys), 4), 4)


@pytest.mark.parametrize(
    "keys",
    [
        {"by": "g", "family": "hurdle_negative_binomial", "zero_predictors": ["x", "w"]},
        {"family": "hurdle_poisson", "saturated": "observed"},
        {"method": "sampled", "interactions": [["x", "f"]], "controls": ["w"]},
        {"measure": "heldout_kl", "cluster": "site", "by": "g"},
        {"measure": "heldout_kl", "holdout": {"column": "g"}},
        {"measure": "heldout_kl", "holdout": {"column": "g", "rebase": True}, "family": "hurdle_poisson"},
        {
            "measure": "heldout_kl",
            "holdout": {"folds": 2, "rebase": True},
            "predictors": ["x", "z", "credibility(site)"],
        },
        {"outliers": 0.05, "by": "n", "scores": ["shapley"], "predictors": ["x", "z"]},
        {"response": "size", "family": "gamma", "link": "inverse"},
        {"predictors": ["gappy", "f"], "missing": "multiple_imputation", "family": "negative_binomial"},
    ],
)
def test_every_kind_of_run_is_verified(stored, keys):
    frame = FRAME.assign(gappy=FRAME.x.mask(FRAME.index % 9 == 0))
    assert_agrees(verify(*stored(frame, KEYS | keys), 8), 8)


def test_a_run_in_partitions_is_verified_at_its_own_estimates(stored):
    keys = {"family": "negative_binomial", "predictors": ["x", "credibility(site)"], "route": "partitioned"}
    with as_if_large(sample_rows=200):
        config, result = stored(FRAME, KEYS | keys)
    assert_agrees(verify(config, result, 4), 4)


def test_masks_past_63_players(stored):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 67))).add_prefix("x")
    keys = {"response": "x0", "family": "gaussian", "tolerance": 0.1}
    assert_agrees(verify(*stored(frame, keys), 5), 5)


@pytest.mark.parametrize("error", [1e-6, -1e-6])
def test_a_wrong_fit_fails_and_is_named(stored, error):
    config, result = stored()
    result.subsets.loc[result.subsets["mask"] == 5, "deviance"] += error * result.record.null_deviance
    verification = verify(config, result, 8, models.prepare(config).fingerprints().run)
    assert not verification.passed
    assert verification.largest == pytest.approx(1e-6, rel=0.01)
    assert 'the model with "x", "f"' in str(verification)


def test_a_wrong_null_deviance_fails(stored):
    config, result = stored()
    result.record = result.record.replace(null_deviance=result.record.null_deviance * 1.00001)
    assert "the null model" in str(verify(config, result))


@pytest.mark.parametrize("changed", [FRAME.iloc[1:], FRAME.assign(x=FRAME.x.mask(FRAME.index == 3, 9.0))])
def test_changed_data_are_told_from_a_wrong_fit(stored, changed):
    config, result = stored()
    fingerprint = models.prepare(config).fingerprints().run
    changed.to_parquet(config.data.path)
    with pytest.raises(shapdist.InputError, match="data have changed"):
        verify(config, result, 1, fingerprint)


def test_what_statsmodels_cannot_fit_is_counted_apart(stored, monkeypatch):
    run = stored()
    monkeypatch.setattr(verifying, "_MOST_CELLS", 2 * len(FRAME))
    assert "Not verified: 6 fits, as the dense matrix is too large" in str(verify(*run))
    monkeypatch.setattr(verifying, "_MOST_CELLS", 1)
    assert not verify(*run).passed
