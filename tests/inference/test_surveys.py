"""Replicates under a survey's design have the design's variance, and verdicts follow it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import shapdist
from benchmarks.designs import survey, with_replicates
from shapdist.inference import replicate_weights
from shapdist.inference.buckets import MOST_BUCKETS
from shapdist.inference.survey import design_buckets
from tests.data.samples import sample
from tests.soundness import assert_sound

STRATA = {"sampling_strata": "stratum", "cluster": "unit"}
KEYS = {"response": "y", "family": "gaussian", "sampling_weights": "w", "predictors": ["strong", "area"]}


def analysed(frame, **keys):
    return shapdist.analyze(frame, **KEYS | keys).to_dict()


def errors(content):
    return [row["se"] for row in content["importance"].values()]


def variance_of_total(frame, values):
    """The textbook's, over all units of the frame."""
    by_stratum = values.groupby([frame["stratum"], frame["unit"]]).sum().groupby("stratum")
    return (by_stratum.var() * by_stratum.size()).sum()


def test_stratified_replicates_have_the_variance_of_a_domains_total():
    frame = survey(np.random.default_rng(0), "gaussian", strata=9, units=4, size=20, uneven=0.5, domain=0.6)
    frame = frame[(frame["unit"] <= 1 + frame["stratum"] % 3)].reset_index(drop=True)
    domain = sample(frame, **KEYS | STRATA, filter="in_domain")
    buckets = design_buckets(domain, 20_000, 0)
    totals = buckets.units.totals(domain.response + 3, buckets.count)
    expected = variance_of_total(frame, (frame["y"] + 3) * frame["in_domain"])
    assert np.square(buckets.contrasts(totals)).sum() == pytest.approx(expected)
    assert buckets.resampled(totals).var() == pytest.approx(expected, rel=0.04)
    # What a refit multiplies the weights by has the same effect, and is never negative.
    assert_allclose(buckets.extra_draws @ totals, buckets.resampled(totals), atol=1e-3)
    assert buckets.extra_draws.min() == pytest.approx(-1)


@pytest.mark.parametrize(("strata", "most"), [(3000, 4), (6, 3000), (300, 60)])
def test_units_that_share_buckets_keep_that_variance_however_the_strata_differ(strata, most):
    rng = np.random.default_rng(strata)
    stratum = np.repeat(np.arange(strata), rng.integers(2, most + 1, strata))
    frame = pd.DataFrame(rng.normal(size=(len(stratum), 3)), columns=["y", "strong", "area"])
    frame = frame.assign(stratum=stratum, unit=frame.index, w=1.0, y=frame["y"] + 50 * np.sin(stratum))
    whole, found = sample(frame, **KEYS, sampling_strata="stratum"), []
    for seed in range(4):
        buckets = design_buckets(whole, 500, seed)
        totals = buckets.units.totals(whole.response, buckets.count)
        of_sparse = buckets.contrasts(sparse.csr_array(totals[None])).toarray()
        found.append(
            [buckets.resampled(totals).var(), *map(np.sum, [buckets.contrasts(totals) ** 2, of_sparse**2])]
        )
    assert buckets.count < 1.1 * MOST_BUCKETS
    assert_allclose(np.mean(found, axis=0), variance_of_total(frame, frame["y"]), rtol=0.1)


def refitted_errors(frame, scale):
    """The standard errors of two players' Shapley values, from least squares under each replicate."""

    def shapley(weights):
        def left(*names):
            design = np.sqrt(weights)[:, None] * frame.assign(one=1.0)[["one", *names]].to_numpy()
            return np.linalg.lstsq(design, np.sqrt(weights) * frame["y"].to_numpy())[1][0]

        none, first, second, both = left(), left("strong"), left("area"), left("strong", "area")
        return np.array([none - first + second - both, none - second + first - both]) / 2 / none

    replicates = np.array([shapley(weights) for weights in frame.filter(like="rep").to_numpy().T])
    return np.sqrt(scale * np.square(replicates - shapley(frame["w"].to_numpy())).sum(axis=0))


