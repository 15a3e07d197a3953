"""LaTeX, and the keywords that fit a table to a paper."""

import re

import pytest

from shapdist import InputError
from shapdist.report.markup import latex_text
from tests.report.examples import example


def tables_in(text):
    """Each tabular's column types and its rows of cells."""
    for columns, body in re.findall(r"\\begin\{tabular\}\{(.*?)\}\n(.*?)\\end", text, re.DOTALL):
        lines = [line.removesuffix(r"\\") for line in body.splitlines() if line.endswith(r"\\")]
        rows = [[cell.strip() for cell in re.split(r"(?<!\\)&", line)] for line in lines]
        yield re.sub(r"\{.*?\}", "", columns), rows


def test_latex_keeps_its_columns_and_runs_no_name():
    assert latex_text(r"\input{a_b} 5% & $") == r"\textbackslash{}input\{a\_b\} 5\% \& \$"
    tables = list(tables_in(example("odd names").to_latex()))
    assert "p" in tables[0][0]
    for columns, rows in tables:
        assert set(map(len, rows)) == {len(columns)}


@pytest.mark.parametrize("digits", [0, 2, 7])
def test_digits_round_the_full_numbers_and_leave_shares_alone(digits):
    result = example("visits")
    printed, best = repr(result), result.importance.iloc[0]
    (_, (_, first, *_)), *_ = tables_in(result.to_latex(digits=digits))
    assert f"{best.corrected:.{digits}f}" in first
    assert f"{best.lower:.{digits}f} to {best.upper:.{digits}f}" in first
    assert rf"{100 * best.corrected_share:.1f}\%" in first
    assert repr(result) == printed


def test_columns_are_chosen_ordered_and_renamed():
    result = example("visits")
    ((_, whole),) = tables_in(result.to_latex(table="main"))
    ((columns, rows),) = tables_in(result.to_latex(table="main", columns={"interval": "95% CI", "Rank": "#"}))
    interval = next(place for place, heading in enumerate(whole[0]) if "interval" in heading)
    assert columns == "lrr"
    assert rows == [[whole[0][1], r"95\% CI", r"\#"], *([row[1], row[interval], row[0]] for row in whole[1:])]


def test_the_caption_is_text_and_each_table_has_its_own_label():
    text = example("cox").to_latex(caption=r"Deaths & 50% \x", label="tab:deaths")
    assert "\\caption{Deaths \\& 50\\% \\textbackslash{}x}\n\\label{tab:deaths}\n" in text
    labels = re.findall(r"\\label\{(.*)\}", text)
    assert len(set(labels)) == len(labels) == text.count(r"\caption") > 3


def test_one_table_of_a_cox_model_is_fit_for_a_paper():
    result = example("cox")
    ((_, rows),) = tables_in(result.to_latex(table="coefficients", digits=2, columns=["hazard ratio", "p"]))
    assert rows[1][:2] == ["age", f"{result.coefficients.hazard_ratio['age']:.2f}"]
    assert re.search(r"0\.\d{3}$", rows[1][2])


def test_a_long_table_goes_on_in_further_floats():
    text = example("sampled").to_latex(table="main", label="a")
    assert [len(rows) - 1 for _, rows in tables_in(text)] == [36, 24 + 1]
    assert text.count(r"\caption") == text.count(r"\label") == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"digits": -1}, "digits: must be a whole number"),
        ({"digits": 2.5}, "digits: must be a whole number"),
        ({"label": r"a}\input{b"}, "cannot be a label"),
        ({"table": "lift"}, 'table: there is no "lift". Choose from "main"'),
        ({"columns": ["size"]}, 'columns: there is no "size". Choose from "rank"'),
        ({"columns": ["a"]}, "could be"),
    ],
)
def test_a_wrong_keyword_is_refused_with_the_choices(keys, message):
    with pytest.raises(InputError, match=message):
        example("visits").to_latex(**keys)
