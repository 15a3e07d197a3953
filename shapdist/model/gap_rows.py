"""The rows behind a gap between two groups, on either route."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapdist.cached import cached_property
from shapdist.config.model_spec import ModelSpec
from shapdist.data.sample import Sample
from shapdist.model.compiled.means import Layout, MeanRows, absorbed_offset
from shapdist.model.compiled.tables import ModelRows
from shapdist.model.fitted import FittedModel
from shapdist.model.partitioned.fitted import PartitionedModel
from shapdist.model.parts import Part, last_part_of_all_rows
from shapdist.partitions.pieces import Pieces, Whole


@dataclass(frozen=True)
class GapRows:
    """Some rows of both groups.

    Attributes
    ----------
    fulls : each part's full model on its own rows among these, or None if it has none. The first has all.
    layout : that of the last part, which in a hurdle must predict the rows of the first too.
    is_adjusted : whether each group's rate is predicted for all rows, and not only for its own.
    """

    sample: Sample
    fulls: Sequence[FittedModel | None]
    layout: Layout
    spec: ModelSpec
    is_adjusted: bool

    @property
    def first(self) -> FittedModel:
        assert self.fulls[0]
        return self.fulls[0]

    @property
    def side(self) -> np.ndarray:
        """Each row's group: 0 or 1."""
        assert self.sample.side is not None
        return self.sample.side

    @property
    def weights(self) -> np.ndarray:
        return self.first.part.sample.weights.total

    @property
    def amounts(self) -> np.ndarray:
        """What each row adds to the numerator of its group's rate."""
        return self.weights * self.sample.response

    @property
    def sizes(self) -> np.ndarray:
        """And to the denominator."""
        sample = self.sample
        return self.first.part.sample.weights.times(sample.trials).times(sample.exposure).total

    @cached_property
    def scopes(self) -> list[np.ndarray | None]:
        """For each group, the rows whose predictions give its rate; None for all."""
        return [None if self.is_adjusted else np.flatnonzero(self.side == side) for side in range(2)]

    @cached_property
    def _all_means(self) -> tuple[MeanRows, np.ndarray | None]:
        """All rows, and what a linear model's offset adds to each one's weighted mean."""
        parts, others = [self.first.part], []
        if len(self.fulls) > 1:
            parts.append(last_part_of_all_rows(self.sample, self.spec))
            others.append(self.layout.laid_out(ModelRows(parts[1].sample.terms, parts[1].model)))
        laid_out = [self.first.backend.solver, *others]
        weights, added = parts[0].model.weights, None
        for part, own in zip(parts, laid_out, strict=True):
            if (offset := absorbed_offset(part.model, own)) is None:
                continue
            if part.model.is_linear:
                added = weights * offset
            else:
                weights = weights * np.exp(offset)
        return MeanRows.of(laid_out, weights), added

    @property
    def offsets(self) -> np.ndarray | None:
        """Each row's weighted offset in a linear model, whose `means` lack it."""
        return self._all_means[1]

    @cached_property
    def means(self) -> list[MeanRows]:
        """The rows of each of the `scopes`."""
        rows = self._all_means[0]
        return [rows if scope is None else rows.take(scope) for scope in self.scopes]

    @cached_property
    def merged_means(self) -> list[MeanRows]:
        players = len(self.sample.players)
        if self.is_adjusted:
            return [self.means[0].merged(players)] * 2
        return [rows.merged(players) for rows in self.means]


def _of_piece(
    parts: Sequence[tuple[Callable[[Sample], Part | None], Callable[[Part], FittedModel]]],
    layout: Layout,
    spec: ModelSpec,
    is_adjusted: bool,
    piece: Sample,
) -> GapRows:
    fulls = [None if (part := read(piece)) is None else fitted(part) for read, fitted in parts]
    return GapRows(piece, fulls, layout, spec, is_adjusted)


def gap_rows(sample: Sample, fulls: Sequence[FittedModel], is_adjusted: bool) -> Pieces[GapRows]:
    """All rows of the parts' full models. In memory, those are the ``sample``'s."""
    layout, spec = Layout.of(fulls[-1].backend), fulls[0].backend.spec
    partitioned = [full for full in fulls if isinstance(full, PartitionedModel)]
    if not partitioned:
        return Whole(GapRows(sample, fulls, layout, spec, is_adjusted))
    parts = [(full.source.read, full.predictor) for full in partitioned]
    return partitioned[0].source.samples.each(partial(_of_piece, parts, layout, spec, is_adjusted))
