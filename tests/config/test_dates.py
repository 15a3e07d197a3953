import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapdist import InputError
from shapdist.config.data_spec import data_spec
from shapdist.config.dates import date_value, dated, dated_condition
from shapdist.config.load import config_from_keys
from shapdist.data.prepare.samples import prepare_samples
from shapdist.pipeline.request import resolve_settings

DAY = dt.date(2024, 3, 31)
WINDOW = "{date - 12 months:%Y-%m} < when <= {date:%Y-%m}"


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("a/{date}.csv", "a/2024-03-31.csv"),
        ("{date:%Y}/{date:%Y-%m}", "2024/2024-03"),
        ("{date - 1 month}", "2024-02-29"),
        ("{date-1year:%y%m}", "2303"),
        ("{date + 1 day} {date - 2 weeks}", "2024-04-01 2024-03-17"),
        ("{dates} {} {update}", "{dates} {} {update}"),
    ],
)
def test_a_placeholder_is_shifted_and_formatted(text, filled):
    assert dated(text, DAY) == filled


@given(st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)), st.integers(-500, 500))
def test_months_are_shifted_as_pandas_shifts_them(day, months):
    expected = (pd.Timestamp(day) + pd.DateOffset(months=months)).date()
    assert date_value(f"{{date{months:+} months}}", day) == expected


@pytest.mark.parametrize(
    ("condition", "filled"),
    [
        ("day > {date} - 30", "day > 2024-03-31 - 30"),
        ("month == {date:%Y-%m}", 'month == "2024-03"'),
        ("month == '{date:%Y-%m}'", "month == '2024-03'"),
        ("day >= {date:%Y-%m}-01", "day >= 2024-03-01"),
        ("period <= {date:%Y%m}", "period <= 202403"),
        ("sold_{date:%b} > 0 and `in {date:%Y-%m}`", "sold_Mar > 0 and `in 2024-03`"),
    ],
)
def test_a_month_in_a_condition_is_never_a_subtraction(condition, filled):
    assert dated_condition(condition, DAY) == filled


@pytest.mark.parametrize("wrong", ["{date:%Y-%M}", "{date:}", "{date - 1}", "{date - 9999 years}"])
def test_a_wrong_placeholder_is_refused_with_its_line(tmp_path, wrong):
    (tmp_path / "a.yaml").write_text(f"data: a.csv\nresponse: y\nfamily: poisson\nfilter: x < {wrong}")
    with pytest.raises(InputError, match=r"a\.yaml, line 4: filter: \"\{date"):
        resolve_settings(tmp_path / "a.yaml")


def test_a_folder_may_be_named_by_its_month(tmp_path):
    text = "data: '{date - 1 month:%Y-%m}.csv'\nresponse: y\nfamily: poisson\n"
    (tmp_path / "a.yaml").write_text(text)
    assert resolve_settings(tmp_path / "a.yaml").outputs == "runs/a/{date}"
    (tmp_path / "a.yaml").write_text(text + "output: out/{date:%Y-%m}")
    settings = resolve_settings(tmp_path / "a.yaml", date=DAY)
    assert settings.config.data.path == str(tmp_path.resolve() / "2024-02.csv")
    assert settings.output == str(tmp_path.resolve() / "out" / "2024-03")


MOMENTS = pd.Series(pd.date_range("2023-01-01 23:00", "2024-06-01", freq="D"))
FORMS = {
    "times": MOMENTS,
    "days": MOMENTS.dt.date,
    "days as text": MOMENTS.dt.strftime("%Y-%m-%d"),
    "months as text": MOMENTS.dt.strftime("%Y-%m"),
    "periods": MOMENTS.dt.to_period("M"),
}


def kept(when, condition, day):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"when": when, "x": rng.normal(size=len(when)), "y": rng.normal(size=len(when))})
    keys = {"response": "y", "family": "gaussian", "predictors": "x"}
    config = config_from_keys(keys | {"filter": dated_condition(condition, day)})
    return MOMENTS[prepare_samples(data_spec(config), frame)[0].position]


@pytest.mark.parametrize("form", FORMS)
def test_one_line_keeps_twelve_whole_months(form):
    rows = kept(FORMS[form], WINDOW, dt.date(2024, 3, 1))
    assert (str(rows.min().date()), str(rows.max().date()), len(rows)) == ("2023-04-01", "2024-03-31", 366)
    # A window may begin before the data do.
    assert len(kept(FORMS[form], WINDOW, dt.date(2023, 2, 1))) == 59
    assert len(kept(FORMS[form], "when in [{date:%Y-%m}, '2023-02']", DAY)) == 59
    assert len(kept(FORMS[form].where(MOMENTS.dt.year == 2024), "when != {date:%Y-%m}", DAY)) == 121


def test_beside_a_day_a_month_stands_for_its_first_day():
    rows = kept(FORMS["months as text"], "{date - 12 months} <= when < {date}", dt.date(2024, 3, 1))
    assert (str(rows.min().date()), str(rows.max().date())) == ("2023-03-01", "2024-02-29")


@pytest.mark.parametrize(
    ("when", "condition"),
    [
        (FORMS["days as text"].where(MOMENTS.index != 3, "unknown"), WINDOW),
        (MOMENTS.dt.strftime("%Y/%m/%d"), WINDOW),
        (MOMENTS.dt.strftime("%d.%m.%Y"), "when < {date}"),
        (FORMS["months as text"].str.replace("-0", "-"), WINDOW),
    ],
)
def test_text_that_does_not_sort_as_dates_do_gives_no_window(when, condition):
    with pytest.raises(InputError, match="compares a date with text such as"):
        kept(when, condition, DAY)


def test_seasons_are_still_compared_as_text():
    assert len(kept(MOMENTS.dt.year.map({2023: "2010-11", 2024: "2012-13"}), "when > '2010-11'", DAY)) == 152


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"filter": "when > {date:%Y-%m} - 12"}, "would count days"),
        ({"predictors": ["{date} - when"]}, "filled in only under data, filter"),
        ({"filter": "n_{peril} > 0"}, "only by a config's grid"),
    ],
)
def test_a_placeholder_that_cannot_mean_what_it_seems_to_is_refused(keys, cause):
    config = config_from_keys({"response": "y", "family": "gaussian"} | keys)
    with pytest.raises(InputError, match=cause):
        prepare_samples(data_spec(config), pd.DataFrame({"when": MOMENTS, "y": MOMENTS.dt.day}))
