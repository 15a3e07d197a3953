"""Lakes of every layout: drifting schemas, one huge row group, and tiny, empty or changing files."""

import pickle
from decimal import Decimal
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shapdist import InputError, analyze
from shapdist.data.lake import opening, partitions
from shapdist.data.lake.opening import Unseen, open_lake
from shapdist.data.prepare.samples import prepare_samples
from shapdist.data.read import parquet
from shapdist.partitions.workers import Threads
from tests.data.lakes import (
    assert_as_in_memory,
    assert_refused_as_in_memory,
    learned,
    pieces_of,
    policies,
    spec_of,
    with_gaps,
    write_lake,
)

FRAME = policies(360)


def write_files(folder, frames, **options):
    for index, frame in enumerate(frames):
        table = frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame, preserve_index=False)
        pq.write_table(table, folder / f"part-{index:03}.parquet", **options)
    return folder


def thirds(frame):
    return [frame[start : start + len(frame) // 3] for start in range(0, len(frame), len(frame) // 3)]


@pytest.mark.parametrize(
    "keys", [{"missing": "drop"}, {"missing": "category"}, {"filter": "region != 'north'"}]
)
def test_schemas_may_drift(tmp_path, keys):
    first, second, third = thirds(FRAME)
    drifted = [
        first.drop(columns="urban").astype({"age": "int8", "value": "float32", "start": "datetime64[ms]"}),
        second[second.columns[::-1]].astype({"region": "category", "age": float}).assign(value=None),
        third.assign(cover=third["cover"].cat.rename_categories({"part": "half"}), later="x"),
    ]
    predictors = ["age", "value", "region", "cover", "urban", "start"]
    assert_as_in_memory(write_files(tmp_path, drifted), predictors=predictors, **keys)


def test_a_column_of_numbers_and_of_text_is_refused_or_no_default_predictor(tmp_path):
    first, second, third = thirds(FRAME)
    lake = write_files(tmp_path, [first, second, third.astype({"age": str})])
    assert "in different files" in assert_refused_as_in_memory(lake)
    assert "age" not in assert_as_in_memory(lake, predictors=None).players


def test_default_predictors_are_those_in_memory(tmp_path):
    odd = FRAME.assign(
        number=np.arange(360) * 7,
        name=[None if row % 9 == 0 else f"P{row}" for row in range(360)],
        empty=np.nan,
        lists=[[1]] * 360,
        blob=[b"a"] * 359 + [b"\xff"],
    )
    whole = assert_as_in_memory(write_files(tmp_path, thirds(odd)), predictors=None, filter="grade < 3")
    assert set(whole.players) == set(FRAME.columns) - {"claims"}


@pytest.mark.parametrize(
    "options", [{}, {"use_dictionary": False}, {"dictionary_pagesize_limit": 1, "write_batch_size": 8}]
)
def test_one_row_group_is_shared_among_partitions(tmp_path, monkeypatch, options):
    monkeypatch.setattr(partitions, "_BATCH_ROWS", 32)
    path = write_files(tmp_path, [with_gaps(FRAME, ["region", "age"])], **options) / "part-000.parquet"
    assert [partition.rows for partition in open_lake(spec_of(path)).partitions] == [90] * 4
    whole = assert_as_in_memory(path, filter="value > 3", predictors=["age", "region"])
    threaded = learned(path, Threads(3), filter="value > 3", predictors=["age", "region"])
    assert (
        np.concatenate([piece.response for piece in pieces_of(threaded)]).tolist() == whole.response.tolist()
    )


def test_a_pass_decodes_a_shared_row_group_once(tmp_path, monkeypatch):
    partitioned, readings = learned(write_files(tmp_path, [FRAME])), []
    batches = pq.ParquetFile.iter_batches
    monkeypatch.setattr(
        pq.ParquetFile, "iter_batches", lambda *a, **k: readings.append(1) or batches(*a, **k)
    )
    assert (len(pieces_of(partitioned)), len(readings)) == (4, 1)


def test_tiny_and_empty_files_are_packed_into_partitions(tmp_path):
    frames = [FRAME[start : start + size] for start in range(0, 360, 18) for size in (0, 18)]
    lake = write_files(tmp_path, frames, row_group_size=5)
    (lake / "notes.txt").write_text("Exported on Monday.")
    assert [partition.rows for partition in open_lake(spec_of(lake)).partitions] == [108, 108, 108, 36]
    assert_as_in_memory(lake, filter="year != 2021 and year != 2022")


def test_a_lake_without_rows_is_refused(tmp_path):
    assert "no rows" in assert_refused_as_in_memory(write_files(tmp_path, [FRAME[:0]] * 2))


def test_wide_rows_make_shorter_partitions(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "PARTITION_BYTES", 800)
    lake = open_lake(spec_of(write_files(tmp_path, [FRAME])))
    assert (lake.rows, lake.row_bytes, lake.partitions[0].rows) == (360, 20, 45)


@pytest.mark.parametrize("has_all", [True, False])
def test_an_ordered_factor_has_the_order_of_the_file_that_lists_all_its_categories(tmp_path, has_all):
    orders = [["mid", "high"], ["low", "mid", "high"] if has_all else ["high", "mid"], ["low", "high"]]
    frames = [
        frame.assign(risk=pd.Categorical(np.resize(order, 120), order, ordered=True))
        for frame, order in zip(thirds(FRAME), orders, strict=True)
    ]
    keys = {"response": "risk", "family": "ordered_logit"}
    if has_all:
        assert assert_as_in_memory(write_files(tmp_path, frames), **keys).classes == ("low", "mid", "high")
    else:
        assert "order was lost" in assert_refused_as_in_memory(write_files(tmp_path, frames), **keys)


def test_all_cells_of_a_lake_decide_what_a_column_is(tmp_path):
    frame = FRAME.assign(
        code=FRAME["age"].astype(str).mask(FRAME.index.isin([200, 300]), "unknown"),
        band=pd.Categorical(FRAME["grade"] * 10),
        price=[Decimal(int(age)) / 100 for age in FRAME["age"]],
        long=np.where(FRAME.index < 300, FRAME["grade"], 2**60 + FRAME["grade"]),
        zone=FRAME["start"].dt.tz_localize("Asia/Tokyo"),
    )
    lake = write_files(tmp_path, thirds(frame))
    assert 'in 2 rows, such as "unknown" in data row 201' in assert_refused_as_in_memory(
        lake, predictors=["code"]
    )
    assert_as_in_memory(
        lake, predictors=["code * 1", "band", "price > 0.7", "zone"], filter="code != 'unknown'"
    )
    assert_as_in_memory(lake, predictors=["C(long)"], cluster="long", by="band")
    data = {
        "path": str(lake),
        "na": {"code": ["unknown"], "age": [18, 19], "band": [20], "region": ["South"]},
    }
    assert_as_in_memory(data, predictors=["code * 1", "age", "band", "region"])


def test_the_names_of_folders_are_typed_by_the_rows_that_are_kept(tmp_path):
    for name, frame in zip(
        ["1", "2", "__HIVE_DEFAULT_PARTITION__", "other"], [*thirds(FRAME), FRAME[:3]], strict=True
    ):
        (tmp_path / f"batch={name}").mkdir()
        write_files(tmp_path / f"batch={name}", [frame])
    assert "also text in 3 rows" in assert_refused_as_in_memory(tmp_path, predictors=["batch"])
    assert assert_as_in_memory(tmp_path, predictors=["batch"], filter="batch != 'other'").terms[0].values


def test_a_row_of_totals_in_a_small_file_is_refused(tmp_path):
    frame = FRAME[["claims", "age", "region"]].copy()
    frame.loc[360] = [frame["claims"].sum(), frame["age"].sum(), "Total"]
    lake = write_files(tmp_path, [frame])
    assert "data row 361" in assert_refused_as_in_memory(lake, predictors=["age", "region"])


def test_files_that_the_filter_leaves_out_are_not_opened_again(tmp_path):
    partitioned = learned(write_lake(tmp_path, FRAME), filter="year > 2020")
    (tmp_path / "year=2020/part.parquet").unlink()
    assert sum(piece.rows for piece in pieces_of(partitioned)) == (FRAME["year"] > 2020).sum()


@pytest.mark.parametrize("change", ["replaced", "removed", "cut short"])
def test_a_file_that_changes_is_an_error_and_changes_the_digest(tmp_path, change):
    lake, partitioned = open_lake(spec_of(write_lake(tmp_path, FRAME))), learned(tmp_path)
    assert open_lake(spec_of(tmp_path)).digest == lake.digest
    check = pickle.loads(pickle.dumps(lake.check_access))
    check()
    path = tmp_path / "year=2023/part.parquet"
    content, rows = path.read_bytes(), pd.read_parquet(path)
    path.unlink()
    if change != "removed":
        path.write_bytes(rows[::-1].to_parquet(index=False) if change == "replaced" else content[:500])
    with pytest.raises(InputError, match=r'"year=2023/part.parquet" changed while it was being read'):
        pieces_of(partitioned)
    with pytest.raises(Unseen, match="is not there, or is not the same"):
        check()
    assert change == "cut short" or open_lake(spec_of(tmp_path)).digest != lake.digest


def test_a_file_that_arrives_during_a_run_is_not_mixed_in(tmp_path):
    partitioned = learned(write_lake(tmp_path, FRAME))
    write_files(tmp_path / "year=2020", [FRAME])
    assert sum(piece.rows for piece in pieces_of(partitioned)) == 360


@pytest.mark.parametrize("name", ["", "/part.parquet"])
def test_a_lake_in_memory_has_changed_only_once_it_is_written_again(tmp_path, name):
    url = f"memory://{tmp_path.name}"
    FRAME.to_parquet(f"{url}/part.parquet")
    assert_as_in_memory(url + name)
    partitioned = learned(url + name)
    FRAME.to_parquet(f"{url}/part.parquet")
    with pytest.raises(InputError, match="changed while it was being read"):
        pieces_of(partitioned)


@pytest.mark.parametrize("name", ["", "year=2020/part.parquet"])
def test_a_lake_that_is_read_whole_has_each_footer_read_once(tmp_path, name):
    files = len(list(write_lake(tmp_path, FRAME).iterdir()))
    with mock.patch.object(parquet, "_Footer", wraps=parquet._Footer) as footer:
        analyze(tmp_path / name, response="claims", family="poisson", predictors=["age"], bootstrap=False)
    assert footer.call_count == (1 if name else files)


@pytest.mark.parametrize("name", ["", "year=2020/part.parquet"])
def test_footers_that_were_kept_serve_no_later_version(tmp_path, name):
    lake = open_lake(spec := spec_of(write_lake(tmp_path, FRAME) / name))
    FRAME[:50].to_parquet(tmp_path / "year=2020/part.parquet")
    with pytest.raises(InputError, match="changed while it was being read"):
        prepare_samples(spec, opened=lake.opened)


def test_other_formats_are_no_lakes(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv")
    FRAME.to_feather(tmp_path / "a.feather")
    assert [open_lake(spec_of(tmp_path / name)) for name in ("a.csv", "a.feather")] == [None, None]
