"""Which runs a day's run is compared with."""

import datetime as dt
import shutil

import pytest

from shapdist import InputError
from shapdist.config.problems import checked
from shapdist.config.running import Monitor
from tests.monitoring.books import monthly, store

DAYS = ("2029-02-27", "2029-02-28", "2029-07-01", "2030-01-31")


def days_of(changes):
    return [since and str(since.day) for since in (changes.before, changes.baseline)]


@pytest.fixture
def outputs(tmp_path):
    for day in DAYS:
        store(tmp_path / "{date}", day, monthly(0))
    return tmp_path / "{date}"


@pytest.mark.parametrize(
    ("day", "monitor", "expected"),
    [
        ("2030-02-28", {}, ["2030-01-31", "2029-02-28"]),
        ("2030-02-28", {"baseline": "2029-03-01"}, ["2030-01-31", "2029-07-01"]),
        ("2030-02-28", {"baseline": "2020-01-01"}, ["2030-01-31", "2029-02-27"]),
        ("2030-02-28", {"baseline": False}, ["2030-01-31", None]),
        ("2032-02-29", {}, ["2030-01-31", None]),
        ("2029-06-01", {}, ["2029-02-28", "2029-02-27"]),
        ("2030-01-31", {}, ["2029-07-01", "2029-02-27"]),
    ],
)
def test_the_baseline_is_the_earliest_in_the_last_year_unless_given(outputs, day, monitor, expected):
    assert days_of(store(outputs, day, monthly(1), **monitor)) == expected


def test_damaged_runs_copies_and_other_models_are_no_baseline(outputs, tmp_path):
    (tmp_path / DAYS[0] / "result.json").write_text("{")
    store(outputs, DAYS[1], monthly(0, controls="month"))
    shutil.copytree(tmp_path / DAYS[3], tmp_path / "2030-02-01-copy")
    assert days_of(store(outputs, "2030-02-02", monthly(1))) == [DAYS[3], DAYS[2]]


def test_a_baseline_that_is_paired_goes_before_one_from_before_the_id(tmp_path):
    store(outputs := tmp_path / "{date}", DAYS[1], monthly(0, id=None))
    first, second = (store(outputs, day, monthly(0)) for day in DAYS[2:])
    assert (days_of(first), days_of(second)) == ([DAYS[1]] * 2, [DAYS[2]] * 2)
    assert second.is_conclusive
    assert not store(outputs, DAYS[3], monthly(1), baseline=DAYS[1]).is_conclusive


@pytest.mark.parametrize("pattern", ["{date}/tpl", "run-{date:%Y-%m}", "{date:%Y/%b}/x", "fixed"])
def test_earlier_runs_are_found_wherever_the_output_puts_them(tmp_path, pattern):
    found = [store(tmp_path / pattern, f"2030-0{month + 1}-15", monthly(month)) for month in range(3)]
    assert found[0] is None
    assert days_of(found[2]) == ["2030-02-15", "2030-01-15"]


def test_a_feed_that_stays_dead_keeps_its_alarm_by_the_baseline(tmp_path):
    store(tmp_path / "{date}", "2030-01-01", monthly(0))
    store(tmp_path / "{date}", "2030-02-01", monthly(1, is_dead=True))
    changes = store(tmp_path / "{date}", "2030-02-02", monthly(1, is_dead=True))
    assert (changes.before.alarm, changes.baseline.alarm, changes.flagged) == (False, True, ["score"])
    assert changes.summary.startswith("Since the baseline of 2030-01-01: Beyond noise, “score” fell")
    assert (tmp_path / "2030-02-02" / "changes.md").read_text().startswith("**Alarm.**")


def test_the_comparisons_and_the_analyses_share_the_false_alarms(outputs):
    def limit(**keys):
        return store(outputs, "2030-02-28", monthly(1), **keys).to_markdown().split("by more than ")[1][:3]

    # The normal quantiles of 5% over two tails, three players, and one, two or twenty comparisons.
    assert [limit(baseline=False), limit(), limit(analyses=10), limit(false_alarms=0.005)] == [
        *("2.4", "2.6", "3.3", "3.3")
    ]


def test_a_run_under_another_measure_is_told_and_raises_no_alarm(outputs):
    changes = store(outputs, "2030-02-28", monthly(1, measure="lr"))
    assert not changes.alarm
    assert "cannot be compared" in changes.summary


@pytest.mark.parametrize(
    "keys", [{"baseline": "last year"}, {"baseline": 2030}, {"baseline": True}, {"keep": 1}]
)
def test_a_wrong_monitor_is_refused(keys):
    with pytest.raises(InputError, match=f"{next(iter(keys))}: must be"):
        checked(Monitor, **keys)
    assert checked(Monitor, baseline="2030-01-31").baseline == dt.date(2030, 1, 31)
