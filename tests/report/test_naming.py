"""Every output names its model and counts its rows."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import shapdist
from shapdist.results.stored import importance_csv
from tests.report.examples import gaussian, linear, outputs_of, said

NAMES = {
    "exposure": "years",
    "offset": "log(tariff)",
    "controls": ["region"],
    "weights": "precision",
    "cluster": "broker",
    "filter": "year > 2019",
}
COUNTS = {"rows_read": 1000, "rows_filtered": 200, "rows_dropped": 30, "rows": 760, "rows_test": 200}


def policies():
    rng, row = np.random.default_rng(5), np.arange(1000)
    frame = linear(["age", "power", "region"], 1000).assign(
        y=rng.poisson(1, 1000), years=rng.uniform(0.5, 1, 1000), tariff=rng.uniform(1, 2, 1000)
    )
    frame = frame.assign(year=2019 + row // 200, broker=row % 50, precision=1.0 * (row // 10 != 30))
    return frame.assign(age=frame.age.mask((row >= 400) & (row < 430)), half=row % 2)


def analysed(**changes):
    keys = {"response": "y", "family": "poisson", "predictors": ["age", "power"], "bootstrap": 50}
    return shapdist.analyze(policies(), **keys | NAMES | changes)


@pytest.fixture(scope="module")
def result():
    return analysed(measure="heldout_kl", holdout={"column": "year == 2023"}, by="half")


def test_the_result_has_keys_for_the_model_and_the_rows(result):
    expected = NAMES | COUNTS | {"holdout": {"column": "year == 2023"}}
    assert {key: result.to_dict()[key] for key in expected} == expected
    assert not NAMES.keys() & gaussian(linear(["a"])).to_dict().keys()


def test_every_output_names_them(result, tmp_path):
    result.to_excel(tmp_path / "result.xlsx")
    summary = " ".join(
        str(text) for _, text in openpyxl.load_workbook(tmp_path / "result.xlsx")["Summary"].values
    )
    phrases = ["Exposure: years.", "Offset: log(tariff).", "Controls: region.", "Weights: precision."]
    phrases += ["Clusters: broker.", "Filter: year", "Test rows: year == 2023."]
    phrases.append(
        "760 rows analysed (560 for training, 200 for testing), of 1,000 read: 200 filtered out, "
        "30 dropped for missing values and 10 left out for having no weight."
    )
    for text in [said(result), summary, *outputs_of(result)]:
        assert [phrase for phrase in phrases if phrase not in text] == []


def test_a_segment_names_the_model_and_counts_its_own_rows(result):
    assert "Offset: log(tariff)." in said(result.segments["0"])
    assert "380 rows analysed (280 for training, 100 for testing)." in said(result.segments["0"])


def test_the_csv_names_them_in_columns_and_stays_a_table(result):
    table = pd.read_csv(io.BytesIO(importance_csv(result)), index_col="player")
    expected = NAMES | COUNTS | {"controls": "region", "holdout": "year == 2023", "family": "poisson"}
    assert table[list(expected)].to_dict("index") == {"age": expected, "power": expected}


def test_a_filter_is_no_formula_in_the_csv():
    table = pd.read_csv(io.BytesIO(importance_csv(analysed(filter="-year < -2019"))))
    assert set(table["filter"]) == {"'-year < -2019"}


def test_a_link_is_named_where_it_is_not_the_familys_own():
    frame = linear(["a"]).assign(y=lambda frame: frame.y > 0)
    assert "Link: probit." in repr(gaussian(frame, family="binomial", link="probit"))


def test_the_rows_that_a_statsmodels_fit_dropped_count_as_read():
    content = shapdist.analyze(smf.ols("y ~ age", policies()).fit(), bootstrap=False).to_dict()
    assert (content["rows_read"], content["rows_dropped"], content["rows"]) == (1000, 30, 970)


def test_a_covariance_matrix_names_its_controls():
    assert "Controls: b." in repr(
        shapdist.analyze(covariance=linear(["a", "b"]).cov(), response="y", controls="b")
    )


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"offset": None}, "Offset: “log(tariff)”, then none."),
        ({"controls": ["region", "half"]}, "Controls: “region”, then “region, half”."),
        ({"family": "quasipoisson"}, "Family: “poisson”, then “quasipoisson”."),
        ({"predictors": {"age": "poly(age, 2)", "power": "power"}}, "The terms of “age” differ."),
    ],
)
def test_a_comparison_notices_another_model(changes, phrase):
    summary = analysed().compare(analysed(**changes)).summary
    assert summary.startswith("The runs are of different models")
    assert phrase in summary


def test_other_rows_are_not_another_model():
    comparison = analysed().compare(analysed(filter="year > 2020"))
    assert "different models" not in comparison.summary
    assert "Filter: “year > 2019”, then “year > 2020”." in repr(comparison)


def test_a_stored_plot_that_was_not_held_out_is_not_passed_off_as_such(result):
    stored = shapdist.Result({key: value for key, value in result.to_dict().items() if key != "holdout"})
    assert "fit that did not see it" in result.to_html()
    assert "fit that did not see it" not in stored.to_html()
    assert "Run it again" in stored.to_html()
