import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.data.samples import PREDICTORS, assert_holds, cells, refusal, sample, survey, term

FRAME = survey()


def saved(folder, text, name="survey.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def with_column(folder, column, separator=","):
    """A file in which nothing but the column itself shows a decimal mark."""
    frame = pd.DataFrame({"visits": np.arange(len(column)) % 3, "x": column})
    return saved(folder, frame.to_csv(index=False, sep=separator))


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    notation=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", ",,"]),
    title=st.lists(
        st.sampled_from([[], ["Visits, spring; all"], ["Exported", "2024-03-01"], ["visits"]]), max_size=3
    ),
    padded=st.booleans(),
    thousands=st.sampled_from([None, "other", " ", "\u202f", "'"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    empty_rows=st.lists(st.integers(0, 60), max_size=3),
    spaces=st.booleans(),
    upper=st.booleans(),
    listed=st.booleans(),
)
def test_any_way_of_saving_gives_the_same_rows(
    tmp_path_factory, notation, title, padded, thousands, line_end, empty_rows, spaces, upper, listed
):
    separator, decimal = notation
    group = {None: "", "other": "," if decimal == "." else "."}.get(thousands, thousands)

    def line(row):
        row = [
            f"{cell:_}".replace(".", decimal).replace("_", group) if isinstance(cell, float) else cell
            for cell in row
        ]
        row = [f" {cell}  " if spaces else str(cell) for cell in row + [""] * (4 - len(row)) * padded]
        return separator.join(f'"{cell}"' if separator in cell else cell for cell in row)

    body = FRAME.values.tolist()
    for position in empty_rows:
        body.insert(position, [])
    header = [name.upper() if upper else name for name in FRAME]
    path = saved(tmp_path_factory.mktemp("saved"), line_end.join(map(line, [*title, header, *body])))
    prepared = sample(path, predictors=PREDICTORS if listed else None)
    assert_holds(prepared, FRAME.rename(columns={n: n.upper() for n in PREDICTORS if upper and not listed}))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text_is_read_and_a_cut_one_refused(tmp_path, suffix, module):
    path = tmp_path / f"survey.CSV.{suffix}"
    path.write_bytes(module.compress(FRAME.to_csv(index=False).encode()))
    assert_holds(sample(path), FRAME)
    path.write_bytes(path.read_bytes()[:-200])
    assert "cannot be read" in refusal(path)


def test_a_zip_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "survey.zip", "w") as archive:
        archive.writestr("survey.csv", FRAME.to_csv(index=False))
    assert_holds(sample(tmp_path / "survey.zip"), FRAME)
    with zipfile.ZipFile(tmp_path / "survey.zip", "a") as archive:
        archive.writestr("other.csv", "a,b")
    assert "other.csv" in refusal(tmp_path / "survey.zip")


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_an_encoding_is_never_guessed(tmp_path, encoding):
    path = saved(tmp_path, "Title\n" + FRAME.to_csv(index=False), encoding=encoding)
    assert "encoding" in refusal(path)
    assert_holds(sample({"path": path, "encoding": encoding}), FRAME)


def test_a_wrong_byte_far_down_points_to_encoding(tmp_path):
    text = "visits,region\n" + "1,a\n2,b\n" * 20_000 + "3,Zürich\n"
    assert "encoding" in refusal(saved(tmp_path, text, encoding="windows-1252"))


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize(("late", "value"), [("2.5", 2.5), ("1 234.5", 1234.5), (" 7 ", 7), ("(3)", -3)])
def test_all_cells_decide_a_type(tmp_path, separator, late, value):
    path = with_column(tmp_path, ["1", "2"] * 500 + [late, "1"], separator)
    assert cells(sample(path), "x")[-2] == value


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["$1,200.50", "-$3.00", "($4.25)"], [1200.5, -3, -4.25]),
        (["1.200,5 €", "−3 €", "4 €"], [1200.5, -3, 4]),
        (["12%", "7.5 %", "0%"], [0.12, 0.075, 0]),
        (["1,234", "12,34,567", "5"], [1234, 1234567, 5]),
        (["1,234", "0,5", "5"], [1.234, 0.5, 5]),
        (["1.234", "2.500", "5"], [1.234, 2.5, 5]),
        (["1E+03", ".5", "+2."], [1000, 0.5, 2]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, written, numbers):
    assert_allclose(cells(sample(with_column(tmp_path, written)), "x"), numbers)


