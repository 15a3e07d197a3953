"""Comparing runs that share rows."""

import numpy as np
import pandas as pd
import pytest

import shapdist
from tests.monitoring.books import analysed, book, monthly, with_dead_score


@pytest.mark.parametrize("keys", [{}, {"cluster": "hospital"}])
def test_the_standard_error_of_a_change_is_its_true_spread(keys):
    ratios = []
    for seed in range(40):
        before, after = (analysed(book(seed, 80, 13), first, bootstrap=100, **keys) for first in (0, 1))
        table = before.compare(after).table.loc[["score", "age"]]
        ratios += list(table.change / table.se)
    # Unpaired, it would be 0.29. Of 80 ratios, it varies by 0.08.
    assert 0.75 < np.std(ratios) < 1.2


def test_a_score_that_turns_to_noise_is_found_in_its_first_month():
    comparison = monthly(0).compare(monthly(1, is_dead=True))
    assert comparison.paired
    assert comparison.moved == ["score"]
    assert comparison.alarm
    assert monthly(0).compare(monthly(1)).summary == "No player moved beyond noise."


@pytest.mark.parametrize("other", [{"id": None}, {"seed": 1}, {"id": "policy + 1"}])
def test_unpaired_runs_give_no_reassurance(other):
    comparison = monthly(0).compare(monthly(1, is_dead=True, **other))
    assert not comparison.paired
    assert comparison.table.beyond_noise.isna().all()
    for text in (comparison.summary, " ".join(repr(comparison).split()), comparison.to_markdown()):
        assert "No player moved" not in text
        assert "if the runs share rows, it may well be real" in text


def test_ids_that_change_between_runs_give_no_reassurance():
    renumbered = analysed(book().assign(policy=lambda rows: rows.policy - 300), 1)
    assert "Ids that change from run to run would hide a move" in monthly(0).compare(renumbered).summary


def test_the_cells_of_a_grid_are_not_paired():
    cells = pd.MultiIndex.from_product([list("abcde"), list("uvwxyz")], names=["a", "b"]).to_frame(
        index=False
    )
    keys = {"response": "y", "family": "poisson", "exposure": "years", "id": "cell"}
    before, after = (
        shapdist.analyze(cells.assign(cell=cells.a + cells.b, years=9.0, y=counts), **keys)
        for counts in np.random.default_rng(0).poisson(50, (2, 30))
    )
    assert "fixed grid" in before.compare(after).summary


@pytest.mark.parametrize(
    ("value", "keys", "sentence"),
    [
        (np.nan, {}, "“score” is missing in 8.3% of the rows, up from 0.0%."),
        (np.nan, {"missing": "category"}, "“score” is missing in 8.3% of the rows, up from 0.0%."),
        (np.nan, {"missing": "impute"}, "“score” is missing in 8.3% of the rows, up from 0.0%."),
        (np.nan, {"id": None}, "Missing values cost 8.3% of the rows, up from 0.0%."),
        (0.0, {}, "“score” has one and the same value in 8.3% of the rows, up from 0.1%."),
    ],
)
def test_a_feed_that_is_missing_or_stuck_raises_an_alarm(value, keys, sentence):
    frame = with_dead_score(book(rows=100), value)
    comparison = analysed(frame, 0, **keys).compare(analysed(frame, 1, **keys))
    assert comparison.alarm
    assert list(comparison.feeds.values()) == [sentence]
    assert comparison.summary.startswith(sentence)


