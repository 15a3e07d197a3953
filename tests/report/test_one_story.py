"""Every output gives one order and one share, and copes with whatever is withheld."""

import csv
import io
import re

import pandas as pd
import pytest
from matplotlib.figure import Figure

from shapdist import Result
from shapdist.results.stored import importance_csv
from tests.report.examples import example, gaussian, linear, outputs_of, said, text_of

ENDS = ("lower", "upper", "share_lower", "share_upper")
REASON = "Too few rows support it."


def story():
    """Three players whose raw order, corrected order and order of corrected values all differ."""
    content = gaussian(linear(["code", "weak", "age"]), groups={"pair": ["weak", "age"]}).to_dict()
    keys = ("shapley", "share", "rank", "corrected", "corrected_share", "corrected_rank", "above_noise")
    figures = {
        "code": (0.161, 0.805, 1, 0.015, 0.30, 3, False),
        "weak": (0.012, 0.060, 3, 0.010, 0.20, 2, True),
        "age": (0.027, 0.135, 2, 0.025, 0.50, 1, True),
    }
    for player, row in figures.items():
        content["importance"][player] |= dict(zip(keys, row, strict=True))
    content["groups"]["code"] |= {
        "shapley": 0.161,
        "share": 0.805,
        "corrected": 0.015,
        "corrected_share": 0.3,
    }
    content["groups"]["pair"] |= {
        "shapley": 0.039,
        "share": 0.195,
        "corrected": 0.035,
        "corrected_share": 0.7,
    }
    return content


def test_every_output_has_the_corrected_order(tmp_path):
    result, order = Result(story()), ["age", "weak", "code"]
    result.to_excel(tmp_path / "result.xlsx")
    ax = result.plot.importance(Figure().subplots())
    assert list(result.importance.index) == order
    assert list(result.differences.index.unique("player")) == order
    assert (
        list(pd.read_excel(tmp_path / "result.xlsx", "Shapley values", engine="openpyxl").Predictor) == order
    )
    assert [row["player"] for row in csv.DictReader(io.StringIO(importance_csv(result).decode()))] == order
    assert [label.get_text().split()[0] for label in ax.get_yticklabels()] == order
    for text in (repr(result), result.to_markdown(), result.to_latex(), text_of(result._repr_html_())):
        assert re.findall(r"\b(\d)[ |&]+(age|weak|code)\b", text) == list(zip("123", order, strict=True))
    assert list(result.groups.index) == ["pair", "code"]


def test_every_output_has_the_corrected_share_and_no_other():
    result = Result(story())
    assert "“age” leads with 50% of what the predictors explain, followed by “weak” (20%)" in said(result)
    for text in outputs_of(result):
        assert all(share in text for share in ("50.0", "20.0", "30.0", "70.0"))
        assert not any(share in text for share in ("80.5", "13.5", "19.5"))


def test_raw_values_are_labelled_raw():
    header, *_, code = [line.split("|")[1:-1] for line in Result(story()).to_markdown().splitlines()[2:7]]
    cells = {title.strip(): cell.strip() for title, cell in zip(header, code, strict=True)}
    assert (cells["corrected"], cells["raw shapley"], cells["rank"]) == ("0.0150", "0.1610", "3")


def test_noise_dominates_no_one_on_the_page():
    page = text_of(example("postcode").to_html())
    assert re.search(r"3\. postcode\s†\s+The row's predictor", page)


def without(content, *keys):
    for rows in (content["importance"], content["groups"]):
        for row in rows.values():
            for key in keys:
                row.pop(key, None)
                row.pop(f"owen_{key}", None)
    return content


def test_withheld_intervals_and_tests_give_no_verdict():
    content = without(story(), *ENDS, "se", "rank_lower", "rank_upper", "noise_p", "above_noise")
    del content["differences"], content["bootstrap"]["total"], content["dominance"]["reproducibility"]
    content["bootstrap"]["withheld"] = REASON
    for text in outputs_of(Result(content)):
        assert f"no intervals and no test against noise. {REASON}" in text
        assert "% interval" not in text
    assert "shown to" not in said(Result(content))


def test_shares_and_ranks_keep_their_intervals_where_the_values_have_none():
    content = without(
        gaussian(linear(["a", "b"], slopes=[2, 0.5]), groups={"g": ["a"]}).to_dict(), "lower", "upper"
    )
    del content["differences"], content["bootstrap"]["total"]
    content["bootstrap"]["values_withheld"] = REASON
    result = Result(content)
    for text in outputs_of(result):
        assert REASON in text
        assert f"{100 * result.importance.share_lower['a']:.1f}" in text
    assert "surely put “a” ahead of “b”." in said(result)


def test_a_note_on_the_rows_stands_in_every_output():
    content = gaussian(linear(["a", "b"], slopes=[2, 1])).to_dict()
    content["bootstrap"]["note"] = "The cells are a fixed grid."
    assert all("The cells are a fixed grid." in text for text in outputs_of(Result(content)))


def test_a_lead_is_not_sure_where_the_intervals_of_the_ranks_overlap():
    content = gaussian(linear(["a", "b"], slopes=[2, 0.5])).to_dict()
    assert "surely put “a” ahead of “b”." in said(Result(content))
    content["importance"]["a"]["rank_upper"], content["importance"]["b"]["rank_lower"] = 2, 1
    assert "do not settle the order: “a” could be as low as place 2" in said(Result(content))


def test_values_without_a_correction_are_called_raw():
    result = gaussian(linear(["a", "b"]), bootstrap=False)
    assert all("values are raw" in text for text in [said(result), *outputs_of(result)])


def test_under_held_out_fit_the_mark_says_what_was_tested():
    result = gaussian(linear(["a", "b"], slopes=[1, 0]), measure="heldout_kl")
    assert "“b” is not shown to improve the predictions" in said(result)
    for text in outputs_of(result):
        assert "Does not surely improve the fit on held-out rows." in text
        assert not re.search("noise|degrees of freedom|by chance", text)


@pytest.mark.parametrize("measure", ["heldout_kl", "aic"])
def test_a_measure_of_ranks_has_shares_only_in_result_json(measure, tmp_path):
    result = gaussian(linear(["a", "b"]), measure=measure, groups={"g": ["a"]})
    result.to_excel(tmp_path / "result.xlsx")
    tables = [result.importance, result.groups, pd.read_csv(io.BytesIO(importance_csv(result)))]
    tables += pd.read_excel(
        tmp_path / "result.xlsx", ["Shapley values", "Groups"], engine="openpyxl"
    ).values()
    assert [name for table in tables for name in table if "share" in name.lower()] == []
    assert sum(row["share"] for row in result.to_dict()["importance"].values()) == pytest.approx(1)


def test_noise_with_the_largest_value_is_not_passed_over_in_silence():
    content = story()
    content["importance"]["code"]["corrected"] = 0.03
    text = said(Result(content))
    assert "Of the predictors whose gain is sure, “age” leads" in text
    assert "“code” has a larger value, which may be chance." in text
