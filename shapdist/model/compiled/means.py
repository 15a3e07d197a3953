"""The expected total of some rows under a compiled model, or under the two parts of a hurdle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from shapdist.chunks import chunks
from shapdist.families.model import Model
from shapdist.kernel import layout
from shapdist.kernel.design import Design, RowTable
from shapdist.kernel.laid_out import Basis, LaidOut
from shapdist.kernel.lanes import LANES, aligned
from shapdist.kernel.means import MeanPasses
from shapdist.model.compiled.batches import batches_of, by_subset
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.compiled.tables import ModelRows
from shapdist.model.interface import BucketSums, SubsetFits

# A hurdle holds a vector for each of so many rows at a time.
_PAIRED_ROWS = 2**15


class Layout(NamedTuple):
    """What gives any rows the coefficients of one fitted model. It holds no rows."""

    basis: Basis
    is_sparse: bool
    nuisance: float

    @classmethod
    def of(cls, glm: CompiledGlm) -> "Layout":
        return cls(glm.solver.basis, glm.is_sparse, glm.model.nuisance)

    def laid_out(self, rows: ModelRows) -> LaidOut:
        model = replace(rows.model, nuisance=self.nuisance)
        absorbed = model.absorbed(self.basis.shift)[0]
        design = Design(rows.terms, absorbed, False, self.basis.standardisations, self.is_sparse)
        return LaidOut(rows.terms, model, design=design, basis=self.basis)


def absorbed_offset(given: Model, laid_out: LaidOut) -> np.ndarray | None:
    """The offset that was taken into the response, and that the linear predictors therefore lack."""
    return given.offset if laid_out.model.offset is None else None


@dataclass(frozen=True)
class MeanRows:
    """Weighted rows, and sums of their fitted means. With two parts, a mean is the product of both.

    The ``coefficients`` of any fits that it is given are those of all parts, end to end.
    """

    passes: tuple[MeanPasses, ...]
    tables: tuple[RowTable, ...]

    @classmethod
    def of(cls, parts: Sequence[LaidOut], weights: np.ndarray) -> Self:
        """Each part has the same rows."""
        passes = tuple(MeanPasses(part.design, part.model, 0.0) for part in parts)
        return cls(passes, tuple(part.rows for part in parts)).with_weights(weights)

    @property
    def weights(self) -> np.ndarray:
        return self.tables[0].weights

    def __len__(self) -> int:
        return len(self.tables[0])

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, tables=tuple(table.take(rows) for table in self.tables))

    def with_weights(self, weights: np.ndarray) -> Self:
        weights = np.ascontiguousarray(weights, float)
        return replace(self, tables=tuple(replace(table, weights=weights) for table in self.tables))

    def merged(self, players: int) -> Self:
        """The rows with those merged that the full model cannot tell apart. They then have no buckets."""
        if len(self.tables) > 1 or not len(self):
            return self
        everyone = np.ones((1, LANES, players), bool)
        return replace(self, tables=(self.passes[0].merged(self.tables[0], everyone),))

    def _batches(self, fits: SubsetFits) -> tuple[np.ndarray, list[np.ndarray]]:
        members, betas = batches_of(fits)
        return members, np.split(betas, [self.passes[0].design.columns][: len(self.passes) - 1], axis=1)

    def _chunks(self) -> Iterator[tuple[slice, list[MeanPasses], list[RowTable]]]:
        """Some rows at a time. A hurdle's passes leave their means to each other."""
        if len(self.tables) == 1:
            yield from [(slice(None), list(self.passes), list(self.tables))] * bool(len(self))
            return
        partners = aligned(min(len(self), _PAIRED_ROWS))
        # The first sweep multiplies by what it finds there, though that product is never used.
        partners[:] = 1
        passes = [replace(each, partners=partners) for each in self.passes]
        for rows in chunks(len(self), _PAIRED_ROWS):
            tables = self.take(rows).tables
            positions = np.arange(len(tables[0]), dtype=float)
            yield rows, passes, [replace(table, response=positions) for table in tables]

    def totals(self, fits: SubsetFits) -> np.ndarray:
        """Each subset's sum of the weights times the means."""
        if len(self.tables) > 1 or not len(self):
            return self.bucket_sums(fits, np.zeros(len(self), np.uint16), 1).losses[:, 0]
        return by_subset(self.passes[0].totals(self.tables[0], *batches_of(fits)), len(fits.members))

    def bucket_sums(
        self, fits: SubsetFits, buckets: np.ndarray, count: int, with_scores: bool = False
    ) -> BucketSums:
        """Those sums by bucket, in the place of the ``losses``. The other fields are 0."""
        members, betas = self._batches(fits)
        sums, at_once = np.zeros((*members.shape[:2], count)), len(members) if len(betas) == 1 else 1
        for rows, passes, tables in self._chunks():
            for some in chunks(len(members), at_once):
                for own, table, beta in zip(passes, tables, betas, strict=True):
                    found = own.bucket_sums(table, buckets[rows], count, members[some], beta[some], False)
                sums[some] += found[0]
        subsets = len(fits.members)
        return BucketSums(by_subset(sums, subsets), np.empty((subsets, 0, 0)), *np.zeros((2, subsets)))

    def gradients(self, fits: SubsetFits) -> np.ndarray:
        """Those of the `totals`, as (subsets, coefficients)."""
        members, betas = self._batches(fits)
        sums = [np.zeros(each.shape) for each in betas]
        # Each of a hurdle's parts needs the other's means, so one is swept before the two.
        turns = [0] if len(betas) == 1 else [1, 0, 1]
        for _, passes, tables in self._chunks():
            for batch in range(len(members)):
                for turn, part in enumerate(turns):
                    space = passes[part].workspace(tables[part], members[batch : batch + 1])
                    found = space.sums_at(betas[part][batch], layout.GRADIENT, slice(None))
                    if turn or len(turns) == 1:
                        sums[part][batch] += found[1:]
        return by_subset(np.concatenate(sums, axis=1).swapaxes(1, 2), len(fits.members))
