"""Predictions for new rows, the terms lump and te, and relativities."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import shapdist
from shapdist.plan.predictor import Predictor
from tests.analysis.lakes import as_if_large, policies, write_lake

CLAIMS = {"response": "claims", "family": "poisson", "exposure": "exposure", "bootstrap": False}
SMOOTH = ["te(x, noise, df=[3, 4])", "lump(area, least=40)", "poly(year, 2)"]


@pytest.fixture(scope="module")
def frame():
    return policies(1500)


def stored(result):
    """The result with a model that has been through JSON, as a stored run's has."""
    text = json.dumps(result._predictor.model_dump(exclude_unset=True), allow_nan=False)
    return shapdist.Result(result.to_dict(), predictor=Predictor.model_validate_json(text))


@pytest.mark.parametrize(
    "keys",
    [
        CLAIMS | {"predictors": SMOOTH, "offset": "log(weight)"},
        CLAIMS | {"predictors": ["bs(x, df=4)", "kind", "C(count)"], "interactions": [["kind", "C(count)"]]},
        CLAIMS | {"response": "cost", "family": "gamma", "predictors": ["cr(x, df=3)", "log(weight)"]},
        CLAIMS | {"family": "hurdle_poisson", "predictors": ["x"], "zero_predictors": ["kind"]},
        {"response": "score", "family": "gaussian", "interactions": [["x", "kind"]], "offset": "noise"},
    ],
    ids=lambda keys: keys["family"],
)
def test_any_rows_are_predicted_as_they_were_fitted(frame, keys):
    result = shapdist.analyze(
        frame, **{"predictors": ["x", "kind"], "bootstrap": False} | keys, predictions=True
    )
    some = frame.iloc[::-97, ::-1]
    found = stored(result).predict(some)
    assert found.index.equals(some.index)
    assert found.to_numpy() == pytest.approx(result.predictions.fitted.to_numpy()[some.index], rel=1e-6)


@pytest.mark.parametrize("family", ["ordered_logit", "multinomial_logit"])
def test_classes_get_probabilities_that_give_the_deviance(frame, family):
    result = shapdist.analyze(
        frame, response="grade", family=family, predictors=["x", "kind"], bootstrap=False
    )
    chances = stored(result).predict(frame).to_numpy()[np.arange(len(frame)), frame.grade]
    assert -2 * np.log(chances).sum() == pytest.approx(result.to_dict()["deviance"])


def test_an_unseen_level_gets_the_mean_effect_and_a_gap_nothing(frame):
    result = shapdist.analyze(frame, response="score", family="gaussian", predictors=["x", "kind"])
    rows = pd.DataFrame({"x": [1, 1, 1, 1, np.nan], "kind": ["a", "b", "c", "new", "a"]})
    with pytest.warns(UserWarning, match="has not seen|missing values"):
        found = result.predict(rows).to_numpy()
    assert found[3] == pytest.approx(
        found[:3] @ frame.kind.value_counts(normalize=True).sort_index(), abs=1e-9
    )
    assert np.isnan(found[4])
    with pytest.raises(shapdist.InputError, match=r'predict: .*"kind"'):
        result.predict(rows[["x"]])


def test_new_rows_without_an_exposure_are_told_how_to_get_a_rate(frame):
    result = shapdist.analyze(frame, predictors=["x"], **CLAIMS)
    with pytest.raises(shapdist.InputError, match='needs "exposure" as the exposure, which gives a rate'):
        result.predict(frame[["x"]])
    assert_allclose(result.predict(frame.assign(exposure=1)) * frame.exposure, result.predict(frame))


def test_lump_and_te_span_what_they_say_on_both_routes(frame, tmp_path):
    is_rare = frame.groupby("area").exposure.transform("sum") < 40
    rows = frame.assign(joined=frame.area.mask(is_rare, "rest"), product=frame.x * frame.noise)
    plain = shapdist.analyze(rows, predictors={"all": ["joined", "x", "noise", "product"]}, **CLAIMS)
    found = shapdist.analyze(rows, predictors=["te(x, noise, df=2)", SMOOTH[1]], **CLAIMS)
    assert found.total == pytest.approx(plain.total, abs=1e-7)

    in_memory = shapdist.analyze(frame, predictors=SMOOTH, **CLAIMS)
    with as_if_large(700):
        partitioned = shapdist.analyze(
            write_lake(frame, tmp_path), route="partitioned", predictors=SMOOTH, **CLAIMS
        )
    assert partitioned.to_dict()["degrees_of_freedom"][SMOOTH[0]] == 11
    assert partitioned.total == pytest.approx(in_memory.total, abs=1e-7)
    assert list(stored(partitioned).predict(frame)) == pytest.approx(list(in_memory.predict(frame)), rel=5e-3)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("lump(area)", "least weight"),
        ("lump(area, 9) == 'a'", "whole predictor"),
        ("te(x, 3)", "two or three"),
    ],
)
def test_a_wrong_term_is_refused(frame, term, words):
    with pytest.raises(shapdist.InputError, match=words):
        shapdist.analyze(frame, predictors=[term], **CLAIMS)


def test_relativities_are_those_of_a_fit_with_the_commonest_level_as_reference(frame):
    rows = frame.assign(exposure=frame.exposure * np.where(frame.kind == "b", 2, 1))
    result = shapdist.analyze(rows, predictors=["x", "kind"], inference=True, **CLAIMS)
    fit = smf.poisson("claims ~ C(kind, Treatment('b')) + x", rows, exposure=rows.exposure).fit(disp=0)
    found = result.relativities.loc["kind"]
    expected = np.exp(np.column_stack([fit.params, fit.conf_int()])[1:3])
    assert found.loc[["a", "c"], ["value", "lower", "upper"]].to_numpy() == pytest.approx(expected)
    assert list(found.loc["b"]) == pytest.approx([1, 1, 1, rows.exposure[rows.kind == "b"].sum(), 1])
    assert result.plot.relativities().get_xlabel().startswith("relativity")
