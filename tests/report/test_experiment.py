"""The page and the tables that set an experiment's analyses side by side."""

import io

import pandas as pd
import pytest

from shapdist.report import experiment_tables
from shapdist.report.experiment_page import experiment_html
from shapdist.results.stored import csv_bytes
from tests.report.examples import example, experiment_of, gaussian, linear, text_of


def said(experiment):
    return " ".join(text_of(experiment_html(experiment)).split())


def test_each_cell_is_that_analysis_s_own_figure():
    results = {"visits": example("visits"), "other": example("percentile")}
    experiment = experiment_of(results)
    for table, column, form in (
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
    assert experiment_tables.shares(experiment).header == ["player", "close", "clear"]
    text = said(experiment)
    assert "The first place is not shown to be sure in “close”." in text
    assert "No player is sure to add anything in “noise”." in text
    assert "No analysis shows a sure gain from “idle”." in text
    assert "There is no result of “lost”." in text


def test_a_missing_mark_is_not_left_to_read_as_a_verdict():
    experiment = experiment_of({"aic": example("aic"), "raw": gaussian(linear(["a", "b"]), bootstrap=False)})
    text = said(experiment)
    assert "No player was tested against noise in any analysis." in text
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
