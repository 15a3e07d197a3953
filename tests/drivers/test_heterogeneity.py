"""Which players work differently from segment to segment."""

import numpy as np
import pytest
from statsmodels.stats.oneway import anova_generic

from shapdist.drivers.heterogeneity import welch_p
from tests.drivers.surveys import glm, infer, survey

FRAME = survey(900)


def test_welchs_test_is_that_of_statsmodels_and_passes_over_gaps():
    rng = np.random.default_rng(0)
    means, variances, counts = rng.normal(size=5), rng.uniform(1, 9, 5), rng.integers(6, 30, 5)
    values = np.column_stack([means, [np.nan, *means[1:]], [1] + [np.nan] * 4])
    with np.errstate(all="ignore"):
        found = welch_p(values, (variances / counts)[:, None], counts[:, None] - 1.0)
    expected = [anova_generic(means[start:], variances[start:], counts[start:]).pvalue for start in (0, 1)]
    assert found == pytest.approx([*expected, np.nan], nan_ok=True)


def test_segments_that_differ_only_in_their_averages_have_the_same_effects():
    shift = FRAME.region.map({"east": -2, "north": 0, "west": 2})
    comparison = infer(FRAME.assign(x=FRAME.x + shift, number=FRAME.number + 2 * shift), by="region")[
        "comparison"
    ]
    assert comparison["test"]["p"] < 1e-6
    assert comparison["coefficients"]["north"]["x"]["p"] < 1e-6
    assert min(test["p"] for test in comparison["players"].values()) > 0.05


def test_the_level_that_differs_is_named_with_each_segments_own_estimate():
    frame = FRAME.assign(number=FRAME.number - 2 * ((FRAME.region == "west") & (FRAME.f == "c")))
    tests = infer(frame, by="region")["comparison"]["players"]
    assert [player for player, test in tests.items() if test["p"] < 0.05] == ["f"]
    assert (tests["f"]["column"], tests["f"]["term"], tests["f"]["levels"]) == ("f[c]", "f", ["c", "a"])
    fit = glm(frame[frame.region == "west"])
    west = tests["f"]["segments"]["west"]
    assert west["estimate"] == pytest.approx(fit.params["f[T.c]"])
    assert [west["lower"], west["upper"]] == pytest.approx(list(fit.conf_int().loc["f[T.c]"]), abs=0.005)


def test_a_curve_or_a_member_of_an_interaction_has_no_direction():
    keys = {"predictors": ["bs(x, df=4)", "z", "f", "g"], "interactions": [["z", "g"]]}
    tests = infer(FRAME, by="region", **keys)["comparison"]["players"]
    assert [player for player, test in tests.items() if "term" in test] == ["f"]
    assert len(tests) == 4


def test_overdispersed_counts_get_the_errors_of_a_quasi_likelihood():
    ours, quasi = (
        infer(FRAME, family, by="region")["comparison"]["players"]["x"]["segments"]["east"]
        for family in ("poisson", "quasipoisson")
    )
    assert ours == pytest.approx(quasi, abs=1e-3)


def test_a_segment_of_a_few_rows_is_left_out():
    frame = FRAME.assign(region=["tiny"] * 8 + list(FRAME.region[8:]))
    assert set(infer(frame, by="region")["comparison"]["players"]["x"]["segments"]) == {
        "east",
        "north",
        "west",
    }
