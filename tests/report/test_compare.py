"""What moved between two runs."""

import pytest

from shapdist import InputError
from tests.report.examples import KINDS, example, gaussian, linear, with_column


def year(seed, slopes=(1, 0.6, 0.6, 0), **keys):
    return gaussian(linear(list("abcd"), seed=seed, slopes=slopes), **{"bootstrap": 200} | keys)


def test_a_real_change_is_found():
    before, after = year(1), year(2, (1, 0.6, 0.6, 0.6))
    comparison = before.compare(after)
    assert comparison.moved == ["d"]
    assert comparison.summary.startswith("Beyond noise, “d” rose from")
    assert comparison.table.change["d"] == after.importance.corrected["d"] - before.importance.corrected["d"]


def test_fresh_samples_of_one_population_seldom_move():
    # At a rate of 5%, 8 false alarms in 60 have a chance of 1%.
    assert sum(bool(year(seed).compare(year(seed + 100)).moved) for seed in range(60)) < 8


def test_the_chance_gain_of_a_smaller_sample_is_no_move():
    codes = [f"p{code}" for code in range(60)]
    small, large = (gaussian(with_column(linear(["a"], rows), "postcode", codes)) for rows in (600, 20_000))
    assert small.importance.shapley["postcode"] > 0.05
    assert small.compare(large).moved == []


def test_without_intervals_no_move_is_called_real():
    comparison = year(1, bootstrap=False).compare(year(2, (0, 0, 0, 1)))
    assert comparison.table.beyond_noise.isna().all()
    assert "it may be noise" in comparison.summary


def test_players_that_come_and_go_are_named():
    comparison = year(1, predictors=["a", "b"]).compare(year(1, predictors=["a", "c"]))
    assert comparison.summary.endswith("New: “c”. Gone: “b”.")
    assert comparison.table.change.isna().to_dict() == {"a": False, "b": True, "c": True}


@pytest.mark.parametrize("kind", KINDS)
def test_no_result_moves_against_itself(kind):
    comparison = example(kind).compare(example(kind))
    assert (comparison.table.change == 0).all()
    assert "moved." in repr(comparison)
    assert "moved." in comparison.to_markdown()


def test_other_measures_are_refused():
    with pytest.raises(InputError, match="Kullback-Leibler R², the other minus AIC"):
        example("visits").compare(example("aic"))
