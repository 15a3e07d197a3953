"""A Cox model's tables. The figures are those of coxph and cox.zph in R's survival 3.5-3."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg

import shapdist
from benchmarks import proportional
from shapdist.analysis.verify import verify
from shapdist.config.load import config_from_keys
from tests.model.cohorts import Cohort, Likelihood, draw

FILES = Path(__file__).parents[1] / "cases/survival/files"
VETERAN = {"response": "months", "event": "status", "predictors": ["celltype", "karno", "age"]}
SPELLS = {"response": "tstop", "entry": "tstart", "event": "status", "predictors": ["treat", "age"]}


def analyze(name, **keys):
    return shapdist.analyze(FILES / f"{name}.parquet", family="cox", inference=True, bootstrap=False, **keys)


def test_hazard_ratios_residuals_and_the_test_of_proportional_hazards():
    result = analyze("veteran", **VETERAN, predictions=True)
    assert "Intercept" not in result.coefficients.index
    ratios = result.coefficients.loc["karno", ["hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper"]]
    assert_allclose(ratios, [0.9704996306, 0.9604328624, 0.9806719134], rtol=1e-8)
    tests = result.proportional_hazards.loc[["celltype", "karno", "age"]]
    assert_allclose(tests.statistic, [19.803862750, 16.053244709, 1.044188296], rtol=1e-7)
    assert tests.df.tolist() == [3, 1, 1]
    assert result.diagnostics.p["proportional_hazards"] == pytest.approx(3.993255493e-06, rel=1e-6)
    assert_allclose(result.predictions.residual[:3], [0.8326150524, -0.5716356760, -0.2753438492], rtol=1e-7)
    assert "0.9604 to 0.9807" in str(result)


def test_the_test_under_strata_and_breslows_ties():
    keys = {"response": "dtime", "event": "death", "strata": "year", "ties": "breslow"}
    tests = analyze("rotterdam", **keys, predictors=["age", "size", "nodes"]).proportional_hazards
    assert_allclose(tests.statistic[["age", "size", "nodes"]], [14.256330704, 4.144047501, 3.974866093], 1e-6)


def test_a_few_heavy_rows_do_not_make_hazards_look_other_than_proportional():
    # With R's function of time and a plain sandwich, 3 in 10 of the tests of all columns reject.
    assert (proportional.p_values("one_in_25", 25)["all"] < 0.1).sum() <= 4


def test_a_change_with_time_is_found_in_a_case_cohort_study_and_in_rounded_times():
    rng, keys = np.random.default_rng(0), {"response": "time", "event": "died", "predictors": ["strong"]}
    for name, rows in (("fading_case_cohort", 20_000), ("fading_rounded", 2000)):
        draw, _, more = proportional.EVERY[name]
        result = shapdist.analyze(
            draw(rng, rows), family="cox", inference=True, bootstrap=False, **keys, **more
        )
        assert result.proportional_hazards.p["strong"] < 0.001


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_a_verdict_that_ties_may_decide_is_withheld(ties):
    # Each site has visits of its own, so that no time is a large share of all.
    frame = proportional.EVERY["three_visits"][0](np.random.default_rng(0), 10_000)
    frame["site"] = frame.index % 20
    frame["time"] += frame.site / 20
    keys = {"response": "time", "event": "died", "predictors": ["strong", "idle"], "strata": "site"}
    result = shapdist.analyze(frame, family="cox", inference=True, bootstrap=False, ties=ties, **keys)
    assert result.proportional_hazards.p.isna().to_dict() == {"strong": True, "idle": False}
    assert result.record.diagnostics.proportional_hazards.overall.p is None
    (warning,) = result.warnings
    assert 'no test of proportional hazards for "strong", nor for all columns together' in warning
    assert ("ties: efron" in warning) == (ties == "breslow")


def test_spells_and_robust_errors():
    tests = analyze("cgd", **SPELLS).proportional_hazards
    assert_allclose(tests.statistic[["treat", "age"]], [0.424433175369, 0.004440665236], rtol=1e-6)
    # R's clustered variances, times G / (G - 1).
    clustered = analyze("cgd", **SPELLS, cluster="id", robust_se="hc0").coefficients.se
    assert_allclose(clustered, [0.31114874559, 0.01450419085], rtol=1e-7)
    assert_allclose(analyze("cgd", **SPELLS, cluster="id").coefficients.se, clustered, rtol=0.02)
    robust = analyze("veteran", **VETERAN, robust_se="hc0").coefficients.se
    assert_allclose(robust[["karno", "age"]], [0.004838932347, 0.009203454245], rtol=1e-7)


def test_a_frequency_is_that_many_rows():
    cohort = Cohort(draw(5, 100).frame, {"predictors": ["x", "flag"], "entry": "start", "frequency": "count"})
    counted, expanded = (each.run(inference=True, robust_se="hc3") for each in (cohort, cohort.expanded()))
    for table in ("coefficients", "proportional_hazards"):
        pd.testing.assert_frame_equal(getattr(counted, table), getattr(expanded, table), rtol=1e-6)


def test_segments_are_compared_beyond_their_baseline_hazards():
    cohort = Cohort(draw(6, 150).frame, {"predictors": ["x", "year"]})
    frame, x = cohort.frame, cohort.design(["x", "year"])
    pooled = Likelihood(Cohort(frame, {"strata": "flag"})).fit(x)[0]
    apart = sum(
        Likelihood(cohort.take(rows)).fit(x[rows])[0] for rows in (frame.flag == "no", frame.flag != "no")
    )
    test = cohort.run(by="flag").record.comparison.test
    assert (test.lr, test.df) == (pytest.approx(pooled - apart, abs=1e-6), 2)


def test_replicate_weights_and_strata_give_like_errors():
    rng, frame = np.random.default_rng(0), draw(8, 600).frame
    frame = frame.assign(stratum=rng.integers(15, size=600), unit=rng.integers(2, size=600))
    frame["time"] += rng.random(600)
    for index, signs in enumerate(linalg.hadamard(16)):
        frame[f"rep{index}"] = frame.w * (1 + 0.5 * signs[frame.stratum + 1] * (2 * frame.unit - 1))
    cohort = Cohort(frame, {"predictors": ["x", "year"], "sampling_weights": "w", "inference": True})
    stratified, replicated = (
        cohort.run(bootstrap=400, **keys)
        for keys in (
            {"sampling_strata": "stratum", "cluster": "unit"},
            {"replicate_weights": {"columns": "rep*", "method": "fay", "rho": 0.5}},
        )
    )
    assert_allclose(replicated.coefficients.se, stratified.coefficients.se, rtol=0.05)
    assert_allclose(replicated.importance.se, stratified.importance.se, rtol=0.15)
    assert_allclose(replicated.proportional_hazards, stratified.proportional_hazards, rtol=1e-4)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_a_statsmodels_fit_is_analysed_as_it_was_fitted(ties):
    frame = draw(9, 150).frame.assign(time=lambda frame: np.ceil(frame.time.rank() / 5))
    frame["start"] = np.floor(frame.time * frame.w.clip(0, 1) / 2)
    roles = {"status": "died", "entry": "start", "strata": "site", "offset": "shift"}
    fitted = smf.phreg("time ~ x + flag + np.log(year)", frame, ties=ties, **roles).fit()
    result = shapdist.analyze(fitted, bootstrap=False, inference=True)
    assert result.record.players == ["x", "flag", "np.log(year)"]
    assert result.record.loglik == pytest.approx(fitted.llf, rel=1e-10)
    assert result.coefficients.se["x"] == pytest.approx(fitted.bse[fitted.model.exog_names.index("x")], 1e-6)


@pytest.mark.parametrize(
    "more", [{}, {"sampling_weights": "w"}, {"frequency": "count", "measure": "heldout_kl"}]
)
def test_verify_refits_a_cox_model(tmp_path, more):
    draw(10, 100).frame.to_parquet(path := tmp_path / "cohort.parquet")
    keys = {"data": path, "response": "time", "event": "died", "family": "cox", "bootstrap": False}
    keys |= {"predictors": ["x", "year"], "entry": "start", "strata": "site"} | more
    found = verify(config_from_keys(keys), shapdist.analyze(**keys), count=3)
    assert (found.checked, found.passed) == (3, True)
