"""Queries of a real PostgreSQL server."""

import socket
import sys
import traceback

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from shapdist import InputError
from shapdist.config.load import config_from_keys
from shapdist.data.read.files import open_reader
from shapdist.data.read.reader import Unusable
from tests.data.samples import assert_holds, refusal, sample, survey
from tests.postgres import PASSWORD


def column_of(data):
    source = config_from_keys({"data": data, "response": "y", "family": "gaussian"}).data
    with open_reader(source, ()) as reader:
        return reader.column(0)


def cells_of(data):
    column = column_of(data)
    if column.is_factor:
        return [column.levels[code] if code >= 0 else None for code in column.values]
    return column.values.tolist()


@pytest.fixture
def visits(database):
    database.put("visits", pa.Table.from_pandas(survey()))
    return database


def test_a_query_gives_its_rows(visits):
    assert_holds(sample(visits.data("SELECT * FROM visits; -- all of them")), survey())
    assert sample(visits.data("TABLE visits") | {"na": {"region": "North"}}).rows == 40


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("0.70::numeric(5, 2)", 0.7),
        ("-12345678.000000012345::numeric", -12345678.000000012345),
        ("0.00001::numeric", 1e-5),
        ("100000000::numeric", 1e8),
        ("'NaN'::numeric", np.nan),
        ("1.5::real", 1.5),
        ("date '1970-01-03'", 2),
        ("date '9999-12-31'", 2932896),
        ("timestamp '1970-01-02 06:00'", 1.25),
        ("timestamptz '1970-01-02 08:00+02'", 1.25),
        ("time '06:30'", 6.5),
        ("interval '1 year 1 month 2 days 6 hours'", 397.5),
        ("interval '-13 months'", -395.25),
    ],
)
def test_a_number_or_a_time_is_read_as_parquet_would_be(database, value, expected):
    assert_allclose(cells_of(database.data(f"SELECT {value} UNION ALL SELECT NULL")), [expected, np.nan], 0)


def test_other_types_become_levels(database):
    database.execute("DROP TYPE IF EXISTS cover", "CREATE TYPE cover AS ENUM ('part', 'full')")
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    for value, level in {"'full'::cover": "full", "'007'::char(9)": "007", f"'{key}'::uuid": key}.items():
        assert cells_of(database.data(f"SELECT {value} UNION ALL SELECT NULL")) == [level, None]
    assert column_of(database.data("SELECT 9007199254740993::numeric")).exact == [2**53 + 1]


@pytest.mark.parametrize(
    "value", ["1.25::money", "point(1, 2)", "ARRAY[1]", "date 'infinity'", "timestamp '-infinity'"]
)
def test_a_value_that_would_be_misread_is_refused(database, value):
    with pytest.raises(Unusable):
        column_of(database.data(f"SELECT {value}"))


@pytest.mark.parametrize(
    "condition",
    [
        "day = {date}",
        "day - 365 = {date} - interval '1 year'",
        "day = {date + 2 days} - {two}",
        "day - 30 = {date:%Y-%m-01} AND year = {date:%Y} AND month = {date:%Y-%m}",
        "day = DATE '{date}' AND code = {code} AND code <> {other}",
        "year * {half} = 1015 AND {yes} AND name = {name}",
    ],
)
def test_values_are_bound_with_the_types_of_literals(database, condition):
    row = (
        "date '2030-01-31' AS day, 2030 AS year, '2030-01' AS month, 'ab'::char(2) AS code, 'O''Neil' AS name"
    )
    values = {"date": "2030-01-31", "two": 2, "code": "ab", "other": "abc", "half": 0.5, "yes": True}
    query = f"SELECT count(*) FROM (SELECT {row}) AS one WHERE {condition}"
    assert cells_of(database.data(query, name="O'Neil", **values)) == [1]


def test_a_value_is_not_in_the_text_that_the_server_gets(database):
    query = "SELECT current_query() WHERE {region} <> ''"
    (text,) = cells_of(database.data(query, region="x' OR 'a' = 'a"))
    assert "$1" in text
    assert "OR" not in text


@pytest.mark.parametrize(
    "query",
    [
        "WITH gone AS (DELETE FROM visits RETURNING *) SELECT * FROM gone",
        "WITH gone AS (DELETE FROM visits WHERE region <> {name} RETURNING *) SELECT * FROM gone",
        "SELECT emptied()",
        "SELECT * INTO copied FROM visits",
    ],
)
def test_a_query_cannot_write(visits, query):
    visits.execute(
        "CREATE OR REPLACE FUNCTION emptied() RETURNS int AS 'DELETE FROM visits RETURNING 1' LANGUAGE sql"
    )
    assert "A query may only read." in refusal(visits.data(query, name="x"))
    assert visits.execute("SELECT count(*), to_regclass('copied') IS NULL FROM visits") == [(60, True)]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT regoin FROM visits", 'column "regoin" does not exist. Perhaps you meant'),
        ("SELECT 1 / (visits - visits) FROM visits", "division by zero"),
        ("SELECT * FROM visits WHERE visits = {name}", "invalid input syntax for type bigint"),
        ("SELECT * FROM visits WHERE region = {name}", "the query gives no rows"),
        ("SELECT concat({name}, 'a')", "CAST({name} AS text)"),
        ("SELECT * FROM {name}", "cannot name a table"),
        ("SELECT tenure FROM visits", 'there is no column "visits"'),
    ],
)
def test_a_failure_is_one_line_with_its_cause(visits, query, cause):
    message = refusal(visits.data(query, name="x"))
    assert message.startswith(visits.url.replace("analyst@", "") + ": ")
    assert cause in message
    assert "\n" not in message


def test_no_failure_to_connect_shows_the_password(database, monkeypatch):
    def failure(url):
        with pytest.raises(InputError, match="cannot be reached") as caught:
            sample({"database": url, "query": "SELECT 1"})
        assert "hunter2" not in "".join(traceback.format_exception(caught.value))
        return str(caught.value)

    assert '"absent" does not exist' in failure(database.url.removesuffix("postgres") + "absent")
    assert "invalid URI query parameter" in failure(f"{database.url}?colour=red")
    failure(database.url.replace("@", "@["))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "refused" in failure(f"postgresql://analyst@127.0.0.1:{deaf.getsockname()[1]}/postgres")
    monkeypatch.setenv("PGPASSWORD", PASSWORD + "!")
    assert "password authentication failed" in failure(database.url)


def test_the_missing_extra_is_named(database, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)
    assert "shapdist[postgresql]" in refusal(database.data("SELECT 1"))
