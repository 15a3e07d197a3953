"""Delta tables, in memory and in partitions."""

import datetime as dt
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from shapdist.data.lake import opening, samples
from tests.data.deltas import added, commit, deleting, field, metadata, numbered, protocol
from tests.data.lakes import assert_as_in_memory, assert_refused_as_in_memory, spec_of
from tests.data.samples import assert_holds, cells, refusal, sample, survey, while_reading

deltalake = pytest.importorskip("deltalake")
FRAME = survey(300)
TABLE = pa.Table.from_pandas(FRAME)
FIELDS = [field(each.name, each.type) for each in TABLE.schema]


@pytest.fixture(autouse=True)
def _tiny_partitions(monkeypatch):
    monkeypatch.setattr(opening, "PARTITION_ROWS", 37)
    monkeypatch.setattr(samples, "OUTLINE_ROWS", 12)


def on_both_routes(folder, version=None, **keys):
    keys = {"response": "visits", "predictors": None} | keys
    return assert_as_in_memory({"delta": str(folder), "version": version}, **keys)


def test_each_version_has_its_own_rows(tmp_path):
    deltalake.write_deltalake(tmp_path, other := survey(seed=1))
    deltalake.write_deltalake(tmp_path, FRAME[:200], mode="overwrite")
    deltalake.write_deltalake(tmp_path, pa.Table.from_pandas(FRAME[200:]), mode="append")
    assert_holds(on_both_routes(tmp_path), FRAME)
    deltalake.DeltaTable(tmp_path).create_checkpoint()
    for version, frame in enumerate([other, FRAME[:200], FRAME]):
        assert_holds(on_both_routes(tmp_path, version), frame)
    assert "has no version 3. Its latest is 2." in refusal({"delta": tmp_path, "version": 3})
    deltalake.DeltaTable(tmp_path).vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert "VACUUM" in refusal({"delta": tmp_path, "version": 0})


def test_a_write_does_not_disturb_a_read(tmp_path, monkeypatch):
    deltalake.write_deltalake(tmp_path, FRAME)
    while_reading(monkeypatch, lambda: deltalake.write_deltalake(tmp_path, survey(seed=1), mode="overwrite"))
    assert_holds(sample({"delta": tmp_path}), FRAME)


