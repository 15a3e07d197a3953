"""Data on which a shortcut or a convention would give a wrong answer."""

import numpy as np
import pandas as pd
import pytest

import shapdist
from shapdist.games.resampling import has_room_in_full
from shapdist.games.subsets import choose_method
from tests.games.portfolio import analyse, portfolio


@pytest.mark.parametrize("ratio", [1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 3e-6])
def test_a_start_an_end_and_their_short_difference_are_right_in_every_linear_subset(ratio):
    start, length, error = np.random.default_rng(0).normal(size=(3, 500))
    frame = pd.DataFrame({"start": start, "end": start + ratio * length, "y": start + length + error})
    frame["length"] = frame["end"] - frame["start"]
    result = shapdist.analyze(frame, response="y", family="gaussian", bootstrap=False)
    columns = np.column_stack([np.ones(500), start, frame["length"] / ratio])
    expected = np.linalg.lstsq(columns, frame["y"])[1][0]
    pairs = result.subsets[np.bitwise_count(result.subsets["mask"]) >= 2]
    assert pairs["rank"].tolist() == [3] * 4
    assert pairs["deviance"].to_numpy() == pytest.approx(expected, abs=1e-8 * result.record.null_deviance)


def test_the_observed_saturated_model_is_refused_where_it_fits_worse_than_the_null_model():
    frame = portfolio(0).assign(claims=lambda frame: 1 + (frame["claims"] > 4))
    with pytest.raises(shapdist.InputError, match="Use saturated: likelihood"):
        analyse(frame, "truncated_poisson", saturated="observed")


@pytest.mark.parametrize("only", [0, 1])
def test_a_segment_of_one_response_is_left_out_with_a_warning_under_an_offset_too(only):
    frame = portfolio(1)
    frame["side"] = np.where((frame["renewed"] == only) & (frame.index < 30), "few", "most")
    result = analyse(frame, "binomial", predictors=["strong", "weak"], by="side", offset="0.1 * noise")
    assert list(result.segments) == ["most"]
    assert any('"few" has no analysis' in warning for warning in result.warnings)


def test_a_hurdle_whose_amounts_are_fitted_exactly_keeps_its_zero_part():
    frame = portfolio(2, 300).assign(cost=lambda frame: frame["cost"] * (frame.index < 4))
    result = analyse(frame, "hurdle_gamma", response="cost", predictors=["strong", "weak", "noise"])
    parts = [part.record.null_deviance for part in result.parts.values()]
    assert result.record.null_deviance == pytest.approx(sum(parts))
    assert any("added unscaled" in warning for warning in result.warnings)


def test_a_model_too_wide_to_hold_is_refused():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers([100, 100, 100, 13], size=(4_000, 4)), columns=list("abcy"))
    with pytest.raises(shapdist.InputError, match="too many to fit"):
        shapdist.analyze(frame.astype("category"), response="y", family="multinomial_logit")


def test_what_is_stored_decides_between_all_subsets_and_a_sample():
    assert choose_method("auto", 26, [1e-8]) == "exact"
    assert choose_method("auto", 26, [1e-8] * 10) == "sampled"
    assert has_room_in_full("exact", 13, 2000)
    assert not has_room_in_full("exact", 13, 12_000)


def test_the_null_model_is_fitted_fully_from_a_far_start():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"noise": rng.normal(size=500), "rate": rng.uniform(0, 120, 500), "y": 1 + rng.poisson(1, 500)}
    )
    keys = {"response": "y", "family": "truncated_poisson", "offset": "rate - 100", "bootstrap": False}
    noise = shapdist.analyze(frame, predictors=["noise"], **keys)
    assert noise.subsets["deviance"].max() == pytest.approx(noise.record.null_deviance, rel=1e-8)
    assert noise.total < 0.05
