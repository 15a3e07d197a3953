"""Inference on the other terms, where large factors are absorbed."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shapdist

PLAYERS = ["x", "plan", "density", "postcode", "model"]


@pytest.fixture(scope="module")
def frame():
    rng, rows = np.random.default_rng(0), 2500
    postcode, model = rng.integers(120, size=rows), rng.integers(110, size=rows)
    x, exposure = rng.normal(size=rows) + rng.normal(size=120)[postcode], rng.uniform(0.5, 1, rows)
    mean = exposure * np.exp(0.2 * x + 0.3 * rng.normal(size=110)[model])
    factors = {"postcode": postcode, "model": model, "plan": rng.integers(3, size=rows)}
    numbers = {"x": x + 50, "density": np.sqrt(postcode), "exposure": exposure, "region": postcode // 2}
    y = rng.poisson(mean) * (postcode != 7)
    return pd.DataFrame(factors).astype("category").assign(**numbers, y=y)


def absorbed_and_whole(frame, monkeypatch, players=PLAYERS, **keys):
    keys = {"response": "y", "family": "poisson", "inference": True, "bootstrap": False} | keys
    # In the whole model it is the later of two aliased terms that loses its coefficient.
    whole = shapdist.analyze(frame, predictors=players[::-1], **keys)
    monkeypatch.setattr("shapdist.drivers.absorbing.MAX_COEFFICIENTS", 50)
    return shapdist.analyze(frame, predictors=players, **keys), whole


@pytest.mark.parametrize(
    ("keys", "tolerance"),
    [
        ({"exposure": "exposure"}, 1e-6),
        ({"family": "gaussian", "robust_se": "hc1"}, 1e-6),
        ({"cluster": "region", "robust_se": "hc1"}, 1e-6),
        # CR2 takes the absorbed levels' leverage as equal in all clusters.
        ({"cluster": "region"}, 0.02),
    ],
)
def test_the_other_terms_have_the_estimates_and_errors_of_the_whole_model(
    frame, keys, tolerance, monkeypatch
):
    absorbed, whole = (each.to_dict() for each in absorbed_and_whole(frame, monkeypatch, **keys))
    found, expected = absorbed["model"]["coefficients"], whole["model"]["coefficients"]
    assert list(found) == ["Intercept", "x", "plan[1]", "plan[2]", "density"]
    assert found["density"].get("estimate") is None
    for name in ("x", "plan[1]", "plan[2]"):
        assert found[name]["estimate"] == pytest.approx(expected[name]["estimate"], abs=1e-7)
        assert found[name]["se"] == pytest.approx(expected[name]["se"], rel=tolerance)
    assert absorbed["model"]["anova"]["plan"] == pytest.approx(
        whole["model"]["anova"]["plan"], rel=10 * tolerance
    )
    assert any("are absorbed" in warning for warning in absorbed["warnings"])


def test_one_absorbed_factor_leaves_each_rows_influence_as_it_is(frame, monkeypatch):
    keys = {"players": PLAYERS[:-1], "predictions": True, "robust_se": "hc3"}
    absorbed, whole = absorbed_and_whole(frame, monkeypatch, **keys)
    for column in ("fitted", "leverage", "cook"):
        assert_allclose(absorbed.predictions[column], whole.predictions[column], atol=1e-7)


def test_what_needs_every_level_is_refused_with_its_reason(frame, monkeypatch):
    monkeypatch.setattr("shapdist.drivers.absorbing.MAX_COEFFICIENTS", 50)
    keys = {"response": "y", "family": "poisson", "predictors": PLAYERS, "bootstrap": False}
    with pytest.raises(shapdist.InputError, match="Use robust_se: hc1"):
        shapdist.analyze(frame, inference=True, robust_se="hc3", **keys)
    with pytest.raises(shapdist.InputError, match="needs a column for every level"):
        shapdist.analyze(frame, scores=["relative_weights"], **keys)
