"""Links that limit the linear predictor: a fit that a few rows pin has no test, and its figures stay sane."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import shapdist
from tests.analysis.lakes import as_if_large

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MODELS = [("binomial", "log"), ("binomial", "identity"), ("poisson", "sqrt"), ("gamma", "inverse")]


def curved(family, slope):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 3)), columns=["strong", "weak", "idle"])
    eta = slope * (frame["strong"] + frame["weak"] / 3)
    responses = {
        "binomial": 1 * (rng.random(1000) < special.expit(eta - 0.5)),
        "poisson": rng.poisson(np.exp(eta - 1)),
        "gamma": rng.gamma(2, np.exp(eta)),
    }
    return frame.assign(y=responses[family])


def is_withheld(result):
    return "hold the fit in place" in " ".join(str(result).split())


@pytest.mark.parametrize(("family", "link"), MODELS)
def test_a_pinned_fit_has_no_test_and_a_small_correction(family, link):
    result = shapdist.analyze(curved(family, 1.4), response="y", family=family, link=link)
    table = result.importance
    assert is_withheld(result)
    assert {"above_noise", "lower"}.isdisjoint(table)
    assert (table["shapley"] - table["corrected"]).abs().max() < 0.005


@pytest.mark.parametrize(("family", "link"), MODELS)
def test_a_fit_far_from_the_limit_keeps_its_test(family, link):
    result = shapdist.analyze(curved(family, 0.25), response="y", family=family, link=link)
    assert result.importance["above_noise"]["strong"]


@pytest.mark.parametrize(("slope", "is_pinned"), [(0.25, False), (1.4, True)])
def test_partitions_are_judged_alike(slope, is_pinned, tmp_path):
    curved("gamma", slope).to_parquet(tmp_path / "rows.parquet", row_group_size=250)
    keys = {"response": "y", "family": "gamma", "link": "inverse", "route": "partitioned"}
    with as_if_large(sample_rows=500):
        assert is_withheld(shapdist.analyze(tmp_path / "rows.parquet", **keys)) == is_pinned