@pytest.mark.parametrize(
    ("cell", "separator"), [("1,234", ","), ("1,234", ";"), ("1.234", ";"), ("1.234", "\t")]
)
def test_a_number_that_can_be_read_in_two_ways_names_the_key(tmp_path, cell, separator):
    path = with_column(tmp_path, ["5", cell, "17"], separator)
    assert all(word in refusal(path) for word in (cell, "row 2", "decimal"))
    for mark in ".,":
        assert cells(sample({"path": path, "decimal": mark}), "x")[1] == (1.234 if mark in cell else 1234)


def test_another_column_settles_the_decimal_mark(tmp_path):
    path = saved(tmp_path, "visits;x;z\n1;1.234;0,5\n0;5;1\n2;17;2\n")
    assert cells(sample(path, predictors=["x"]), "x")[0] == 1234


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["2.5", "3,5"] * 10, "decimal mark"),
        ([f"{n % 25} kg" for n in range(100)], "with a unit"),
        (["2024-01-02", "2024-01-03"] * 10 + ["unknown"], 'also "unknown" in data row 21'),
        (["2024-01-02", "2024-01-03"] * 10 + ["0000-00-00"], "impossible"),
        (["2024-01-02", "25/01/2024"] * 10, "several forms"),
    ],
)
def test_numbers_and_dates_never_become_a_factor_in_silence(tmp_path, written, cause):
    assert cause in refusal(with_column(tmp_path, written))


def test_a_list_of_answers_is_no_number(tmp_path):
    path = saved(tmp_path, 'visits,x,owns\n1,2.5,"1,2"\n0,3.5,"1,3"\n2,1.5,1\n')
    assert '"1,2" in data row 1' in refusal(path)
    assert term(sample(path, predictors=["C(owns)"]), "C(owns)").levels == ("1", "1,2", "1,3")


def test_a_space_may_come_before_a_quote(tmp_path):
    lines = [", ".join(f'"{cell}"' for cell in row) for row in [FRAME.columns, *FRAME.values]]
    assert_holds(sample(saved(tmp_path, "\n".join(lines))), FRAME)


def test_very_many_names_are_clusters_but_no_predictor(tmp_path):
    names = [f"K{n}{pad}" for n in range(66_000) for pad in ("", " ")] + [""]
    path = saved(
        tmp_path, "visits,x,id\n" + "".join(f"{n % 3},{n % 7},{name}\n" for n, name in enumerate(names))
    )
    assert sample(path, cluster="id").cluster.tolist() == [n // 2 for n in range(132_000)]
    assert "66,000 levels" in refusal(path)


def test_mixed_currencies_are_refused(tmp_path):
    assert "mixes the units" in refusal(with_column(tmp_path, ["$5", "€6", "$7"]))


def test_na_is_missing_among_numbers_and_a_level_among_words(tmp_path):
    path = saved(tmp_path, "visits,x,region\n1,NA,EU\n2,n/a,NA\n0,3,NA\n4,-99,EU\n3,5,EU\n1,6,EU\n")
    prepared = sample(path)
    assert (prepared.rows_dropped, term(prepared, "region").levels) == (2, ("EU", "NA"))
    assert any('"NA" as a level' in warning for warning in prepared.warnings)
    assert cells(sample({"path": path, "na": ["NA", -99]}), "x").tolist() == [5, 6]


def test_stray_text_is_named_and_can_be_overruled(tmp_path):
    path = with_column(tmp_path, [*map(str, range(30)), "see note", "3"])
    assert '"see note" in data row 31' in refusal(path)
    assert '"see note"' in refusal(path, predictors=["log1p(x)"])
    assert len(term(sample(path, predictors=["C(x)"]), "C(x)").levels) == 31
    assert cells(sample({"path": path, "na": "see note"}), "x").tolist() == [*range(30), 3]
    assert cells(sample(path, filter='x != "see note"'), "x").tolist() == [*range(30), 3]


def test_one_frequent_word_among_many_numbers_is_no_factor(tmp_path):
    assert '"unknown"' in refusal(with_column(tmp_path, [*map(str, range(30)), *["unknown"] * 60]))


@pytest.mark.parametrize("other", ["north", "North.", "Ｎｏｒｔｈ"])
def test_levels_that_are_one_word_in_two_spellings_are_refused(tmp_path, other):
    path = with_column(tmp_path, ["North", other, "South"] * 3)
    assert "letter case" in refusal(path)
    assert len(term(sample(path, predictors=["C(x)"]), "C(x)").levels) == 3


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y", "%Y-%m-%d %H:%M"]
)
def test_dates_are_days(tmp_path, form):
    days = pd.to_datetime(["1970-01-03", "1970-02-01", "1970-01-25"])
    assert cells(sample(with_column(tmp_path, days.strftime(form))), "x").tolist() == [2, 31, 24]


