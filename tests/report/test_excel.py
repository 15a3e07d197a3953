"""The workbook, as readers that did not write it see it."""

import io
from functools import cache

import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import shapdist
from shapdist.report.excel import workbook
from shapdist.report.excel_experiment import experiment_workbook
from shapdist.report.excel_sheets import GAP_SHEETS, SHEETS
from shapdist.report.reading import reading_of
from tests.gaps.books import book, gap_of
from tests.report.examples import KINDS, ODD_NAMES, example, experiment_of, visits

_MAKERS = {
    "review": lambda: visits(
        predictors=["age", "illness", "gender"],
        groups={"person": ["age", "gender"]},
        interactions=[["age", "illness"]],
        labels={"age": "Age in centuries"},
        find=["best_models", "overlaps", "missing_interactions"],
        measure="heldout_kl",
        inference=True,
        bootstrap=50,
    ),
    "gap": lambda: gap_of(
        book(), "predicted", predictors=["age", "area", "idle"], groups={"g": ["age", "area"]}, by="count"
    ),
    "credibility": lambda: shapdist.analyze(
        book(), response="claims", family="poisson", predictors=["age", "credibility(unit)"], inference=True
    ),
}
EVERY_KIND = [*KINDS, *_MAKERS]


@cache
def result_of(kind):
    return _MAKERS[kind]() if kind in _MAKERS else example(kind)


@cache
def content_of(kind):
    return workbook(reading_of(result_of(kind).record))


@cache
def book_of(kind):
    return openpyxl.load_workbook(io.BytesIO(content_of(kind)))


def sheet_of(kind, name):
    return pd.read_excel(io.BytesIO(content_of(kind)), name, engine="openpyxl", dtype={"Segment": str})


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_number_is_there_in_full_with_a_format_and_a_plain_heading(kind):
    result, (summary, *sheets, glossary) = result_of(kind), book_of(kind)
    numbers = set()
    for sheet in sheets:
        headings = [cell.value for cell in sheet[1]]
        assert len(set(headings)) == len(headings)
        assert not [heading for heading in headings if set(heading) & set("_{}")]
        cells = [cell for row in sheet for cell in row if cell.data_type == "n" and cell.value is not None]
        assert "General" not in {cell.number_format for cell in cells}
        numbers |= {f"{cell.value:.16G}" for cell in cells}
    for sheet in [*SHEETS, *GAP_SHEETS]:
        try:
            table = sheet.table(result).select_dtypes(float)
        except AttributeError:
            continue
        wanted = table.reset_index(drop=True).stack().dropna()
        assert {f"{number:.16G}" for number in wanted} <= numbers, sheet.name
    linked = [cell.hyperlink.location for cell in summary["A"] if cell.hyperlink]
    assert linked == [f"'{sheet.title}'!A1" for sheet in [*sheets, glossary]]


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_the_chart_draws_the_reports_values_from_the_sheet(kind):
    sheets, reading = book_of(kind), reading_of(result_of(kind).record)
    ((series,),) = (chart.series for chart in sheets["Summary"]._charts)

    def cells(reference):
        name, area = reference.replace("$", "").split("!")
        return [cell.value for (cell,) in sheets[name.strip("'")][area if ":" in area else f"{area}:{area}"]]

    players = reading.order[:20]
    assert cells(series.val.numRef.f) == pytest.approx([reading.value(player) for player in players])
    assert cells(series.cat.strRef.f) == [reading.labels.get(player, player) for player in players]
    assert (series.errBars is not None) == (reading.has_intervals and not reading.raw_intervals)
    if series.errBars:
        upper = [
            reading.value(name) + float(up.v)
            for name, up in zip(players, series.errBars.plus.numLit.pt, strict=True)
        ]
        assert upper == pytest.approx([reading.figures[player].interval[1] for player in players])


def test_the_main_sheet_leads_with_what_the_report_does():
    (_, main, *_), best = book_of("visits"), example("visits").importance.iloc[0]
    shown = {
        head.value: (cell.value, cell.number_format) for head, cell in zip(main[1], main[2], strict=True)
    }
    assert list(shown.items())[:7] == [
        ("Rank", (1, "#,##0")),
        ("Predictor", ("reduced", "General")),
        ("Shapley value, net of chance", (pytest.approx(best.corrected), "#,##0.0%")),
        ("Share, net of chance", (pytest.approx(best.corrected_share), "0.0%")),
        ("95% interval, from", (pytest.approx(best.lower), "#,##0.0%")),
        ("95% interval, to", (pytest.approx(best.upper), "#,##0.0%")),
        ("Better than noise", ("yes", "General")),
    ]
    assert list(shown)[7:] == ["Raw Shapley value", "Raw share", "Raw rank"]
    assert main.freeze_panes == "A2"


