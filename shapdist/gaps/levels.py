"""The levels of credibility terms, which a gap's intervals take for a sample of such levels.

The rows of a level share its effect, so they count together, as those of a cluster do. A level's penalty
goes with its rows: without it, the scores of a level would not add up to 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapdist.data.sample import Sample, Term
from shapdist.games.constants import UnitsOf
from shapdist.gaps.support import columns_between, inflation_among
from shapdist.inference.buckets import MOST_BUCKETS, ResamplingUnits
from shapdist.model.fitted import FittedModel
from shapdist.model.parts import Part
from shapdist.plan.gap import LevelBuckets


def _codes(terms: Sequence[Term], name: str) -> np.ndarray:
    return next(term.codes for term in terms if term.name == name and term.codes is not None)


def _level_weights(name: str, levels: int, piece: FittedModel) -> np.ndarray:
    return np.bincount(_codes(piece.part.sample.terms, name), piece.part.model.weights, levels)


def _units_among(units: ResamplingUnits, part: Part) -> ResamplingUnits:
    return units.of_rows(part.rows, len(units.buckets))


def units_by_level(buckets: LevelBuckets, piece: Sample) -> UnitsOf:
    """What puts the rows of any part of that piece in the buckets of their levels."""
    codes = _codes(piece.terms, buckets.term).astype(np.intp)
    return partial(_units_among, ResamplingUnits((codes % buckets.count).astype(np.uint16)))


@dataclass(frozen=True)
class Pull:
    """What a term's penalty does to each figure, as (figures, levels), for each unit of a level's weight."""

    term: str
    amounts: np.ndarray

    def totals(self, part: Part, units: ResamplingUnits, count: int) -> np.ndarray:
        """The same of some rows by bucket, as (figures, buckets)."""
        codes = _codes(part.sample.terms, self.term)
        return np.array([units.totals(own[codes] * part.model.weights, count) for own in self.amounts])


class Penalties:
    """The credibility terms of one part's full model, which may have none."""

    def __init__(self, full: FittedModel) -> None:
        self._full = full
        self._terms = {place: term for place, term in enumerate(full.backend.terms) if term.is_shrunk}
        self._weights = [
            full.pieces.total(partial(_level_weights, term.name, len(term.levels)))
            for term in self._terms.values()
        ]

    def pulls(self, weights: np.ndarray, products: np.ndarray) -> Iterator[Pull]:
        """``products`` are the subsets' coefficients times their H⁻¹a, and ``weights`` make those figures."""
        glm = self._full.backend
        for (place, term), sizes in zip(self._terms.items(), self._weights, strict=True):
            assert glm.solver.ridge is not None
            own = glm.parameters.term == place
            amounts = -weights @ products[:, own] * glm.solver.ridge[own]
            yield Pull(term.name, amounts / np.where(sizes > 0, sizes, np.inf))

    def buckets(self) -> Iterator[LevelBuckets]:
        """Those of each term that has rows in several levels."""
        for term, sizes in zip(self._terms.values(), self._weights, strict=True):
            if (filled := int(np.count_nonzero(sizes))) > 1:
                codes = _codes(self._full.part.sample.terms, term.name)
                fitted = float(columns_between(self._full, codes).sum())
                yield LevelBuckets(
                    term=term.name,
                    count=min(len(sizes), MOST_BUCKETS),
                    degrees=max(filled - 1 - fitted, 1),
                    inflation=inflation_among(filled, fitted) * filled / (filled - 1),
                )


def level_buckets(parts: Sequence[Penalties]) -> list[LevelBuckets]:
    """Each term's, once. Where both parts of a hurdle have a term, the first has more of its levels."""
    found: dict[str, LevelBuckets] = {}
    for part in parts:
        for buckets in part.buckets():
            found.setdefault(buckets.term, buckets)
    return list(found.values())