def test_dates_whose_day_and_month_could_swap_are_refused(tmp_path):
    assert "year-month-day" in refusal(with_column(tmp_path, ["01/02/2024", "03/04/2024", "05/04/2024"]))


def test_long_identifiers_stay_apart(tmp_path):
    path = saved(tmp_path, "visits,x,id\n" + "".join(f"{n % 3},{n}.5,{10**17 + n // 2}\n" for n in range(8)))
    assert sample(path, cluster="id").cluster.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_an_empty_row_is_no_dropped_row(tmp_path):
    prepared = sample(saved(tmp_path, "visits,x,note\n1,2,\n,,\n,,late\n0,3,\n\n"), predictors=["x"])
    assert (prepared.rows, prepared.rows_dropped) == (2, 1)


def test_an_index_without_a_header_is_no_predictor(tmp_path):
    assert sample(saved(tmp_path, FRAME.to_csv())).players == tuple(PREDICTORS)
    as_r_writes = FRAME.set_axis(FRAME.index + 1).to_csv(sep=" ", index_label=False)
    assert_holds(sample(saved(tmp_path, as_r_writes)), FRAME)


def test_a_row_of_totals_is_refused(tmp_path):
    totals = f"{FRAME.visits.sum()},{FRAME.tenure.sum():.1f},,Total\n"
    assert "total" in refusal(saved(tmp_path, FRAME.to_csv(index=False) + totals))


def test_a_note_below_the_rows_is_quoted(tmp_path):
    assert "Source: clinic" in refusal(saved(tmp_path, FRAME.to_csv(index=False) + "Source: clinic\n"))


@pytest.mark.parametrize("row", [20, 900])
@pytest.mark.parametrize("closed", [True, False])
def test_an_open_quote_cannot_swallow_rows(tmp_path, row, closed):
    notes = ["fine"] * 1000
    notes[row], notes[row + 5] = '"so so', 'size 5"' if closed else "fine"
    path = saved(
        tmp_path, "visits,x,note\n" + "".join(f"{n % 3},{n}.5,{note}\n" for n, note in enumerate(notes))
    )
    assert f"data row {row + 1} opens a quote" in refusal(path, predictors=["x"])


def test_a_note_may_span_lines(tmp_path):
    frame = FRAME.assign(note="Dear all,\nred, green, blue, grey, and white\n")
    assert_holds(sample(saved(tmp_path, frame.to_csv(index=False)), predictors=PREDICTORS), FRAME)


def test_hints_overrule_what_is_found(tmp_path):
    path = saved(tmp_path, "visits:tenure:income:region\n" + FRAME.to_csv(index=False, sep=":"))
    assert_holds(sample({"path": path, "separator": ":", "skip_rows": 1}), FRAME)


@pytest.mark.parametrize(("text", "cause"), [("", "empty"), ("\n,,\n", "empty"), ("visits,x\n", "no rows")])
def test_a_file_without_rows_is_refused_by_name(tmp_path, text, cause):
    message = refusal(saved(tmp_path, text))
    assert "survey.csv" in message
    assert cause in message


def test_a_nul_is_named(tmp_path):
    text = FRAME.to_csv(index=False)
    assert "NUL" in refusal(saved(tmp_path, text[:100] + "\0" + text[100:]))


def test_an_accent_stored_in_two_ways_is_one_level(tmp_path):
    path = with_column(tmp_path, ["Z\u00fcrich", "Zu\u0308rich", "Bern"] * 3)
    assert cells(sample(path), "x").tolist() == ["Z\u00fcrich", "Z\u00fcrich", "Bern"] * 3
