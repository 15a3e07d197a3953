"""A lake's partitions: which rows of which files each has, and reading them in bounded memory."""

import threading
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise

import pyarrow as pa

from shapdist.config.wording import quoted
from shapdist.data.read.delta import FileView
from shapdist.data.read.parquet import ParquetPart
from shapdist.data.read.reader import UNEVEN
from shapdist.data.read.storage import Entry, Storage
from shapdist.errors import InputError

# A row group that is shared among partitions is read in batches of so many rows, through so large a buffer.
_BATCH_ROWS = 2**16
_BUFFER_BYTES = 2**18


@dataclass(frozen=True)
class Span:
    """Consecutive rows of one version of a file: whole row groups, or some of the rows of one.

    Attributes
    ----------
    name : the file's path within the lake's folder.
    start : where the rows begin in a row group that is shared; None for whole ones.
    view : how a Delta table sees these stored rows. ``rows`` then counts those that it has not deleted.
    """

    name: str
    file: Entry
    groups: range
    rows: int
    start: int | None = None
    view: FileView | None = None


@dataclass(frozen=True)
class Partition:
    """Consecutive rows of a lake, the first of which has the place ``first`` in it."""

    first: int
    spans: tuple[Span, ...]

    @property
    def rows(self) -> int:
        return sum(span.rows for span in self.spans)


def partitions_of(
    files: Sequence[tuple[str, Entry, Sequence[int]]], rows: int, views: Mapping[str, FileView] | None = None
) -> list[Partition]:
    """Partitions of about so many rows, from each file's name, version and sizes of its row groups.

    A Delta table gives the ``views`` of its files, by their names.
    """
    packed: list[list[Span]] = []
    room, most = 0, rows + rows // 8
    for name, file, sizes in files:
        for group, size in enumerate(sizes):
            groups = range(group, group + 1)
            if size > most:
                shares = -(-size // most)
                starts = [size * share // shares for share in range(shares + 1)]
                packed += [[Span(name, file, groups, b - a, a)] for a, b in pairwise(starts)]
                room = 0
            elif size > room:
                packed.append([Span(name, file, groups, size)])
                room = most - size
            elif size:
                room, last = room - size, packed[-1][-1]
                if last.file == file and last.groups.stop == group:
                    groups, size = range(packed[-1].pop().groups.start, group + 1), last.rows + size
                packed[-1].append(Span(name, file, groups, size))
    if views:
        stored = {name: sizes for name, _, sizes in files}
        seen = ([_seen(span, stored[span.name], views[span.name]) for span in spans] for spans in packed)
        packed = list(filter(None, ([span for span in spans if span.rows] for spans in seen)))
    partitions, first = [], 0
    for spans in packed:
        partitions.append(Partition(first, tuple(spans)))
        first += partitions[-1].rows
    return partitions


def _seen(span: Span, sizes: Sequence[int], view: FileView) -> Span:
    own = view.of_rows(sum(sizes[: span.groups.start]) + (span.start or 0), span.rows)
    return replace(span, rows=own.rows, view=own)


def read_span(storage: Storage, span: Span, names: Sequence[str], plain: Collection[str]) -> pa.Table:
    """Those of these columns that the span's file has. Text comes as codes if it can and is not ``plain``."""
    if view := span.view:
        stored = replace(span, rows=view.stored_rows, view=None)
        return view.table(read_span(storage, stored, view.in_file(names), view.in_file(plain)), names)
    try:
        table = _table(storage, span, names, plain)
        if table.num_columns and table.num_rows != span.rows:
            raise InputError(UNEVEN)
        return table
    finally:
        # After an error too, since the change may be its cause.
        if not storage.is_current(span.file):
            raise InputError(
                f"{quoted(span.name) + ' ' if span.name else ''}changed while it was being read. Try again "
                "once it is written."
            ) from None


@lru_cache(maxsize=2)
def _part(url: str, file: Entry) -> ParquetPart:
    """A huge file has a footer of megabytes, which all of its partitions need."""
    return ParquetPart("", partial(Storage(url).open, file))


def _table(storage: Storage, span: Span, names: Sequence[str], plain: Collection[str]) -> pa.Table:
    part = _part(storage.url, span.file)
    if not (names := [name for name in names if name in part.types]):
        return pa.table({})

    def as_codes(name: str) -> bool:
        if name in plain or not part.has_dictionary(name, span.groups):
            return False
        if span.start is None:
            return True
        # Where a writer has given its dictionary up, Arrow's would grow over all the batches of a row group.
        chunk = part.stored_chunk(name, span.groups.start)
        return chunk.total_uncompressed_size < 3 * chunk.num_values + 2**22

    if span.start is None:
        with part.opened() as file:
            return part.reader(file, names, as_codes).read_row_groups(span.groups, names, use_threads=False)
    key = (span.file, span.groups, tuple(names), tuple(plain))
    if (cursor := _idle_cursor(key, span.start)) is None:
        reader = part.reader(part.opened(), names, as_codes, _BUFFER_BYTES)
        cursor = _Cursor(key, reader.iter_batches(_BATCH_ROWS, span.groups, names, use_threads=False))
    table = cursor.read(span.start, span.start + span.rows)
    if cursor.place < part.sizes[span.groups.start]:
        with _idle_lock:
            _idle.append(cursor)
    return table


class _Cursor:
    """A row group that has been read up to ``place``.

    Arrow reads a row group only from its start. So a process keeps a few cursors from one partition to the
    next, or the time of a pass would grow with the square of the row group's size.
    """

    def __init__(self, key: tuple, batches: Iterator[pa.RecordBatch]) -> None:
        self.key, self.place = key, 0
        self._batches, self._rest = batches, None

    def read(self, start: int, stop: int) -> pa.Table:
        found = []
        while self.place < stop:
            if not (batch := self._rest or next(self._batches, None)):
                raise InputError(UNEVEN)
            batch, self._rest = (
                batch.slice(0, stop - self.place),
                batch.slice(min(stop - self.place, len(batch))),
            )
            if self.place + len(batch) > start:
                found.append(batch.slice(max(start - self.place, 0)))
            self.place += len(batch)
        return pa.Table.from_batches(found)


_idle: deque[_Cursor] = deque(maxlen=4)
_idle_lock = threading.Lock()


def _idle_cursor(key: tuple, start: int) -> _Cursor | None:
    """Take the cursor that is nearest before ``start``, if there is one."""
    with _idle_lock, suppress(ValueError):
        usable = (cursor for cursor in _idle if cursor.key == key and cursor.place <= start)
        _idle.remove(nearest := max(usable, key=lambda cursor: cursor.place))
        return nearest
    return None
