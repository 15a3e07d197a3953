"""A query's text and values, and the keys of a table or a database. Nothing here connects."""

import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapdist import InputError
from shapdist.config.load import config_from_keys, load_config
from shapdist.config.query import Bound, pieces_of

URL = "postgresql://analyst@127.0.0.1/claims"
VALUES = {"date": "2030-03-31", "peril": "theft", "least": 2, "rate": 0.5, "open": True}


def shown(query, values=VALUES):
    pieces = pieces_of(query, values)
    return "".join(f"<{each.text}|{each.kind}>" if isinstance(each, Bound) else each for each in pieces)


def refusal(**data):
    with pytest.raises(InputError) as caught:
        config_from_keys({"data": data, "response": "y", "family": "gaussian"})
    return str(caught.value)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("{date}, {date:%Y-%m}", "<2030-03-31|date>, <2030-03|None>"),
        ("{date - 1 month}::text", "<2030-02-28|date>::text"),
        ("{peril},{least},{rate},{open}", "<theft|None>,<2|integer>,<0.5|numeric>,<true|boolean>"),
        ("'{least}', DATE '{date:%Y-%m-01}'", "<2|None>, <2030-03-01|DATE>"),
        ("start_date>{date}", "start_date><2030-03-31|date>"),
        ("'{other}', '{peril,tpl}', '{\"peril\": 1}'", "'{other}', '{peril,tpl}', '{\"peril\": 1}'"),
        ("'it''s;', E'\\';', $a$;'$a$, \"a;\"", "'it''s;', E'\\';', $a$;'$a$, \"a;\""),
        ("1 /* {peril}; */ + 2; -- it's {date}", "1   + 2"),
    ],
)
def test_values_are_found_where_sql_has_a_value(written, expected):
    assert shown(f"select {written}") == f"select {expected}"


@given(st.text().filter(lambda text: "\0" not in text))
def test_no_value_becomes_text(value):
    assert pieces_of("select {x}", {"x": value}) == ["select", " ", Bound(value, None)]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("delete from claims", "may only read"),
        ("select 1; commit; delete from claims", "may only read"),
        ("-- select\ncopy claims to stdout", "may only read"),
        (";", "may only read"),
        ("select {perl}", '"{perl}" has no value'),
        ("select {peril:%Y}", "has no value"),
        ("select n_{peril}", "cannot be part of the name"),
        ('select "n_{peril}"', "cannot be part of the name"),
        ("select * from {peril}.claims", "cannot be part of the name"),
        ("select 1 where a like '{peril}%'", "|| {peril} ||"),
        ("select {date - 1 decade}", "is not understood"),
        ("select $1", "Write a value as {name}"),
    ],
)
def test_a_query_that_writes_or_cannot_be_bound_is_refused(query, cause):
    message = refusal(database=URL, query=query, parameters={"peril": "theft"})
    assert message.startswith("data.query: ")
    assert cause in message


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:secret@127.0.0.1/claims",
        "postgresql://me:12/secret?secret@127.0.0.1/claims",
        "postgresql://me:secret secret@127.0.0.1/claims",
        "postgresql://me@127.0.0.1/claims?sslmode=require&password=secret",
        "postgresql://me@127.0.0.1/claims?%70assword=secret",
        "host=127.0.0.1 password=secret",
        "mysql://me:secret@127.0.0.1/claims",
    ],
)
def test_a_password_in_the_url_is_refused_and_not_repeated(url):
    message = refusal(database=url, query="select 1")
    assert message.startswith("data.database: ")
    assert "secret" not in message


@pytest.mark.parametrize(
    ("data", "start"),
    [
        ({"path": "a", "delta": "b"}, "data.delta: cannot go with path"),
        ({"path": "a", "version": 0}, "data.version: goes with delta"),
        ({"delta": "a", "skip_rows": 0}, "data.skip_rows: goes with path"),
        ({"delta": "a", "query": "select 1"}, "data.query: goes with database"),
        ({"delta": "s3://key:secret@lake/a"}, "data.delta: has a password"),
        ({"database": URL}, "data.query: is required"),
        ({"query": "select 1"}, "data.database: is required"),
        ({"path": URL}, "data.path: is a database"),
        ({"na": [9]}, "data.path: is required"),
    ],
)
def test_keys_of_different_sources_do_not_mix(data, start):
    assert refusal(**data).startswith(start)


def test_a_config_keeps_its_query_and_gives_it_the_day(tmp_path):
    rest, day = "response: y\nfamily: gaussian\n", datetime.date(2030, 1, 31)
    (path := tmp_path / "job.yaml").write_text(
        f"{rest}data:\n  database: {URL}\n  query: select {{date}}, {{code}}\n  parameters: {{code: 007}}"
    )
    data = load_config(path, day).data
    assert (data.query, data.parameters) == ("select {date}, {code}", {"date": "2030-01-31", "code": "007"})
    path.write_text(f"{rest}data: {{delta: 'tables/{{date}}'}}")
    assert load_config(path, day).data.delta == str(tmp_path.resolve() / "tables" / "2030-01-31")
