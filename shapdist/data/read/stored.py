"""One column of Parquet files whose types may differ from file to file."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from shapdist.data.column import Column
from shapdist.data.read.arrow import is_number, is_text, unordered
from shapdist.data.read.reader import Unusable


@dataclass(frozen=True)
class Stored:
    """What the files' footers say of a column.

    Attributes
    ----------
    kinds : its types, but for that of a file in which it is empty.
    in_folders : no file holds it, and the folders' names give it.
    is_categorical : its writer has noted that it is a factor.
    has_lost_order : it was an ordered factor, and the files do not hold that order.
    """

    name: str
    kinds: frozenset[pa.DataType]
    in_folders: bool
    is_categorical: bool
    has_lost_order: bool

    @property
    def is_number(self) -> bool:
        return not self.in_folders and all(map(is_number, self.kinds))

    @property
    def is_integer(self) -> bool:
        return bool(self.kinds) and all(map(pa.types.is_integer, self.kinds))

    @property
    def has_words(self) -> bool:
        """Whether it is text, or a categorical of text."""
        values = (kind.value_type if pa.types.is_dictionary(kind) else kind for kind in self.kinds)
        return bool(self.kinds) and all(map(is_text, values))

    @property
    def is_text(self) -> bool:
        """Whether it is text whose cells decide its levels, which no categorical's do."""
        return self.has_words and not all(map(pa.types.is_dictionary, self.kinds))

    def common_kind(self) -> pa.DataType:
        """The type that holds the values of all files."""
        kinds = self.kinds or {pa.null()}
        if self.has_words:
            ordered = all(getattr(kind, "ordered", False) for kind in kinds)
            return pa.dictionary(pa.int32(), pa.large_binary(), ordered)
        if all(map(pa.types.is_timestamp, kinds)) and len({kind.tz for kind in kinds}) == 1:
            # Nanoseconds end with the year 2262.
            return pa.timestamp("us", next(iter(kinds)).tz)
        try:
            schemas = [pa.schema({self.name: kind}) for kind in kinds]
            return pa.unify_schemas(schemas, promote_options="permissive").field(self.name).type
        except pa.ArrowException:
            found = " and ".join(sorted(map(str, kinds)))
            raise Unusable(f"is {found} in different files. Write them all with one type.") from None

    def joined(self, chunks: Iterable[pa.Array]) -> pa.ChunkedArray:
        """The chunks as one array of the common type."""
        kind = self.common_kind()

        def converted(chunk: pa.Array) -> pa.Array:
            coded = chunk.cast(pa.large_binary()).dictionary_encode() if is_text(chunk.type) else chunk
            return coded.cast(kind, safe=not pa.types.is_timestamp(kind))

        return pa.chunked_array(list(map(converted, chunks)), kind)

    def as_noted(self, column: Column) -> Column:
        """The column as a factor, if its writer has noted that it is one."""
        if self.is_categorical and not column.is_factor and len(column.values):
            column = column.as_factor()
        return unordered(column) if self.has_lost_order and column.kind != "flag" else column
