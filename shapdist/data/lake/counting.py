"""The counts in messages about a lake, which its excerpt alone would give too low.

The checks are run on each partition with the excerpt before it. As the excerpt has a witness of all that
the checks ask, they take the same course each time, and ask for the same tallies in the same order. Those
of the partitions' own rows are added up, and handed out when the checks are run on the excerpt again.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

import numpy as np

from shapdist.data.lake.witnesses import joined, taken
from shapdist.data.terms.rows import Rows, RowSum
from shapdist.errors import InputError
from shapdist.partitions.pieces import Pieces, add

Check = Callable[[Rows], object]


@dataclass
class _Tallies:
    found: list[RowSum] = field(default_factory=list)

    def __add__(self, later: "_Tallies") -> "_Tallies":
        return _Tallies([add(*pair) for pair in zip_longest(self.found, later.found)])


@dataclass
class _Recording(Rows):
    """Rows that note each tally of those among them whose places are ``own``."""

    own: range = range(0)
    tallies: _Tallies = field(default_factory=_Tallies)

    def tally(self, values: np.ndarray) -> RowSum:
        places = np.asarray(self.position)
        is_own = (self.own.start <= places) & (places < self.own.stop)
        self.tallies.found.append(super().tally(values * is_own))
        return super().tally(values)


@dataclass
class StandIns(Rows):
    """Rows that stand for all of a lake's, and give the lake's ``tallies`` in turn."""

    tallies: list[RowSum] = field(default_factory=list)

    def tally(self, values: np.ndarray) -> RowSum:
        return self.tallies.pop(0) if self.tallies else super().tally(values)


def stand_ins(excerpt: Rows, check: Check, pieces: Pieces[Rows], warnings: Sequence[str]) -> StandIns:
    """The excerpt, ready for the check. That takes a pass only if the check has rows to count."""
    asked = _tallies(check, excerpt, range(0))
    found = pieces.total(partial(_own_tallies, check, excerpt)).found if asked.found else []
    return StandIns(excerpt.names, dict(excerpt.columns), excerpt.position, list(warnings), tallies=found)


def _tallies(check: Check, rows: Rows, own: range) -> _Tallies:
    recording = _Recording(rows.names, dict(rows.columns), rows.position, own=own)
    with suppress(InputError):
        check(recording)
    return recording.tallies


def _own_tallies(check: Check, excerpt: Rows, rows: Rows) -> _Tallies:
    places, others = np.asarray(rows.position), np.asarray(excerpt.position)
    own = range(places[0], places[-1] + 1)
    return _tallies(check, joined(taken(excerpt, (others < own.start) | (others >= own.stop)), rows), own)
