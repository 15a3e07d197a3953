"""The verdicts on the plots of fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import shapdist
from shapdist.report.fit_section import calibration_verdict, rootogram_verdict
from shapdist.report.reading import ModelReading
from shapdist.schema.calibration import Calibration, Rootogram
from tests.report.examples import example, page_of

DRAWS = {
    "gaussian": lambda rng, eta: rng.normal(eta, np.exp(eta / 3)),
    "binomial": lambda rng, eta: rng.logistic(eta) > 1,
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta - 2)),
    "gamma": lambda rng, eta: rng.gamma(0.7, np.exp(eta)),
    "ordered_logit": lambda rng, eta: np.digitize(rng.logistic(eta), [-1, 1]),
    "cox": lambda rng, eta: rng.exponential(np.exp(-eta)),
}


def fitted(frame, family, **keys):
    keys = {"response": "y", "predictors": ["x"], "bootstrap": False} | keys
    return shapdist.analyze(
        frame, family=family, **keys | ({"event": "y > 0"} if family == "cox" else {})
    ).record


def drawn(family, seed, curve=0.0, rows=3000):
    rng = np.random.default_rng([seed, 5])
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": DRAWS[family](rng, 0.6 * x + curve * (np.abs(x) - 1))})


def misses(record):
    return "than chance" in calibration_verdict(ModelReading(record))


@pytest.mark.parametrize("family", DRAWS)
def test_a_sound_model_passes_and_one_that_lacks_a_curve_does_not(family):
    assert sum(misses(fitted(drawn(family, seed), family)) for seed in range(5)) <= 1
    assert misses(fitted(drawn(family, 0, curve=1.5), family))


def test_copies_within_a_cluster_are_no_more_evidence():
    frame = drawn("gaussian", 0, rows=200).rename_axis("home").reset_index()
    copies = frame.loc[frame.index.repeat(30)]
    assert misses(fitted(copies, "gaussian"))
    assert not misses(fitted(copies, "gaussian", cluster="home"))


def test_neither_the_order_of_the_rows_nor_counting_them_changes_a_bin():
    frame = drawn("binomial", 0).assign(x=lambda frame: frame.x > 0).sort_values("y")
    rows = fitted(frame, "binomial").calibration
    counted = fitted(frame.value_counts().reset_index().loc[[0, 1, 2, 3] * 5], "binomial", frequency="count")
    assert rows.observed == pytest.approx(rows.fitted, rel=1e-4)
    assert counted.calibration.observed == pytest.approx(rows.observed)
    assert np.sqrt(5) * np.array(counted.calibration.se) == pytest.approx(rows.se, rel=1e-3)


def test_a_perfect_fit_misses_nothing():
    assert not misses(fitted(drawn("gaussian", 0).assign(y=lambda frame: 3 * frame.x), "gaussian"))


def test_a_stored_plot_without_errors_gets_no_verdict_on_chance():
    record = example("one player").record.replace(calibration=Calibration(fitted=[1, 2], observed=[1.1, 3]))
    assert "2.000 is predicted and 3.000 is observed. Run it again" in calibration_verdict(
        ModelReading(record)
    )


def test_shrunk_levels_are_judged_only_on_rows_that_they_have_not_seen():
    rng = np.random.default_rng(0)
    area = rng.integers(0, 600, 3000)
    frame = pd.DataFrame({"area": area, "y": rng.normal(0.5 * rng.normal(size=600)[area])})
    seen = fitted(frame, "gaussian", predictors=["credibility(area)"])
    # The model is sound, and yet its groups lie far from the line.
    assert misses(seen.replace(variances=None))
    assert "cannot judge" in calibration_verdict(ModelReading(seen))
    unseen = fitted(frame, "gaussian", predictors=["credibility(area)"], measure="heldout_kl")
    assert "No misfit shows" in calibration_verdict(ModelReading(unseen))


def on_counts(frame, family, **keys):
    return rootogram_verdict(fitted(frame, family, **keys).rootogram, family)


def test_unequal_sampling_weights_are_no_misfit_of_the_counts():
    frame = drawn("poisson", 0).assign(w=np.random.default_rng(1).lognormal(sigma=2, size=3000))
    found = fitted(frame, "poisson", sampling_weights="w").rootogram
    assert found.inflation == pytest.approx(len(frame) * (frame.w**2).sum() / frame.w.sum() ** 2)
    assert "No misfit shows" in rootogram_verdict(found, "poisson")
    assert "No misfit shows" not in rootogram_verdict(found.replace(inflation=None), "poisson")


def test_many_rare_counts_seldom_raise_an_alarm():
    counts, rng = np.arange(60), np.random.default_rng(0)
    chances = stats.nbinom.pmf(counts, 8, 0.3) / stats.nbinom.cdf(59, 8, 0.3)
    rootograms = [
        Rootogram(counts=counts.tolist(), observed=observed, expected=(1500 * chances).tolist())
        for observed in rng.multinomial(1500, chances, 400).tolist()
    ]
    assert np.mean(["No misfit" not in rootogram_verdict(each, "poisson") for each in rootograms]) < 0.05


def test_only_a_family_that_could_help_is_proposed():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=3000), "y": rng.binomial(14, 0.7, 3000)})
    assert on_counts(frame, "poisson").endswith("Another family may fit better.")
    frame["y"] *= rng.random(3000) < 0.7
    assert on_counts(frame, "poisson").endswith("such as the negative binomial or a hurdle.")
    assert "negative binomial" not in on_counts(frame, "negative_binomial")


def test_the_rootogram_faults_only_counts_that_spread_too_far():
    assert "No misfit shows" in on_counts(drawn("poisson", 0), "poisson")
    assert "misses the spread of the counts" in page_of("visits")
    assert "a count of 1 occurs 782 times" in page_of("visits")
