"""What is said of a credibility term holds for a population of levels, and whatever its given variance."""

import numpy as np
import pandas as pd
import pytest

import shapdist


def hospitals(seed, spread=0.4, count=150, size=12):
    """A linear response in which the hospitals explain ``spread`` squared of a variance of that plus 2."""
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(count), size)
    frame = pd.DataFrame({"hospital": codes, "x": rng.normal(size=len(codes))})
    frame["teaching"], frame["idle"] = rng.normal(size=count)[codes], rng.integers(100, size=len(codes))
    return frame.assign(y=frame.x + spread * rng.normal(size=count)[codes] + rng.normal(size=len(codes)))


def importance(frame, **players):
    keys = {"response": "y", "family": "gaussian", "bootstrap": {"replicates": 200}}
    return shapdist.analyze(frame, predictors={"x": "x"} | players, **keys).importance


def test_intervals_cover_and_neither_idle_levels_nor_a_column_of_the_levels_pass_for_real():
    players = {"hospital": "credibility(hospital)", "idle": "credibility(idle, 0.1)", "teaching": "teaching"}
    found = pd.concat(importance(hospitals(seed), **players) for seed in range(24))
    real, true = found.loc["hospital"], 0.16 / 2.16
    assert real.above_noise.all()
    assert ((real.lower < true) & (true < real.upper)).mean() > 0.85
    assert real.corrected.mean() == pytest.approx(true, abs=2.5 * real.corrected.sem())
    assert real.shapley.mean() > true + 2.5 * real.shapley.sem()
    for idle in (found.loc["idle"], found.loc["teaching"]):
        assert idle.above_noise.mean() < 0.15
        assert abs(idle.corrected.mean()) < 3 * idle.corrected.sem()


def test_a_wrong_variance_changes_the_raw_value_but_not_the_verdict():
    frame = hospitals(0)
    low, right, high = (
        importance(frame, hospital=f"credibility(hospital, variance={variance})").loc["hospital"]
        for variance in (0.001, 0.16, 10)
    )
    assert 10 * low.shapley < right.shapley < 0.8 * high.shapley
    for row in (low, high):
        assert row.last_corrected == pytest.approx(right.last_corrected, rel=0.05)
        assert np.log(row.noise_p) == pytest.approx(np.log(right.noise_p), rel=1e-3)


def test_a_variance_of_0_still_has_an_upper_bound():
    frame = hospitals(0, spread=0)
    frame["y"] -= (frame.y - frame.x).groupby(frame.hospital).transform("mean") * 0.05
    row = importance(frame, hospital="credibility(hospital)").loc["hospital"]
    assert row.shapley < 1e-5
    assert row.lower == 0 < 1e-3 < row.upper


def test_clusters_within_the_levels_are_noise():
    frame = hospitals(1, spread=1, count=600, size=4).assign(town=lambda rows: rows.hospital // 6)
    keys = {"response": "y", "family": "gaussian", "predictors": ["x", "credibility(town)"]}
    plain, clustered = (
        shapdist.analyze(frame, **keys | more).importance.loc["credibility(town)"]
        for more in ({}, {"cluster": "hospital"})
    )
    assert plain.noise_p < 1e-6 < 0.01 < clustered.noise_p
    assert clustered.lower == 0


@pytest.fixture(scope="module")
def twins():
    """Two terms with the same levels, which share one variance."""
    return hospitals(0).assign(trust=lambda rows: rows.hospital)


def test_either_of_two_twins_can_be_dropped_but_not_both(twins):
    players = {"hospital": "credibility(hospital)", "trust": "credibility(trust)"}
    keys = {"response": "y", "family": "gaussian", "groups": {"place": list(players)}, "inference": True}
    result = shapdist.analyze(twins, predictors={"x": "x"} | players, **keys)
    both = result.importance.loc[list(players)]
    assert both.above_noise.all()
    assert (both.last_p > 0.2).all()
    assert (both.last_lower == 0).all()
    assert result.to_dict()["model"]["anova"]["trust"]["p"] == pytest.approx(both.last_p["trust"], abs=1e-3)
    assert result.groups.last_p["place"] < 1e-3


def test_the_twin_of_a_control_is_noise(twins):
    keys = {"response": "y", "family": "gaussian", "controls": ["credibility(hospital)"]}
    result = shapdist.analyze(twins, predictors=["x", "credibility(trust)"], **keys)
    assert result.importance.noise_p["credibility(trust)"] > 0.2