def test_steady_gaps_and_a_shifting_code_raise_no_alarm():
    frame = book().assign(age=lambda rows: rows.age.mask(rows.idle > 0.5), year=lambda rows: rows.month // 12)
    keys = {"controls": ["year"]}
    assert analysed(frame, 2, **keys).compare(analysed(frame, 0, **keys)).feeds == {}


def test_a_move_in_one_segment_or_a_group_is_found():
    frame, keys = book(rows=600), {"by": "side", "groups": {"person": ["score", "age"]}}
    dead = frame.where(frame.side == "north", with_dead_score(frame, None))
    comparison = analysed(frame, 0, **keys).compare(analysed(dead, 1, **keys))
    assert {level: each.moved for level, each in comparison.segments.items()} == {
        "north": [],
        "south": ["score"],
    }
    assert comparison.segments["south"].groups.beyond_noise.to_dict() == {"person": True}
    assert "in “south”, “score” fell" in comparison.summary
    assert comparison.flagged == ["score", "person"]
    assert "south" not in comparison.summarised(names_segments=False)


def test_the_parts_of_a_hurdle_are_paired():
    frame = book(rows=100).assign(y=lambda rows: np.exp(rows.y / 2) * (rows.y + rows.idle > 0))
    before, after = (analysed(frame, first, family="hurdle_gamma", bootstrap=100) for first in (0, 1))
    for old, new in [(before, after), *zip(before.parts.values(), after.parts.values(), strict=True)]:
        assert old.compare(new).table.correlation["score"] > 0.7
    assert after.record.mean_response == pytest.approx(frame.y[frame.month.between(1, 12)].mean())


def test_rows_keep_their_folds_so_that_a_new_order_moves_no_held_out_value():
    frame, keys = book(rows=40), {"measure": "heldout_kl", "bootstrap": 100}
    before, after = (analysed(rows, **keys) for rows in (frame, frame.sample(frac=1, random_state=0)))
    assert before.compare(after).table.change.abs().max() < 1e-9


def with_gap(frame):
    return frame.assign(high=frame.score + np.random.default_rng(5).normal(size=len(frame)) > 0)


@pytest.mark.parametrize("keys", [{}, {"missing": "multiple_imputation"}])
def test_a_gap_is_paired(keys):
    frame = with_gap(book(rows=100)).assign(age=lambda rows: rows.age.mask(bool(keys) & (rows.idle > 2)))
    keys |= {"gap": {"between": "high"}, "groups": {"person": ["score", "age"]}}
    comparison = analysed(frame, 0, **keys).compare(analysed(frame, 1, **keys))
    assert comparison.summary == "No player moved beyond noise."
    for move in (comparison.of_players["score"], comparison.of_groups["person"], *comparison.of_gap.values()):
        assert move.correlation == pytest.approx(11 / 12, abs=0.05)


def test_a_gap_that_no_player_explains_raises_an_alarm():
    frame, keys = with_gap(book()), {"gap": {"between": "high"}}
    frame = frame.assign(y=frame.y + 1.5 * (frame.high & (frame.month == 12)))
    comparison = analysed(frame, 0, **keys).compare(analysed(frame, 1, **keys))
    assert "unexplained" in comparison.flagged
    assert "the part that is unexplained rose from" in comparison.summary
    # A twelfth of the second group has gained 1.5.
    move = comparison.of_gap["unexplained"]
    assert move.change == pytest.approx(1.5 / 12, abs=3 * move.se)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [({"sampling_strata": "side"}, "a survey's design"), ({"frequency": "hospital + 1"}, "a frequency")],
)
def test_an_id_is_not_advised_where_it_would_be_refused(keys, reason):
    before, after = (analysed(book(rows=30), first, id=None, **keys) for first in (0, 1))
    assert before.compare(after).summary.endswith(f"{reason} cannot be paired.")


def test_surrogates_of_shared_rows_give_no_reassurance():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.random((130, 2)), columns=["a", "b"])
    runs["y"] = runs.a + 2 * runs.b + rng.normal(0, 0.1, 130)
    before, after = (shapdist.surrogate(rows, response="y", degrees=[2]) for rows in (runs[:120], runs[10:]))
    assert before.compare(after).summary.endswith("surrogate cannot be paired.")


def test_runs_with_more_replicates_are_paired_by_the_first():
    assert monthly(0).compare(monthly(1, bootstrap=1500)).table.correlation["score"] > 0.85
