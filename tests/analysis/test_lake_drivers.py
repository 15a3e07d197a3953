"""Coefficients, diagnostics, segments and predictions are the same on both routes."""

import io

import pandas as pd
import pytest

from shapdist.analysis import models
from shapdist.config.load import config_from_keys
from shapdist.drivers import diagnostics
from tests.analysis.lakes import as_if_large, both_routes, by_position, policies, write_lake

CLAIMS = {"response": "claims", "family": "poisson", "exposure": "exposure"}
FOLDS = {"measure": "heldout_kl", "holdout": {"folds": 2}}
TABLES = {
    "model errors": CLAIMS | {"scores": ["relative_weights"], "predictors": ["x", "kind", "flag"]},
    "robust errors": {
        "response": "score",
        "family": "gaussian",
        "robust_se": "hc3",
        "interactions": [["x", "area"]],
    },
    "clusters": {"response": "cost", "family": "gamma", "cluster": "hospital", "by": "kind == 'a'"},
    "segments": CLAIMS | {"family": "negative_binomial", "by": "year > 2020", "predictors": ["x", "area"]},
    "classes": {"response": "grade", "family": "ordered_logit", "sampling_weights": "weight"} | FOLDS,
}
PREDICTIONS = {
    "counts": CLAIMS | {"filter": "year != 2017"},
    "hurdle": {"response": "amount", "family": "hurdle_gamma", "exposure": "exposure"},
    "classes": {"response": "grade", "family": "multinomial_logit", "predictors": ["x", "kind"]},
    "folds": CLAIMS | FOLDS | {"frequency": "count"},
}
# These show a sample of the rows.
SAMPLED = {"points", "heat_map", "effects", "shapiro_wilk", "calibration", "rootogram"}


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return write_lake(policies(6000), tmp_path_factory.mktemp("lake"))


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in SAMPLED:
            yield from leaves(item, (*path, key))


@pytest.mark.parametrize("case", TABLES)
def test_the_tables_agree(lake, case, monkeypatch):
    # As with many rows, no residuals are permuted.
    monkeypatch.setattr(diagnostics, "_MOST_TESTED", 1000)
    keys = {"predictors": ["x", "area", "flag"], "inference": True, "bootstrap": False} | TABLES[case]
    found, expected = (dict(leaves(result.to_dict())) for result in both_routes(lake, **keys))
    assert any("coefficients" in path for path in expected)
    # The chance gain of an interaction comes from the buckets, which differ between the routes.
    for path in [path for path in expected if path[0] == "interactions" and path[-1] in ("p", "corrected")]:
        assert found.pop(path) == pytest.approx(expected.pop(path), rel=0.1)
    assert found == {
        path: pytest.approx(value, rel=1e-4, abs=1e-7) if isinstance(value, float) else value
        for path, value in expected.items()
    }


@pytest.mark.parametrize("case", PREDICTIONS)
def test_the_predictions_agree(lake, case):
    keys = {"data": str(lake), "predictors": ["x", "area"], "predictions": True} | PREDICTIONS[case]
    files = {}
    with as_if_large():
        prepared = models.prepare(config_from_keys(keys | {"route": "partitioned", "bootstrap": False}))
        names = prepared.predictions_in_parts.write(files.__setitem__)
    assert len(names) > 1
    assert names == sorted(files)
    found = pd.concat([pd.read_parquet(io.BytesIO(files[name])) for name in names], ignore_index=True)
    with by_position():
        expected = models.prepare(config_from_keys(keys | {"bootstrap": False})).predictions
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5, atol=1e-7)
