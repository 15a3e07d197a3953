"""The rows that a query gives, read from PostgreSQL through ADBC."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from shapdist.config.password import VARIABLE, database_password
from shapdist.config.query import Bound, pieces_of
from shapdist.config.source import Source
from shapdist.config.wording import without_credentials
from shapdist.data.column import Column
from shapdist.data.read.arrow import column_from_arrow
from shapdist.data.read.file_reader import FEW_ROWS, FileReader
from shapdist.data.read.reader import Unreachable
from shapdist.data.read.sql_types import plain_array
from shapdist.errors import InputError

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

CONNECT_SECONDS = 20
# Parallel and shared scans give the same rows in another order each time, and so other replicates.
_SAME_ORDER = """
    SELECT set_config(name, '0', true) FROM pg_settings
    WHERE name IN ('synchronize_seqscans', 'max_parallel_workers_per_gather')"""
_TYPES = """
    SELECT format_type(kind, -1) FROM pg_prepared_statements,
        unnest(CAST(parameter_types AS oid[])) WITH ORDINALITY AS types (kind, place)
    WHERE name = 'shapdist_query' ORDER BY place"""
# What to do about an error of the server, by what it says.
_FIXES = {
    "read-only|data-modifying|INTO": "A query may only read.",
    "determine data type of parameter": "Give that value a type, as in CAST({name} AS text).",
    r'syntax error at or near "\$': "A {name} is bound as a value, so it cannot name a table or a column.",
}


class QueryReader(FileReader):
    """Runs the query at once, and holds all that it gives."""

    def __init__(self, source: Source) -> None:
        self.table = _rows(source)
        if not len(self.table):
            raise Unreachable(
                "the query gives no rows. Check its conditions, and that the data have arrived."
            )
        super().__init__(self.table.column_names, source)
        self.is_checked = len(self.table) <= FEW_ROWS

    def read(self, position: int, rows: np.ndarray | None) -> Column:
        array = plain_array(self.table.field(position), self.table.column(position))
        return column_from_arrow(array, self.style_of(position), rows)


def _rows(source: Source) -> pa.Table:
    assert source.query is not None
    pieces = pieces_of(source.query, source.parameters)
    values = [piece for piece in pieces if isinstance(piece, Bound)]
    with _cursor(source.place) as cursor:
        kinds = [value.kind for value in values]
        if None in kinds:
            kinds = _inferred_kinds(cursor, _statement(pieces, kinds))
        cursor.execute(_statement(pieces, kinds), [value.text for value in values] or None)
        return cursor.fetch_arrow_table()


def _statement(pieces: Sequence[str | Bound], kinds: Sequence[str | None]) -> str:
    """The query with $1, $2 and so on in place of its values, each cast to its type if it has one."""
    marks = (f"CAST(${place} AS {kind})" if kind else f"${place}" for place, kind in enumerate(kinds, 1))
    return "".join(next(marks) if isinstance(piece, Bound) else piece for piece in pieces)


def _inferred_kinds(cursor: "Cursor", statement: str) -> list[str | None]:
    """The type that the server expects of each value. ADBC binds text as text, which equals no date."""
    cursor.execute(f"PREPARE shapdist_query AS {statement}")
    cursor.execute(_TYPES)
    kinds = [kind for (kind,) in cursor.fetchall()]
    cursor.execute("DEALLOCATE shapdist_query")
    return kinds


@contextmanager
def _cursor(url: str) -> Iterator["Cursor"]:
    """A cursor in a transaction that only reads, and that is never committed."""
    try:
        from adbc_driver_manager import Error
        from adbc_driver_postgresql.dbapi import connect
    except ImportError:
        raise InputError('a query needs the ADBC driver. Install "shapdist[postgresql]".') from None
    # An error is raised after its handler has ended, so that it has no context that might hold the password.
    failure: InputError
    try:
        connection = connect(_with_options(url), autocommit=False)
    except Error as error:
        failure = Unreachable(
            f"the database cannot be reached: {_cause(error)}. Check the URL, and the password in {VARIABLE}."
        )
    else:
        try:
            with connection, connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION READ ONLY")
                cursor.execute(_SAME_ORDER)
                cursor.fetchall()
                yield cursor
            return
        except (Error, OSError, pa.ArrowException) as error:
            cause = _cause(error)
            fix = next((fix for sign, fix in _FIXES.items() if re.search(sign, cause)), "Check data.query.")
            failure = InputError(f"the query failed: {cause}. {fix}")
    raise failure


def _with_options(url: str) -> str:
    options = {"password": database_password()}
    if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
        options["connect_timeout"] = str(CONNECT_SECONDS)
    added = [f"{key}={quote(value, safe='')}" for key, value in options.items() if value]
    return "".join([url.rstrip("?&"), "&" if "?" in url.rstrip("?") else "?", "&".join(added)]).rstrip("?&")


def _cause(error: Exception) -> str:
    """What the server or its client says, without the driver's words around that."""
    text = re.sub(r"password=[^&\s\"]*", "", str(error))
    text = re.split(r"ERROR:|FATAL:|Failed to connect:", text)[-1]
    lines = [line.strip() for line in re.split(r"Query was:|\. SQLSTATE:", text)[0].splitlines()]
    said = [line.rstrip(".") for line in lines if line.strip("^. ") and not line.startswith("LINE ")]
    return without_credentials(". ".join(said).replace("HINT:  ", ""))[:400]
