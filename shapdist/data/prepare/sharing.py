"""Reading the data once for several analyses, each of which gets just what it would have read alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from shapdist.config.data_spec import DataSpec
from shapdist.config.source import Source
from shapdist.data.read.delta_log import latest_version
from shapdist.data.read.files import OpenedParquet, explained, open_reader
from shapdist.data.read.reader import NotHeld, Reader
from shapdist.data.read.stacking import StackedReader
from shapdist.data.terms.roles import roles_of, wanted_names
from shapdist.errors import InputError

Value = TypeVar("Value")


@dataclass
class _Columns:
    """The positions of some columns, and of those among them whose numbers serve as names."""

    positions: set[int] = field(default_factory=set)
    codes: set[int] = field(default_factory=set)

    def agree_with(self, other: "_Columns") -> bool:
        """Whether one reading serves both. In text, the codes 01 and 1 differ and the numbers do not."""
        return not self.positions & other.positions & (self.codes ^ other.codes)


class SharedData:
    """The data of analyses that run in turn, which holds each column until its last analysis has begun.

    The first analysis of a source reads the columns of all later ones too, so they see one version of it.

    Parameters
    ----------
    specs : those of the analyses, in their order; None for one that reads no data.
    most_bytes : what one reading may hold. Analyses that it has no room for get a reading of their own.
    """

    def __init__(self, specs: Sequence[DataSpec | None], most_bytes: float) -> None:
        self._specs, self._most_bytes = specs, most_bytes
        self._turn = 0
        # For each analysis to come: its source, and a reader that holds its columns, or the reason why the
        # source cannot be opened, or None if it is to read alone.
        self._held: dict[int, tuple[Source, Reader | InputError | None]] = {}
        self._versions: dict[str, tuple[str, int]] = {}

    def latest_version(self, source: Source) -> tuple[str, int]:
        """A Delta table's identity, and the version that was its latest when the first analysis asked."""
        if source.place not in self._versions:
            self._versions[source.place] = latest_version(source)
        return self._versions[source.place]

    def begin(self, turn: int) -> None:
        """Move on to the analysis at this position, and let go of what only earlier ones needed."""
        self._turn = turn
        self._held = {later: held for later, held in self._held.items() if later >= turn}

    def read(self, spec: DataSpec, action: Callable[[Reader], Value]) -> Value:
        """The action's result on a reader of the present analysis's data."""
        source = spec.source
        assert source is not None
        if not self._has(self._turn, source):
            self._hold(spec, source)
        _, held = self._held.pop(self._turn)
        if isinstance(held, InputError):
            raise type(held)(str(held))
        if held is not None:
            with suppress(NotHeld), explained(source):
                return action(held.view())
        return read_alone(spec, action)

    def _has(self, turn: int, source: Source) -> bool:
        # An analysis that resumes may keep to an earlier version of a Delta table than the others.
        return turn in self._held and self._held[turn][0] == source

    def _hold(self, spec: DataSpec, source: Source) -> None:
        listed = self._specs[self._turn]
        sharing = {
            turn: other
            for turn, other in enumerate(self._specs)
            if turn >= self._turn and not self._has(turn, source)
            if other and listed and other.source == listed.source
        }
        held: dict[int, Reader | InputError | None] = {self._turn: None}
        is_open = False
        try:
            if len(sharing) > 1:
                with open_reader(source, wanted_names(spec.terms, spec.stack)) as reader:
                    is_open = True
                    held |= dict(self._readers(reader, sharing))
        except InputError as error:
            # Once it is open, the fault may be in a column that only some analyses use.
            held = dict.fromkeys(sharing, None if is_open else error.with_traceback(None))
        self._held |= {turn: (source, each) for turn, each in held.items()}

    def _readers(self, reader: Reader, specs: dict[int, DataSpec]) -> Iterator[tuple[int, Reader]]:
        """For each analysis that can share this reader, one that holds its columns."""
        groups: list[tuple[_Columns, list[int]]] = []
        together: set[int] = set()
        for turn, spec in specs.items():
            if not reader.suits(wanted_names(spec.terms, spec.stack)):
                continue
            own = _columns_of(spec, reader)
            if reader.bytes_held(together := together | own.positions) > self._most_bytes:
                break
            group = next((group for group in groups if group[0].agree_with(own)), None)
            if group is None:
                groups.append(group := (_Columns(), []))
            group[0].positions |= own.positions
            group[0].codes |= own.codes
            group[1].append(turn)
        for columns, turns in groups:
            holder = reader.holding(sorted(columns.positions), columns.codes)
            yield from ((turn, holder) for turn in turns)


def read_alone(
    spec: DataSpec, action: Callable[[Reader], Value], opened: OpenedParquet | None = None
) -> Value:
    """The action's result on a reader that is opened for this analysis, unless it is ``opened`` already."""
    source, wanted = spec.source, wanted_names(spec.terms, spec.stack)
    assert source is not None
    with opened.reading(source) if opened else open_reader(source, wanted) as reader:
        return action(reader)


def _columns_of(spec: DataSpec, reader: Reader) -> _Columns:
    """The columns that the analysis will load. One whose terms are wrong loads none, and says so itself."""
    try:
        stacked = StackedReader(reader, spec.stack) if spec.stack else None
        roles = roles_of(spec.terms, spec.response.family, stacked or reader)
    except InputError:
        return _Columns()
    positions, codes = roles.columns_read, roles.codes
    if stacked:
        positions, codes = stacked.in_wide_table(positions, codes)
    return _Columns(set(positions), codes)
