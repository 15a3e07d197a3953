"""A part of a model whose rows are in partitions: its full fit and its nuisance parameter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from shapdist.cached import cached_property
from shapdist.config.model_spec import ModelSpec
from shapdist.data.sample import Sample
from shapdist.families.model import Model
from shapdist.families.penalty import Penalty
from shapdist.families.weights import Weights
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.compiled.partitioned import PartitionedGlm
from shapdist.model.compiled.tables import ModelRows
from shapdist.model.fitted import FittedModel, check_fit, fitted_piece
from shapdist.model.nuisance import NuisanceProfile, with_any_variances
from shapdist.model.partitioned.drawing import Drawn
from shapdist.model.parts import Part, PartReader, Size, parts_of, with_nuisance, with_penalty
from shapdist.model.variances import with_variances
from shapdist.partitions.hashing import uniform
from shapdist.partitions.pieces import Pieces, both
from shapdist.partitions.workers import Workers

_AMOUNT_STREAM = 22
# A Tweedie power is estimated on the quantiles of this many positive amounts, at most.
_MOST_AMOUNTS = 2**21


@dataclass(frozen=True)
class PartitionedPart:
    """All rows of a part as ``pieces``, and the ``drawn`` ones with their probabilities of ``inclusion``.

    Attributes
    ----------
    simple : the positions of those drawn rows that are a simple random sample.
    samples, read : the game's rows, and what makes the ``pieces`` of them.
    clusters : the codes of the game's clusters that have rows, or None.
    """

    pieces: Pieces[Part]
    drawn: Part
    inclusion: np.ndarray
    simple: np.ndarray
    samples: Pieces[Sample]
    read: PartReader
    clusters: np.ndarray | None

    def at(self, nuisance: float) -> Self:
        pieces = self.pieces.each(partial(with_nuisance, value=nuisance))
        return replace(self, pieces=pieces, drawn=with_nuisance(self.drawn, nuisance))

    def under(self, penalty: Penalty | None) -> Self:
        """Only the drawn rows carry the penalty, since it is no sum over rows."""
        return replace(self, drawn=with_penalty(self.drawn, penalty))

    def weighted(self, model: Model) -> Model:
        """A model of the drawn rows, with weights that make them stand for all rows."""
        return replace(model, weights=model.weights / self.inclusion)

    def fit(
        self, rows_of: Callable[[Part], ModelRows], spec: ModelSpec, most: int | None = None
    ) -> PartitionedGlm:
        """The model of what ``rows_of`` makes of the part's rows, with at ``most`` so many players."""
        terms, model, fitted = rows_of(self.drawn)
        weighted = ModelRows(terms, self.weighted(model), fitted)
        simple, players = rows_of(self.drawn.take(self.simple)), self.drawn.sample.players[:most]
        return PartitionedGlm(self.pieces.each(rows_of), weighted, simple, players, spec)


def partitioned_parts(pieces: Pieces[Sample], drawn: Drawn, spec: ModelSpec) -> list[PartitionedPart]:
    """A part for each component of the likelihood."""
    sampling_mean, found = drawn.census.sampling / drawn.census.rows, []
    clusters = np.flatnonzero(drawn.census.clusters.sums) if drawn.census.clusters else None
    for index, part in enumerate(parts_of(drawn.sample, spec, sampling_mean)):
        rows = slice(None) if part.rows is None else part.rows
        simple = np.flatnonzero(drawn.draws[rows] < drawn.floor[part.rows is not None])
        read = PartReader(spec, index, part.sample.classes, sampling_mean)
        found.append(
            PartitionedPart(pieces.each(read), part, drawn.inclusion[rows], simple, pieces, read, clusters)
        )
    return found


def _all_rows(part: Part) -> ModelRows:
    return ModelRows(part.sample.terms, part.model)


def _at_own_nuisance(mover: Callable[[ModelRows], CompiledGlm], nuisance: float, part: Part) -> FittedModel:
    return fitted_piece(mover, with_nuisance(part, nuisance))


@dataclass(frozen=True)
class PartitionedModel(FittedModel):
    """A `FittedModel` of all rows of the ``source``. Its own ``part`` is a simple sample of them."""

    backend: PartitionedGlm
    source: PartitionedPart
    whole: Size

    @cached_property
    def pieces(self) -> Pieces[FittedModel]:
        return self.source.pieces.each(self.predictor)

    @property
    def predictor(self) -> Callable[[Part], FittedModel]:
        """What gives this fit on any piece of the part."""
        return partial(_at_own_nuisance, self.backend.mover, self.part.model.nuisance)

    @property
    def has_all_rows(self) -> bool:
        return False

    @cached_property
    def outline(self) -> Part:
        drawn = self.source.drawn
        return replace(drawn, model=self.source.weighted(drawn.model))

    def at_nuisance(self, value: float) -> FittedModel:
        return _fit(self.source.at(value), self.backend.spec)

    def with_variances(self) -> FittedModel:
        backend = with_variances(self.backend, self.size.total_count)
        penalty = backend.model.penalty
        return PartitionedModel(
            with_penalty(self.part, penalty), backend, self.source.under(penalty), self.whole
        )

    def as_tasks(self, workers: Workers, cells: int) -> Pieces[FittedModel]:
        return self.pieces

    @cached_property
    def size(self) -> Size:
        return self.whole


def _fit(part: PartitionedPart, spec: ModelSpec) -> PartitionedModel:
    backend, size = both(part.pieces, partial(part.fit, _all_rows, spec), partial(part.pieces.total, Size.of))
    check_fit(backend, spec)
    return PartitionedModel(part.drawn.take(part.simple), backend, part, size)


def _count_amounts(part: Part) -> int:
    return int(np.count_nonzero(part.model.response > 0))


def _amounts(share: float, part: Part) -> list[np.ndarray]:
    """That share of the positive responses, with their precisions and how many rows each stands for."""
    assert part.sample.position is not None
    y, weights = part.model.response, part.weights
    kept = (y > 0) & (uniform(part.sample.position, _AMOUNT_STREAM) < share)
    return [np.array([y[kept], weights.precisions[kept], weights.counts[kept] / share])]


class _PartitionedProfile(NuisanceProfile):
    def __init__(self, source: PartitionedPart, spec: ModelSpec) -> None:
        super().__init__(source.drawn, spec, search=True)
        self._source = source

    def _fit_anew(self, value: float) -> FittedModel:
        return _fit(self._source.at(value), self._spec)

    def amounts(self) -> tuple[np.ndarray, Weights]:
        pieces = self._source.pieces
        share = min(_MOST_AMOUNTS / pieces.total(_count_amounts), 1.0)
        y, precision, counts = np.concatenate(pieces.total(partial(_amounts, share)), axis=1)
        return y, Weights(len(y), precision, counts)


def full_model(part: PartitionedPart, spec: ModelSpec) -> PartitionedModel:
    """Fit a part, and estimate its nuisance parameter and its variances unless these are given."""
    fitted = with_any_variances(lambda penalty: _under_penalty(part.under(penalty), spec), part.drawn)
    assert isinstance(fitted, PartitionedModel)
    return fitted


def _under_penalty(part: PartitionedPart, spec: ModelSpec) -> FittedModel:
    """Fit a part, and estimate its family's nuisance parameter unless it has a value."""
    nuisance = part.drawn.model.family.nuisance
    if nuisance is None or part.drawn.model.nuisance:
        return _fit(part, spec)
    profile = _PartitionedProfile(part, spec)
    return profile.fit(nuisance.estimate(profile))