def test_a_review_has_its_searches_its_validation_and_its_relativities():
    result, sheets = result_of("review"), book_of("review")
    wanted = [
        "Relativities",
        "Validation",
        "Lift",
        "Gini lost",
        "Best models",
        "Overlaps",
        "Missing interactions",
    ]
    assert [name for name in sheets.sheetnames if name in wanted] == wanted
    validation = sheet_of("review", "Validation").set_index("Figure").Value
    assert validation["Gini of the baseline"] == pytest.approx(result.validation.value["baseline_gini"])
    assert list(sheet_of("review", "Relativities").Relativity) == pytest.approx(
        list(result.relativities.value)
    )
    # Held-out fit gains nothing by chance.
    assert not [cell.value for cell in sheets["Shapley values"][1] if "chance" in cell.value]


def test_a_cox_model_has_its_hazard_ratios():
    ratios = sheet_of("cox", "Coefficients").query("Segment.isna()")["Hazard ratio"]
    assert list(ratios) == pytest.approx(list(example("cox").coefficients.hazard_ratio))
    assert "Proportional hazards" in book_of("cox")


def test_each_part_of_each_segment_follows_the_whole():
    sheet = sheet_of("hurdle", "Shapley values")
    for level, segment in example("hurdle").segments.items():
        rows = sheet[(sheet.Segment == level) & (sheet.Part == "zero")]
        assert list(rows["Raw Shapley value"]) == pytest.approx(
            list(segment.parts["zero"].importance.shapley)
        )
    assert len(sheet) == 3 * 3 * 3


def test_a_gap_has_its_own_words_and_its_parts_add_up():
    result, main = result_of("gap"), sheet_of("gap", "Shapley values").query("Segment.isna()")
    assert "predicted gap by sex, “M” less “F”" in book_of("gap")["Summary"]["A1"].value
    assert list(main["Surely not 0"] == "yes") == list(result.importance.above_noise)
    parts = sheet_of("gap", "Gap").query("Segment.isna()").set_index("Figure").Value
    explained = main["Shapley value"].sum() + parts["Baseline"]
    assert explained == pytest.approx(parts["Predicted gap"])
    assert explained + parts["Not predicted"] == pytest.approx(parts["Observed gap"])
    frontier = sheet_of("gap", "Frontier").query("Segment.isna()")
    assert list(frontier["Gap that it predicts"]) == pytest.approx(list(result.frontier.gap))


def test_the_effects_by_segment_say_which_one_differs():
    sheet = sheet_of("drivers", "Effects by segment")
    differs = sheet[sheet["Shown to differ between the segments"] == "yes"].set_index("Segment")
    assert set(differs.Predictor) == {"<b>"}
    assert differs.Estimate["[red]"] == pytest.approx(3, abs=0.3)


def test_an_experiment_sets_its_analyses_side_by_side():
    results = {"player": example("visits"), "=A1": example("aic"), "gap": result_of("gap")}
    content = experiment_workbook(experiment_of(results, failed=["lost"]))
    sheets = pd.read_excel(io.BytesIO(content), None, index_col=0, engine="openpyxl")
    for name, analysis, key in [("Shares", "player", "corrected_share"), ("Raw values", "=A1", "shapley")]:
        expected = results[analysis].importance[key].to_dict()
        assert sheets[name][analysis].dropna().to_dict() == pytest.approx(expected)
    assert sheets["Beyond chance"].player["reduced"] == "yes"
    summary = openpyxl.load_workbook(io.BytesIO(content))["Summary"]
    assert summary["B3"].value == "There is no result of “lost”."
    assert [len(chart.series) for chart in summary._charts] == [len(sheets["Shares"].columns)]


def test_names_stay_text(tmp_path):
    names = [*ODD_NAMES[:5], "{=A1}", "<r><t>a</t></r>", "_x0041_", "007", "https://example.com", "@a"]
    shapdist.dominance(len, names).to_excel(path := tmp_path / "result.xlsx")
    cells = [cell for sheet in openpyxl.load_workbook(path) for row in sheet for cell in row]
    assert "f" not in {cell.data_type for cell in cells}
    assert not [cell for cell in cells if cell.hyperlink and cell.hyperlink.target]
    assert all(cell.quotePrefix for cell in cells if cell.value in ("=1+1", "@a"))
    rows = CalamineWorkbook.from_path(path).get_sheet_by_name("Shapley values").to_python()
    assert [row[1] for row in rows[1:]] == names
