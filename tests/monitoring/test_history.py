"""The history of a folder of runs."""

import shutil

import pandas as pd
import pytest

import shapdist
from shapdist.cli import main
from shapdist.engine.directory import Directory
from shapdist.monitoring.series import runs_in
from tests.cli.test_stored import EXAMPLE
from tests.monitoring.books import analysed, book, monthly, store, store_experiment, window

DAYS = ["2030-01-01", "2030-02-01", "2030-03-01"]


def fill(outputs, is_dying=True, **keys):
    results = [monthly(0, **keys), monthly(1, **keys), monthly(2, is_dead=is_dying, **keys)]
    for day, result in zip(DAYS, results, strict=True):
        store(outputs, day, result)
    return results


def test_the_table_has_each_runs_own_figures_and_its_changes(tmp_path):
    results, history = fill(tmp_path / "{date}"), shapdist.history(tmp_path)
    scores = history.table.query("player == 'score'")
    assert list(scores.date) == list(pd.to_datetime(DAYS))
    for ours, theirs in {"value": "corrected", "lower": "lower", "upper": "upper"}.items():
        assert list(scores[ours]) == [result.importance[theirs]["score"] for result in results]
    assert list(scores.mean_response) == pytest.approx([window(book(), first).y.mean() for first in range(3)])
    assert list(scores.rows) == [3600] * 3
    assert list(scores.total) == [result.record.bootstrap.total.corrected for result in results]
    assert scores.baseline_change.iloc[-1] == scores.value.iloc[-1] - scores.value.iloc[0]
    assert list(history.runs.alarm) == list(scores.beyond_noise) == [pd.NA, False, True]
    assert shapdist.history(tmp_path, baseline=DAYS[1]).runs.baseline.iloc[-1] == pd.Timestamp(DAYS[1])


def test_the_command_prints_writes_and_gives_the_alarm_as_its_status(tmp_path, capsys):
    fill(runs := tmp_path / "runs" / "{date}")
    csv, page = tmp_path / "history.csv", tmp_path / "history.html"
    assert main(["history", str(runs.parent), "--csv", str(csv), "--html", str(page)]) == 0
    for text in (capsys.readouterr().out, page.read_text()):
        assert all(words in text for words in (*DAYS, "▼", "The run of 2030-03-01 raises an alarm."))
    assert "<script" not in page.read_text()
    assert list(pd.read_csv(csv).value) == pytest.approx(list(shapdist.history(runs.parent).table.value))
    first, second, third = (str(runs.parent / day) for day in DAYS)
    assert main(["compare", second, third, "--alarm"]) == main(["history", str(runs.parent), "--alarm"]) == 3
    shutil.rmtree(third)
    assert main(["compare", first, second, "--alarm"]) == main(["history", str(runs.parent), "--alarm"]) == 0


def test_without_an_id_no_run_is_called_free_of_alarm(tmp_path):
    fill(tmp_path / "{date}", is_dying=False, id=None)
    history = shapdist.history(tmp_path)
    assert history.runs.alarm.isna().all()
    assert history.table.beyond_noise.isna().all()
    assert "unknown" in repr(history)
    assert "No player moved" not in repr(history)


def test_a_config_that_is_renamed_keeps_its_history_and_loses_its_old_alarm(tmp_path):
    fill(tmp_path / "{date}")
    for day in ("2030-04-01", "2030-05-01"):
        store(tmp_path / "{date}", day, monthly(2), name="renamed")
    history = shapdist.history(tmp_path)
    assert list(history.runs.analysis) == ["renamed"] * 5
    assert not history.alarm


def test_an_experiment_has_one_history_over_its_analyses(tmp_path):
    for month, day in enumerate(DAYS):
        store_experiment(tmp_path, day, {"theft": monthly(month, is_dead=month == 2), "fire": monthly(month)})
    history = shapdist.history(tmp_path)
    assert history.runs.groupby("analysis").alarm.sum().to_dict() == {"fire": 0, "theft": 1}
    assert history.alarm
    assert "The latest run raises an alarm in “theft”." in history.to_html()


def test_analyses_that_are_named_by_numbers_share_the_false_alarms_too(tmp_path):
    for month, day in enumerate(DAYS[:2]):
        store_experiment(tmp_path, day, {"2020": monthly(month), "2021": monthly(month)})
    found = runs_in(Directory(tmp_path))
    assert set(found.series) == found.of_experiment == {"2020", "2021"}
    assert list(found.analyses.values()) == [["2020", "2021"]] * 2


def test_a_gaps_history_says_which_gap_and_shows_its_unexplained_part(tmp_path):
    results = [analysed(book(rows=40), first, gap={"between": "side"}) for first in (0, 1)]
    for day, result in zip(DAYS, results, strict=False):
        store(tmp_path / "{date}", day, result)
    text = " ".join(repr(history := shapdist.history(tmp_path)).split())
    assert "adjusted gap by side, “south” less “north”" in text
    assert "unexplained" in text
    assert list(history.runs.total) == [result.record.gap.explained for result in results]
    assert history.runs.alarm.notna().iloc[-1]


def test_odd_runs_are_named_and_do_not_stop_it(tmp_path):
    fill(tmp_path / "{date}")
    (tmp_path / DAYS[1] / "result.json").write_text("{")
    (tmp_path / "notes.txt").write_text("mine")
    store(tmp_path / "{date}", "2029-12-01", monthly(0, measure="lr"))
    frame = book().rename(columns={"idle": "=<b>idle"})
    store(
        tmp_path / "{date}", "2030-04-01", analysed(frame, predictors=["score", "=<b>idle"], bootstrap=False)
    )
    history = shapdist.history(tmp_path)
    assert DAYS[1] in history.warnings[0]
    assert "1 run under another measure" in history.warnings[1]
    assert "Gone: “age”" in history.runs.summary.iloc[-1]
    assert "<b>" not in history.to_html()
    history.to_csv(tmp_path / "history.csv")
    assert "'=<b>idle" in (tmp_path / "history.csv").read_text()


def test_a_single_folder_and_a_run_of_format_1_have_a_history(tmp_path):
    fill(tmp_path / "fixed")
    assert list(shapdist.history(tmp_path / "fixed").runs.alarm) == [pd.NA, False, True]
    assert "no earlier one" in repr(shapdist.history(EXAMPLE / "run"))


def test_a_folder_without_runs_is_refused(tmp_path):
    with pytest.raises(shapdist.InputError, match="holds no finished run"):
        shapdist.history(tmp_path / "absent")
