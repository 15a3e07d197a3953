import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapdist import InputError, Result, load
from shapdist.engine.place import Place
from shapdist.results.folder import hold
from shapdist.results.stored import importance_csv


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def leave_run(place, fingerprint):
    with hold(place, fingerprint) as folder:
        folder.write("result.json", fingerprint.encode())
        folder.claim(["subsets"])
        for name in "abc":
            place.write(f"subsets/{name}.parquet", fingerprint.encode())


def test_another_jobs_run_moves_aside_whole_and_the_users_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    leave_run(Place(tmp_path), "old")
    before = files(tmp_path)
    leave_run(Place(tmp_path), "new")
    (earlier,) = (tmp_path / "earlier").iterdir()
    assert files(earlier) | {"notes.txt": b"mine"} == before
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "result.json").read_text() == "new"


@pytest.mark.parametrize("moves", range(3))
def test_an_interrupted_move_is_finished_by_the_next_run(tmp_path, moves):
    class Interrupted(Place):
        left = moves

        def move(self, *arguments):
            if not self.left:
                raise KeyboardInterrupt
            self.left -= 1
            super().move(*arguments)

    leave_run(Place(tmp_path), "old")
    before = files(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        leave_run(Interrupted(tmp_path), "new")
    leave_run(Place(tmp_path), "new")
    (earlier,) = (tmp_path / "earlier").iterdir()
    assert files(earlier) == before


@pytest.mark.parametrize("name", ["result.json", "manifest.json", "subsets/mine.txt"])
def test_a_users_file_by_one_of_our_names_is_refused_and_kept(tmp_path, name):
    Place(tmp_path).write(name, b'{"format": 1, "mine": true}')
    with pytest.raises(InputError, match=name.partition("/")[0]):
        leave_run(Place(tmp_path), "job")
    assert files(tmp_path)[name] == b'{"format": 1, "mine": true}'


def test_without_locks_the_later_run_takes_over_and_the_earlier_cannot_write(tmp_path):
    place = Place(f"memory://{tmp_path.name}")
    with hold(place, "first") as first, hold(place, "second") as second:
        with pytest.raises(InputError, match="taken this folder over"):
            first.write("result.json", b"first")
        second.write("result.json", b"second")
    assert place.read("result.json") == b"second"


def test_a_file_as_the_folder_is_refused(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="cannot be written here"):
        leave_run(Place(tmp_path / "out"), "job")


def test_loading_names_what_is_wrong_with_a_folder(tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        load(tmp_path)
    leave_run(Place(tmp_path), "job")
    with pytest.raises(InputError, match="has not finished"):
        load(tmp_path)


def test_a_newer_format_is_neither_read_nor_overwritten(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 2}))
    for attempt in (lambda: load(tmp_path), lambda: leave_run(Place(tmp_path), "job")):
        with pytest.raises(InputError, match=r"format 2.*Upgrade"):
            attempt()
    assert files(tmp_path) == {"manifest.json": b'{"format": 2}'}


@given(st.text("=+-@\t\r\n \"',;aé1(", min_size=1))
def test_a_players_name_is_never_a_formula_in_the_csv(name):
    result = Result({"importance": {name: {"shapley": -0.5, "rank": 1}}})
    _, (cell, shapley, _) = csv.reader(io.StringIO(importance_csv(result).decode("utf-8-sig"), newline=""))
    assert cell in (name, f"'{name}")
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert shapley == "-0.5"