@pytest.mark.parametrize(
    ("method", "calibrated", "scale"),
    [
        ("brr", False, 1 / 64),
        ("fay", True, 1 / 64 / 0.49),
        ("jackknife", False, 99 / 100),
        ("stratified jackknife", True, 1 / 2),
        ("sdr", True, 4 / 64),
        ("bootstrap", True, 1 / 199),
    ],
)
def test_replicate_weights_give_the_errors_of_refits_and_show_their_units(method, calibrated, scale):
    rng = np.random.default_rng(1)
    frame, keys = with_replicates(rng, survey(rng, "gaussian", strata=50, size=8), method, calibrated)
    ratios = errors(analysed(frame, **keys)) / refitted_errors(frame, scale)
    assert (ratios > 0.93).all()
    assert (ratios < 1.2).all()
    units = (2 * frame["stratum"] + frame["unit"]) % (63 if method == "sdr" else 100)
    assert (sample(frame, **KEYS, **keys).cluster == units).all()


def test_the_shortcut_for_calibrated_weights_agrees_with_the_sums_row_by_row(monkeypatch):
    rng = np.random.default_rng(2)
    frame, keys = with_replicates(rng, survey(rng, "binomial", size=300), "fay", calibrated=True)
    frame = frame.assign(proxy=frame["strong"] + frame["weak"] + frame["idle"], rare=frame.index % 300 == 0)
    keys |= {
        "family": "binomial",
        "predictors": ["strong", "proxy", "weak", "area", "rare"],
        "bootstrap": 100,
    }
    quick = errors(analysed(frame, **keys))
    monkeypatch.setattr(replicate_weights, "_LEAST_ROWS", np.inf)
    assert errors(analysed(frame, **keys)) == pytest.approx(quick, rel=0.005)
    assert errors(analysed(frame, **keys)) != quick


def test_strata_take_their_own_differences_out_of_the_errors():
    frame = survey(np.random.default_rng(3), "gaussian", strata=30, size=20)
    frame = frame.assign(strong=frame["strong"] * np.where(frame["stratum"] < 6, 3, 0.3))
    frame["y"] += frame["strong"]
    plain = errors(analysed(frame, cluster="2 * stratum + unit"))
    assert errors(analysed(frame, **STRATA))[0] < 0.6 * plain[0]


def test_refits_within_strata_agree_with_the_first_order():
    frame = survey(np.random.default_rng(6), "gaussian", strata=40, size=10)
    quick, real = (
        analysed(frame, **STRATA, bootstrap={"replicates": 100, "refit": on}) for on in (False, True)
    )
    assert errors(real) == pytest.approx(errors(quick), rel=0.1)


def test_an_idle_trait_of_areas_stays_noise_beside_a_coefficient_for_each_stratum():
    found = []
    for seed in range(20):
        frame = survey(np.random.default_rng(seed), "gaussian", strata=80, size=25)
        keys = {"controls": "C(stratum)", "predictors": ["strong", "idle_area"], "bootstrap": 50}
        found.append(analysed(frame, **STRATA | keys))
    # Of noise, the p-values are uniform. The strata's own variance would put nearly all of them near 0.
    assert (
        stats.kstest([each["importance"]["idle_area"]["noise_p"] for each in found], "uniform").pvalue > 0.01
    )
    assert "plain clusters" in found[0]["bootstrap"]["note"]


def test_too_few_degrees_of_freedom_withhold_the_intervals_and_codes_alone_point_to_strata():
    frame = survey(np.random.default_rng(4), "gaussian", size=10)
    assert "6 degrees of freedom" in analysed(frame, **STRATA, filter="stratum < 6")["bootstrap"]["withheld"]
    half = analysed(frame, **STRATA, filter="unit == 0")["bootstrap"]
    assert "withheld" not in half
    assert "30 units within 15 strata, with 15 degrees of freedom" in half["note"]
    assert "sampling_strata" in analysed(frame, cluster="unit")["bootstrap"]["withheld"]


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("cox", {"event": "died"}),
        ("poisson", {"family": "hurdle_poisson", "by": "weak > 0", "inference": True}),
        ("multinomial_logit", {"inference": True}),
        ("gaussian", {"measure": "heldout_kl"}),
    ],
)
def test_half_samples_and_the_strata_behind_them_agree_in_any_model(family, keys):
    rng = np.random.default_rng(5)
    frame, replicates = with_replicates(rng, survey(rng, family, strata=30, size=15), "fay")
    first, second = (analysed(frame, **{"family": family} | keys | design) for design in (STRATA, replicates))
    assert_sound(second)
    assert errors(second) == pytest.approx(errors(first), rel=0.1)
    corrected = [[row["corrected"] for row in each["importance"].values()] for each in (first, second)]
    assert corrected[0] == pytest.approx(corrected[1], rel=1e-3)