@pytest.mark.parametrize(
    "values",
    [
        ["007", "07", None],
        ["100%20 a/b", "Zürich: x=1+1", None],
        [9, 10, None],
        [False, True, None],
        [Decimal("0.70"), Decimal("12.25"), None],
        [dt.date(2030, 1, 31), dt.date(2030, 2, 1), None],
        [dt.datetime(2030, 1, 31, hour, tzinfo=dt.UTC) for hour in (6, 18)],
    ],
    ids=repr,
)
def test_a_partition_column_is_read_as_if_the_files_held_it(tmp_path, values):
    table = TABLE.append_column(
        "part", pa.array([value for value in values for _ in range(300 // len(values))])
    )
    deltalake.write_deltalake(folder := tmp_path / "my table", table, partition_by="part")
    found, expected = on_both_routes(folder, filter="tenure > 2"), sample(table, filter="tenure > 2")
    for name in ("part", "income"):
        assert_array_equal(cells(found, name), cells(expected, name))


@pytest.mark.parametrize("seed", range(4))
def test_deleted_rows_are_left_out(tmp_path, seed):
    rng = np.random.default_rng(seed)
    # The last rows of one file stay, and all those of a stretch and of a level go.
    gone = (rng.random(300) < 0.2) | (FRAME.region == "North") | (abs(FRAME.index - 70) < 45)
    gone[180:200] = FRAME.region[180:200] == "North"
    size = int(rng.choice([10, 90, 300]))
    files = [
        added(tmp_path, f"{start}.parquet", TABLE[start : start + 200], row_group_size=size)
        for start in (0, 200)
    ]
    commit(tmp_path, protocol("deletionVectors"), metadata(FIELDS), *files)
    before = opening.open_lake(spec := spec_of({"delta": tmp_path}, response="visits", predictors=None))
    for file, own in zip(files, (gone[:200], gone[200:]), strict=True):
        commit(tmp_path, *deleting(tmp_path, file, np.flatnonzero(own)))
    found = on_both_routes(tmp_path)
    assert_holds(found, FRAME[~gone])
    assert "North" not in found.terms[-1].levels
    assert_holds(on_both_routes(tmp_path, filter="tenure > 5"), FRAME[~gone & (FRAME.tenure > 5)])
    assert_holds(on_both_routes(tmp_path, 0), FRAME)
    assert opening.open_lake(spec).digest != before.digest


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_have_the_tables_names(tmp_path, mode):
    def fields(names):
        pairs = enumerate(zip(names, TABLE.schema.types, strict=True), 1)
        return [field(name, kind, number, f"col-{number}") for number, (name, kind) in pairs]

    # By number, a file's names count for nothing.
    stored = ["col-1", "col-2", "col-3"] if mode == "name" else ["col-3", "col-1", "col-2"]
    files = [
        added(
            tmp_path,
            f"{9 - index}/a.parquet",
            numbered(pa.table(rows).select([0, 1, 2]), stored),
            {"col-4": region},
        )
        for index, (region, rows) in enumerate(FRAME.groupby("region"))
    ]
    commit(tmp_path, protocol("columnMapping"), metadata(fields(FRAME.columns), ["region"], mode), *files)
    commit(tmp_path, metadata(fields(swapped := ["visits", "income", "tenure", "area"]), ["area"], mode))
    expected = FRAME.sort_values("region", kind="stable")
    assert_holds(on_both_routes(tmp_path, 0), expected)
    assert_holds(on_both_routes(tmp_path), expected.set_axis(swapped, axis=1))


def test_older_files_lack_a_new_column_and_have_narrower_types(tmp_path):
    old = pa.table(FRAME[:100].drop(columns="region").astype({"visits": "int32"}).assign(dropped=1.5))
    files = [added(tmp_path, "a.parquet", old), added(tmp_path, "b.parquet", TABLE[100:])]
    commit(tmp_path, protocol(), metadata(FIELDS), *files)
    assert_holds(on_both_routes(tmp_path, predictors=["income"]), FRAME[["visits", "income"]])
    found = on_both_routes(tmp_path)
    assert (found.players, found.rows_dropped) == (("tenure", "income", "region"), 100)


def test_a_column_of_lists_is_no_predictor(tmp_path):
    deltalake.write_deltalake(tmp_path, TABLE.append_column("codes", pa.array([[1, 2]] * 300)))
    assert "It is not a predictor" in on_both_routes(tmp_path).warnings[0]


def test_what_cannot_be_read_is_refused_with_the_reason(tmp_path, monkeypatch):
    file = added(tmp_path / "plain", "a.parquet", TABLE)
    assert "no _delta_log" in refusal({"delta": tmp_path / "plain"})
    assert 'Did you mean "plain"' in refusal({"delta": tmp_path / "plan"})
    commit(tmp_path / "future", protocol("timeWarp"), metadata(FIELDS))
    assert "timeWarp" in refusal({"delta": tmp_path / "future"})
    commit(tmp_path / "empty", protocol(), metadata(FIELDS))
    empty = {"delta": tmp_path / "empty"}
    assert "there are no rows" in assert_refused_as_in_memory(empty, response="visits", predictors=None)
    assert "data: {delta: PATH}" in refusal(tmp_path / "empty")
    file["add"]["path"] = (tmp_path / "plain" / "a.parquet").as_uri()
    commit(tmp_path / "clone", protocol(), metadata(FIELDS), file)
    assert "shallow clone" in refusal({"delta": tmp_path / "clone"})
    commit(tmp_path / "empty", {"add": 1})
    assert "its log cannot be read" in refusal({"delta": tmp_path / "empty"})
    monkeypatch.setitem(sys.modules, "deltalake", None)
    assert "shapdist[delta]" in refusal({"delta": tmp_path / "empty"})
