"""Analyses that share one reading of the data get what each would have read alone."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from shapdist import InputError
from shapdist.config.data_spec import data_spec
from shapdist.config.load import config_from_keys
from shapdist.data.prepare.samples import prepare_samples
from shapdist.data.prepare.sharing import SharedData
from shapdist.data.read import feather, parquet
from shapdist.data.read.delta_log import latest_version

ROWS = 120
ANALYSES = [
    {"response": "y", "predictors": ["x", "zone"]},
    {"response": "absent", "predictors": ["x"]},
    {"response": "z", "predictors": ["C(code)", "zone"], "filter": "x > 0"},
    {"response": "z", "predictors": ["1 * code"]},
    # Without the row that holds a word, the column is one of numbers.
    {"response": "y", "predictors": ["1 * nearly", "zone"], "filter": "order > 70"},
    {"response": "cost", "predictors": ["item"], "stack": {"over": ["y", "z"], "columns": {"cost": "{}"}}},
]


def table():
    rng = np.random.default_rng(0)
    numbers = {name: rng.normal(size=ROWS).round(3) for name in "xyz"}
    return pd.DataFrame(numbers).assign(
        zone=["island"] * 5 + list(rng.choice(["north", "south"], ROWS - 5)),
        code=rng.choice(["01", "1", "2"], ROWS),
        nearly=["unknown", *map(str, rng.integers(9, size=ROWS - 1))],
        order=np.arange(ROWS),
    )


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.astype({"zone": "category"}).to_parquet(path, row_group_size=50),
    "feather": pd.DataFrame.to_feather,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, path),
}


def specs_of(path, analyses):
    return [data_spec(config_from_keys({"data": path, "family": "gaussian"} | keys)) for keys in analyses]


def outcome(spec, shared=None):
    """All that the analysis's sample holds, or its error."""
    try:
        (sample,) = prepare_samples(spec, shared=shared)
    except InputError as error:
        return str(error)
    return [sample.warnings, sample.response.tolist(), [pickle.dumps(term) for term in sample.terms]]


def in_turn(specs, most_bytes=1e9, after_each=lambda: None):
    shared, found = SharedData(specs, most_bytes), []
    for turn, spec in enumerate(specs):
        shared.begin(turn)
        found.append(outcome(spec, shared))
        after_each()
    return found


@pytest.mark.parametrize(
    ("suffix", "few"), [*((name, 1000) for name in WRITERS), ("parquet", 1), ("feather", 1)]
)
def test_the_file_is_needed_only_by_the_first_analysis(tmp_path, monkeypatch, suffix, few):
    for module in (parquet, feather):
        monkeypatch.setattr(module, "FEW_ROWS", few)
    WRITERS[suffix](table(), path := tmp_path / f"a.{suffix}")
    specs = specs_of(path, ANALYSES)
    alone = list(map(outcome, specs))
    assert [isinstance(each, str) for each in alone] == [False, True, False, False, False, False]
    assert in_turn(specs, after_each=lambda: path.unlink(missing_ok=True)) == alone


def test_a_delta_table_is_read_once_and_at_one_version(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(path := tmp_path / "table", table(), partition_by=["zone"])
    specs = specs_of({"delta": str(path)}, ANALYSES)
    shared = SharedData(specs, 1e9)
    first = shared.latest_version(specs[0].source)
    deltalake.write_deltalake(path, table()[:9], mode="append")
    assert shared.latest_version(specs[1].source) == first != latest_version(specs[1].source)
    alone = list(map(outcome, specs))
    assert in_turn(specs, after_each=lambda: shutil.rmtree(path, ignore_errors=True)) == alone


def test_a_query_is_sent_once(database):
    database.put("shared", pa.table(table()))
    specs = specs_of(database.data("SELECT * FROM shared"), ANALYSES)
    alone = list(map(outcome, specs))
    assert [isinstance(each, str) for each in alone] == [False, True, False, False, False, False]
    assert (
        in_turn(specs, after_each=lambda: database.execute("DROP TABLE IF EXISTS shared", "SELECT 1"))
        == alone
    )


def test_columns_that_have_no_room_are_read_later(tmp_path):
    WRITERS["parquet"](table(), path := tmp_path / "a.parquet")
    specs = specs_of(path, ANALYSES)
    alone = list(map(outcome, specs))
    assert in_turn(specs, 0) == alone
    # There is room for the first analysis's three columns.
    assert "no such file" in in_turn(specs, 3 * 8 * ROWS, lambda: path.unlink(missing_ok=True))[2]


def test_each_analysis_finds_its_own_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        table()[["x", "y"]].to_excel(book, sheet_name="first", index=False)
        table()[["x", "y", "z"]][::-1].to_excel(book, sheet_name="second", index=False)
    specs = specs_of(path, [{"response": name, "predictors": "x"} for name in "zyz"])
    assert in_turn(specs) == list(map(outcome, specs))


def test_a_row_of_totals_stops_only_the_analyses_that_keep_it(tmp_path):
    frame = table()[["zone", "x", "y", "order"]]
    frame.loc[ROWS] = ["Total", *frame[["x", "y", "order"]].sum()]
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    keys = {"response": "y", "predictors": ["x", "zone"]}
    specs = specs_of(path, [keys, keys | {"filter": "order < 200"}, keys])
    found = in_turn(specs)
    assert found == list(map(outcome, specs))
    assert [isinstance(each, str) for each in found] == [True, False, True]


def test_a_table_with_as_many_rows_as_columns_is_still_checked_whole(tmp_path):
    table()[["x", "y", "z", "order"]].cov().to_csv(path := tmp_path / "a.csv", index=False)
    found = in_turn(specs_of(path, [{"response": name, "predictors": "x"} for name in "yz"]))
    assert all("covariance or correlation matrix" in each for each in found)
