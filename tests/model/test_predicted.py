"""Predictions and plots: held out under held-out fit, and as rates under an exposure."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import special, stats

import shapdist
from shapdist import InputError
from tests.drivers.surveys import RESPONSES, glm, run, survey

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
FRAME = survey(600).assign(later=lambda frame: frame.index % 4 == 0)
LATER = {"measure": "heldout_kl", "holdout": {"column": "later"}}
FOLDS = {"measure": "heldout_kl", "holdout": {"folds": 3}}


def test_test_rows_are_predicted_from_the_training_rows():
    result = run(FRAME, "poisson", exposure="w", predictions=True, **LATER)
    training = FRAME[~FRAME.later]
    fit = glm(training, "poisson", exposure=training.w)
    assert result.predictions.test.equals(FRAME.later)
    assert_allclose(result.predictions.fitted, fit.predict(FRAME, exposure=FRAME.w), rtol=1e-6)


def test_each_fold_of_a_hurdle_is_predicted_from_the_others():
    found = run(FRAME, "hurdle_gamma", exposure="w", predictions=True, **FOLDS).predictions
    assert found.row.tolist() == list(range(600))
    for fold in range(3):
        test, terms = found.fold == fold, "np.log(w) + x + z + f"
        training = FRAME[~test].assign(event=np.sign(FRAME.total), amount=FRAME.total)
        zero, positive = glm(training, "binomial", terms), glm(training[training.total > 0], "gamma", terms)
        assert_allclose(found.fitted[test], (zero.predict(FRAME) * positive.predict(FRAME))[test], rtol=1e-6)


@pytest.mark.parametrize("family", [name for name in RESPONSES if "hurdle" not in name])
@pytest.mark.parametrize("keys", [{}, {"frequency": "times"}, {"cluster": "home", "weights": "w"}], ids=str)
def test_the_held_out_residuals_add_up_to_the_deviance_that_is_scored(family, keys):
    result = run(FRAME, family, predictions=True, **FOLDS, **keys)
    found = result.predictions
    assert (found.get("frequency", 1) * found.residual**2).sum() == pytest.approx(result.record.deviance)
    if "frequency" in keys:
        assert found.groupby("row").frequency.sum().tolist() == FRAME.times.tolist()


@pytest.mark.parametrize(
    ("family", "keys"),
    [
        ("poisson", {"by": "g"}),
        ("binomial", {}),
        ("hurdle_poisson", {"exposure": "w"}),
        ("ordered_logit", {}),
        ("multinomial_logit", {}),
        ("gaussian", {"missing": "multiple_imputation", "imputations": 2}),
    ],
)
def test_no_fitted_value_depends_on_the_responses_of_the_test_rows(family, keys):
    def fitted(frame):
        result = run(frame, family, predictions=True, inference=True, **LATER, **keys)
        yield result.predictions.filter(like="fitted").to_numpy()
        for each in (result, *result.segments.values()):
            content = each.parts.get("zero", each).to_dict()
            yield content["calibration"]["fitted"]
            yield content["diagnostics"].get("points", {}).get("fitted", [])
            yield np.sum(content["diagnostics"]["heat_map"]["counts"], axis=0)

    frame, response = (
        FRAME.assign(x=FRAME.x.mask(FRAME.index % 9 == 0)) if "missing" in keys else FRAME,
        RESPONSES[family],
    )
    other = frame.copy()
    other.loc[other.later, response] = other[response][other.later].to_numpy()[::-1]
    for one, another in zip(fitted(frame), fitted(other), strict=True):
        assert_allclose(one, another, rtol=1e-7)


@pytest.mark.parametrize("keys", [LATER, FOLDS], ids=["column", "folds"])
def test_a_random_code_sorts_no_test_rows(keys):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"event": rng.integers(2, size=8000), "code": rng.integers(800, size=8000)})
    frame["later"] = frame.index % 2 == 0
    result = run(frame, "binomial", predictors=["C(code)"], predictions=True, inference=True, **keys)
    test = result.predictions.get("test", slice(None))
    # In sample the correlation is 0.32, the accuracy 0.62 and the slope 1.
    assert abs(np.corrcoef(result.predictions.fitted[test], frame.event[test])[0, 1]) < 0.04
    assert result.to_dict()["diagnostics"]["accuracy"] == pytest.approx(0.5, abs=0.025)
    calibration = result.to_dict()["calibration"]
    assert abs(np.polyfit(calibration["fitted"], calibration["observed"], 1)[0]) < 0.1


def test_the_rootogram_and_the_residual_plots_are_of_the_test_rows():
    result, test = run(FRAME, "poisson", inference=True, **LATER), FRAME[FRAME.later]
    means = glm(FRAME[~FRAME.later], "poisson").predict(test).to_numpy()
    rootogram, points = result.to_dict()["rootogram"], result.to_dict()["diagnostics"]["points"]
    assert_allclose(rootogram["observed"], np.bincount(test["count"]))
    expected = stats.poisson.pmf(np.array(rootogram["counts"])[:, None], means).sum(axis=1)
    assert_allclose(rootogram["expected"], expected, atol=0.01)
    assert points["row"] == test.index.tolist()
    assert_allclose(points["residual"], sm.families.Poisson().resid_dev(test["count"], means), atol=2e-3)
    assert "on the test rows" in result.plot.diagnostic("scale_location", Figure().subplots()).get_xlabel()
    assert "These come from a fit to all rows" in result.to_html()


def test_outliers_are_not_taken_from_the_test_rows():
    with pytest.raises(InputError, match=r"outliers: .* no longer be held out"):
        run(FRAME, outliers=0.05, **FOLDS)


def policies(rows=40_000):
    """Young drivers claim 0.3 times a year and the others 0.1, over exposures from days to a year."""
    rng = np.random.default_rng(4)
    young, years = np.arange(rows) % 2, np.exp(rng.uniform(-4, 0, rows))
    claims = rng.poisson(years * (0.1 + 0.2 * young))
    return pd.DataFrame({"young": young, "years": years, "claims": claims, "cost": 100.0 * claims})


def analysed(frame, **keys):
    defaults = {"response": "claims", "family": "poisson", "predictors": ["young"], "bootstrap": False}
    return shapdist.analyze(frame, inference=True, **defaults | keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"exposure": "years"},
        {"offset": "log(years)"},
        {"exposure": "years", "family": "tweedie", "power": 1.5},
    ],
    ids=str,
)
def test_effects_and_calibration_are_rates(keys):
    frame = policies()
    totals, content = frame.groupby("young").sum(), analysed(frame, **keys).to_dict()
    rates = (totals.claims / totals.years).to_numpy()
    (curve,) = content["model"]["effects"]["young"]
    assert_allclose(curve["mean"], rates, rtol=1e-5)
    assert_allclose(content["calibration"]["fitted"], rates, rtol=1e-4)
    assert_allclose(content["calibration"]["observed"], rates, rtol=1e-4)
    assert curve["per"] == content["calibration"]["per"] == "years"


def test_beside_an_exposure_a_tariff_stands_at_its_mean():
    frame = policies().assign(tariff=0.25)
    totals = frame.groupby("young").sum()
    (curve,) = analysed(frame, exposure="years", offset="log(tariff)").to_dict()["model"]["effects"]["young"]
    assert_allclose(curve["mean"], totals.claims / totals.years, rtol=1e-5)


def test_a_hurdles_zero_part_is_drawn_at_an_exposure_of_one_and_sorted_by_risk():
    frame = policies()
    zero = analysed(frame, family="hurdle_gamma", response="cost", exposure="years").parts["zero"].to_dict()
    fit = glm(frame.assign(event=np.sign(frame.claims)), "binomial", "np.log(years) + young")
    expected = fit.predict(pd.DataFrame({"years": 1.0, "young": [0, 1]}))
    assert_allclose(zero["model"]["effects"]["young"][0]["mean"], expected, rtol=1e-5)
    assert_allclose(zero["calibration"]["fitted"], fit.fittedvalues.groupby(frame.young).mean(), rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "whole"), [("hurdle_gamma", "tweedie"), ("hurdle_poisson", "quasipoisson")]
)
def test_a_tariff_is_refused_under_a_hurdle_for_a_family_in_which_a_priced_factor_adds_nothing(family, whole):
    rng = np.random.default_rng(6)
    young, power = rng.integers(2, size=20_000), rng.normal(size=20_000)
    chance, amount = special.expit(young - 1.5), 1 + np.exp(0.5 * power)
    sizes = rng.gamma(2, amount / 2) if family == "hurdle_gamma" else 1 + rng.poisson(amount - 1)
    frame = pd.DataFrame(
        {"young": young, "tariff": chance * amount, "claims": rng.binomial(1, chance) * sizes}
    )
    with pytest.raises(InputError, match=rf"offset: {family} has two parts.* family: {whole}"):
        analysed(frame, family=family, offset="log(tariff)")
    assert analysed(frame, family=whole, offset="log(tariff)").total < 5e-4
    # The reason for the refusal: as a control of both parts, the tariff still leaves the factor a gain.
    assert analysed(frame, family=family, controls=["log(tariff)"]).importance.shapley["young"] > 0.01
