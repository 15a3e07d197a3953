"""Shuffled copies of some terms, for rows in partitions.

Rows cannot trade places across partitions. So each takes the terms of a row that is drawn from the sample.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapdist.data.sample import Term
from shapdist.inference.shuffling import COPIES, SHUFFLE_STREAM, Copies, own_terms, with_offset
from shapdist.model.interface import SubsetModel
from shapdist.model.partitioned.fitted import ModelRows, PartitionedModel
from shapdist.model.parts import Part
from shapdist.partitions.hashing import uniform

_DONORS = 2**18


@dataclass(frozen=True)
class _Shuffler:
    """``donors`` are positions in the ``terms``, each as often as the rows that it stands for."""

    mover: Callable[[ModelRows], SubsetModel]
    terms: Sequence[Term]
    donors: np.ndarray

    def rows(self, seed: tuple[int, ...], coefficients: np.ndarray | None, part: Part) -> ModelRows:
        assert part.sample.position is not None
        drawn = self.donors[(uniform(part.sample.position, *seed) * _DONORS).astype(np.intp)]
        model = with_offset(self.mover(ModelRows(part.sample.terms, part.model)), coefficients)
        return ModelRows([term.take(drawn) for term in self.terms], model)


def copies_in_partitions(
    full: PartitionedModel, players: tuple[int, ...], offsets: Sequence[np.ndarray | None], seed: int
) -> Copies:
    """As `copies_in_memory`. All the copies share their passes."""
    source, spec = full.source, full.backend.spec
    ends = np.cumsum(1 / source.inclusion)
    donors = np.searchsorted(ends, (np.arange(_DONORS) + 0.5) * ends[-1] / _DONORS).astype(np.int32)
    shuffler = _Shuffler(full.backend.mover, own_terms(source.drawn.sample.terms, players), donors)
    fits = source.pieces.together(
        [
            partial(
                source.fit, partial(shuffler.rows, (seed, SHUFFLE_STREAM, copy, *players), offset), spec, 1
            )
            for copy in range(COPIES)
            for offset in offsets
        ],
        2 * COPIES,
    )
    return [fits[first : first + len(offsets)] for first in range(0, len(fits), len(offsets))]
