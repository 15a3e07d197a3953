"""Which runs `monitor.keep` deletes."""

import shutil

import fsspec
import pytest

from shapdist import InputError
from shapdist.engine.directory import Directory
from shapdist.pipeline.request import resolve_settings
from shapdist.results.folder import hold
from tests.monitoring.books import monthly, store, store_experiment
from tests.pipeline.runs import write_config

OLD, BASELINE, *MIDDLE, BEFORE = DAYS = ("2028-01-01", "2029-06-01", "2029-09-01", "2029-12-01", "2030-01-01")
TODAY = "2030-02-01"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def outputs(tmp_path):
    for day in DAYS:
        store(tmp_path / "runs" / "{date}", day, monthly(0))
    return tmp_path / "runs" / "{date}"


@pytest.mark.parametrize(
    ("monitor", "left"),
    [
        ({}, [*DAYS, TODAY]),
        ({"keep": 2}, [BASELINE, BEFORE, TODAY]),
        ({"keep": 3, "baseline": OLD}, [OLD, MIDDLE[1], BEFORE, TODAY]),
        ({"keep": 2, "baseline": False}, [BEFORE, TODAY]),
    ],
)
def test_the_latest_runs_and_the_baseline_stay(outputs, monitor, left):
    store(outputs, MIDDLE[0], monthly(1))
    first = store(outputs, TODAY, monthly(1), **monitor)
    assert names(outputs.parent) == left
    assert store(outputs, TODAY, monthly(1), **monitor).summary == first.summary


def test_a_day_that_is_filled_in_late_deletes_nothing(outputs):
    store(outputs, "2029-12-15", monthly(1), keep=2)
    assert len(names(outputs.parent)) == len(DAYS) + 1


def test_nothing_but_this_configs_finished_runs_is_deleted(outputs, tmp_path):
    runs = outputs.parent
    (runs / OLD / "notes.txt").write_text("mine")
    (runs / "2027-01-01").mkdir()
    (runs / "2027-01-01" / "result.json").write_text("mine")
    shutil.copytree(runs / MIDDLE[0], runs / "2027-02-01-copy")
    store(outputs, "2027-03-01", monthly(0), name="other")
    with hold(Directory(runs / "2027-04-01")) as unfinished:
        unfinished.write("result.json", b"{}")
    (runs / MIDDLE[0]).rename(tmp_path / "archive")
    (runs / MIDDLE[0]).symlink_to(tmp_path / "archive")
    files = {path for path in tmp_path.rglob("*") if path.is_file()}
    with hold(Directory(runs / MIDDLE[1])):
        store(outputs, TODAY, monthly(1), keep=2)
    assert {path.parent for path in files if not path.exists()} == {runs / OLD}
    assert names(runs / OLD) == ["notes.txt"]


def test_what_a_user_has_put_or_linked_within_a_runs_folders_stays(outputs, tmp_path):
    runs, archive = outputs.parent, tmp_path / "archive"
    for day in (OLD, MIDDLE[0]):
        with hold(Directory(runs / day)) as folder:
            folder.claim(["subsets"])
            folder.directory.write("subsets/0.parquet", b"")
    (runs / OLD / "subsets" / "notes.txt").write_text("mine")
    (runs / MIDDLE[0] / "subsets").rename(archive)
    (runs / MIDDLE[0] / "subsets").symlink_to(archive)
    store(outputs, TODAY, monthly(1), keep=2)
    assert (names(runs / OLD), names(runs / OLD / "subsets")) == (["subsets"], ["notes.txt"])
    assert names(archive) == ["0.parquet"]


def test_an_experiments_day_goes_with_its_last_analysis(tmp_path):
    for day in DAYS:
        store_experiment(
            tmp_path, day, dict.fromkeys(["fire", "theft", *["gone"] * (day == OLD)], monthly(0))
        )
    store_experiment(tmp_path, TODAY, dict.fromkeys(["fire", "theft"], monthly(1)), keep=2)
    assert names(tmp_path) == [OLD, BASELINE, BEFORE, TODAY]
    assert {"gone", "summary.csv", "fire"} & {*names(tmp_path / OLD)} == {"gone", "summary.csv"}


def test_keep_needs_a_folder_for_each_day(tmp_path):
    with pytest.raises(InputError, match=r"monitor\.keep .* has no \{date\}"):
        resolve_settings(write_config(tmp_path, monitor={"keep": 3}))
    assert "{date}" in resolve_settings(write_config(tmp_path, monitor={"keep": 3}, output=None)).outputs


def test_runs_in_object_storage_are_pruned(tmp_path):
    for day in (*DAYS, TODAY):
        store(f"memory://{tmp_path.name}/{{date}}", day, monthly(0), keep=2)
    files = fsspec.filesystem("memory").find(tmp_path.name)
    assert sorted({file.split("/")[2] for file in files}) == [BASELINE, BEFORE, TODAY]
