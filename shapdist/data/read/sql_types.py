"""PostgreSQL's types, as ADBC hands them over, turned into those that Parquet would hold."""

import datetime
from contextlib import suppress
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shapdist.data.read.reader import Unusable

_TYPE_NAME = b"POSTGRESQL:type"
# These come as bytes that may be text. The bytes of any other type are in a format of its own.
_TEXT = ("bytea", "citext", "xml")
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_FIRST_DAY, _LAST_DAY = (np.datetime64(day) for day in (datetime.date.min, datetime.date.max))


def plain_array(field: pa.Field, array: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as numbers, text or dates. Raises `Unusable` for a type that would be misread."""
    name = (field.metadata or {}).get(_TYPE_NAME, b"").decode()
    if isinstance(array.type, pa.BaseExtensionType):
        array = pa.chunked_array([chunk.storage for chunk in array.chunks], array.type.storage_type)
    if name == "numeric":
        # A long key keeps all its digits as a whole number.
        with suppress(pa.ArrowInvalid):
            return array.cast(pa.int64())
        return array.cast(pa.float64())
    if name == "uuid":
        return pa.chunked_array(
            [[cell and str(UUID(bytes=cell)) for cell in array.to_pylist()]], pa.large_string()
        )
    if pa.types.is_interval(array.type):
        return pa.chunked_array(map(_days, array.chunks), pa.float64())
    # Money comes as a whole number of a unit that depends on the server's locale.
    if name == "money" or (name not in _TEXT and pa.types.is_binary(array.type)):
        raise Unusable(f"has the type {name}. Cast it to numeric or text in the query.")
    if pa.types.is_date(array.type) or pa.types.is_timestamp(array.type):
        _refuse_infinity(array)
    return array


def _days(chunk: pa.Array) -> pa.Array:
    """Intervals in days, as PostgreSQL's own extract(epoch from …) counts them."""
    cells = np.frombuffer(chunk.buffers()[1], _INTERVAL, len(chunk), chunk.offset * _INTERVAL.itemsize)
    years = np.trunc(cells["months"] / 12)
    days = (
        365.25 * years + 30 * (cells["months"] - 12 * years) + cells["days"] + cells["nanoseconds"] / 8.64e13
    )
    return pa.array(days, mask=chunk.is_null().to_numpy(zero_copy_only=False))


def _refuse_infinity(array: pa.ChunkedArray) -> None:
    """The driver gives an infinite date as one that is millions of years away, and in the past."""
    ends = pa.array(pc.min_max(array).values(), array.type).to_numpy(zero_copy_only=False)
    days = ends.astype("datetime64[D]")
    if (days < _FIRST_DAY).any() or (days > _LAST_DAY).any():
        raise Unusable("holds infinity. In the query, write nullif(…, 'infinity') or give a last day.")
