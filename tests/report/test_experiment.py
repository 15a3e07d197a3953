"""The page and the tables that set an experiment's analyses side by side."""

import io

import pandas as pd
import pytest

from shapdist.config.member import Member
from shapdist.report import experiment_tables
from shapdist.report.experiment_page import experiment_html
from shapdist.report.experiment_reading import ExperimentReading
from shapdist.results.stored import csv_bytes
from tests.report.examples import example, experiment_of, gaussian, linear, text_of


def said(experiment):
    return " ".join(text_of(experiment_html(experiment)).split())


def test_each_cell_is_that_analysis_s_own_figure():
    results = {"visits": example("visits"), "other": example("percentile")}
    experiment = experiment_of(results)
    for (table,), column, form in (
        (experiment_tables.shares(experiment), "corrected_share", "z.1%"),
        (experiment_tables.values(experiment), "corrected", "z.4f"),
    ):
        assert table.header == ["player", "visits", "other"]
        cells = {row[0]: [str(cell) for cell in row[1:]] for row in table.rows}
        for player, row in results["visits"].importance.iterrows():
            assert cells[player][0] == "†\u00a0" * (not row.above_noise) + format(row[column], form)
        assert cells["reduced"][1] == "–"
        assert next(iter(cells)) == "reduced"


def test_no_share_and_no_leader_is_shown_where_there_is_only_noise():
    frame = linear(["a", "b", "idle"], slopes=[1, 0.98, 0])
    results = {
        "close": gaussian(frame),
        "clear": gaussian(frame.assign(y=frame.y + 2 * frame.b)),
        "noise": gaussian(linear(["a", "b", "idle"], slopes=[0, 0, 0])),
    }
    experiment = experiment_of(results, failed=["lost"])
    assert experiment_tables.shares(experiment)[0].header == ["player", "close", "clear"]
    text = said(experiment)
    assert "The first place is not shown to be sure in “close”." in text
    assert "No predictor is sure to add anything in “noise”." in text
    assert "No analysis shows a sure contribution from “idle”." in text
    assert "There is no result of “lost”." in text


def test_a_gap_keeps_its_sign_and_its_words_beside_a_fit():
    frame = linear(["a", "idle"], slopes=[1, 0])
    frame["side"] = (frame.a + linear(["c"], seed=1).c < 0).map({False: "east", True: "west"})
    gap = gaussian(frame, gap={"between": "side"})
    experiment = experiment_of({"fit": gaussian(frame, predictors=["a", "idle"]), "gap": gap})
    _, values, analyses = experiment_tables.printed(experiment)
    assert gap.importance.shapley["a"] < 0
    assert float(str(values.rows[0][2])) == pytest.approx(gap.importance.shapley["a"], abs=1e-3)
    assert values.notes[1] == "† In “gap”: Its interval holds 0."
    assert "adjusted gap by side, “west” less “east”" in analyses.rows[1][1]
    assert "nor that it is justified" in said(experiment)


def test_the_page_has_the_units_of_each_analysis_s_own():
    share = example("visits").importance.corrected["reduced"]
    assert f"reduced {share:.1%}" in said(experiment_of({"visits": example("visits")}))


def test_a_missing_mark_is_not_left_to_read_as_a_verdict():
    experiment = experiment_of({"aic": example("aic"), "raw": gaussian(linear(["a", "b"]), bootstrap=False)})
    text = said(experiment)
    assert "No predictor was tested against noise in any analysis." in text
    assert "There are no shares in “aic”" in text
    assert [table.title for table in experiment_tables.printed(experiment)][1] == "Shapley values"


@pytest.mark.parametrize("kinds", [("sensitivity", "one player"), ("nothing",), ("hurdle", "held out")])
def test_any_kinds_of_analysis_stand_side_by_side(kinds):
    experiment = experiment_of({kind: example(kind) for kind in kinds})
    summary, text = experiment.summary(), said(experiment)
    for kind in kinds:
        expected = example(kind).importance["shapley"]
        assert summary["shapley"][kind.replace(" ", "_")].dropna().to_dict() == expected.to_dict()
        assert all(player in text for player in expected.index)


def test_names_stay_text_in_the_summary_and_on_the_page():
    experiment = experiment_of({'<i a="': example("odd names")})
    assert "<i " not in experiment_html(experiment)
    assert "<b>" not in experiment_html(experiment)
    table = pd.read_csv(io.BytesIO(csv_bytes(experiment.summary()["shapley"].reset_index())))
    assert "'=1+1" in set(table["player"])


def test_a_wide_grid_has_a_table_for_each_point():
    kinds = {"a": "visits", "b": "percentile"}
    members = [Member(f"{name}-{seed}", name, {"seed": str(seed)}) for seed in range(4) for name in kinds]
    records = {member.name: example(kinds[member.analysis]).record for member in members[1:]}
    tables = experiment_tables.shares(ExperimentReading("trial", "2030-01-31", members, records))
    assert [table.title.rpartition(": ")[2] for table in tables] == [f"seed {seed}" for seed in range(4)]
    assert [table.header[1:] for table in tables] == [["b"], *[["a", "b"]] * 3]
    assert [row[1] for row in tables[0].rows] == [row[2] for row in tables[1].rows]
