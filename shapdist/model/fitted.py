"""A part of a model, fitted: its coefficients, deviance, predictions and scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from shapdist.cached import cached_property
from shapdist.config.model_spec import ModelSpec
from shapdist.data.sample import Term
from shapdist.model.coefficients import Coefficients
from shapdist.model.compiled.absorbing import level_effects
from shapdist.model.compiled.backends import backend_of
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.compiled.tables import ModelRows
from shapdist.model.interface import COEFFICIENT_TOLERANCE, Convergence, SubsetFits
from shapdist.model.parts import NothingToExplain, Part, Size, with_nuisance, with_penalty
from shapdist.model.residuals import pearson_terms
from shapdist.model.variances import with_variances
from shapdist.partitions.passes import Partitioned, Passes
from shapdist.partitions.pieces import Pieces, Whole
from shapdist.partitions.tallies import Tally
from shapdist.partitions.workers import Workers

_LEAST_CHUNK_ROWS, _LEAST_CHUNKS, _MOST_CHUNKS = 2**15, 4, 64
# To pick rows that lie this close together out of every column takes longer than predicting them all.
_CLOSE_ROWS = 6


@dataclass(frozen=True)
class FittedModel:
    """A part that is fitted with all its players. ``rows`` are positions in the part.

    Attributes
    ----------
    backend : the `SubsetModel` that fitted it. Workers get only this, which lacks the rest of the sample.
    """

    part: Part
    backend: CompiledGlm

    @property
    def pieces(self) -> "Pieces[FittedModel]":
        """All its rows. On the partitioned route ``part`` is only a sample, so every sum must come from here.

        A piece has the whole's coefficients and deviances, but its own size, Pearson's χ² and dispersion.
        """
        return Whole(self)

    def in_chunks(self, workers: Workers, cells: int) -> "Pieces[FittedModel]":
        """The rows of ``part`` in their order. Where they are many, each chunk's sum is a task.

        A chunk must outweigh its result, which has so many ``cells``.
        """
        rows = self.part.sample.rows
        count = min(rows // max(_LEAST_CHUNK_ROWS, cells // 8), _MOST_CHUNKS)
        # The rows of a risk set cannot be parted.
        if count < _LEAST_CHUNKS or self.part.model.follow_up:
            return Whole(self)
        ends = np.linspace(0, rows, count + 1).astype(int)
        parts = [self.part.take(slice(*span)) for span in pairwise(ends)]
        return Partitioned(Passes(parts, workers), (partial(fitted_piece, self.backend.mover),))

    def as_tasks(self, workers: Workers, cells: int) -> "Pieces[FittedModel]":
        """Its `pieces`, for sums that take long enough to be shared out."""
        return self.in_chunks(workers, cells)

    @property
    def has_all_rows(self) -> bool:
        """Whether ``part`` has them."""
        return True

    @property
    def outline(self) -> Part:
        """Its part, or rows of it with every level and weights that stand for all. It gives no sums."""
        return self.part

    def at_nuisance(self, value: float) -> "FittedModel":
        """The fit at that value of its nuisance parameter."""
        return fit_full_model(with_nuisance(self.part, value), self.backend.spec, self)

    def with_variances(self) -> "FittedModel":
        """The fit under the penalty that its credibility terms call for."""
        backend = with_variances(self.backend, self.size.total_count)
        return FittedModel(with_penalty(self.part, backend.model.penalty), backend)

    @cached_property
    def cluster_sizes(self) -> np.ndarray:
        """The number of rows in each cluster."""
        return self.pieces.total(_cluster_sizes).sums

    @cached_property
    def size(self) -> Size:
        return Size.of(self.part)

    @cached_property
    def coefficients(self) -> Coefficients:
        return self.backend.by_term()

    @property
    def deviance(self) -> float:
        return self.backend.deviance

    @property
    def null_deviance(self) -> float:
        return self.backend.null_deviance

    @property
    def rank(self) -> int:
        return self.backend.rank

    @property
    def status(self) -> Convergence:
        return self.backend.status

    @property
    def degrees_of_freedom(self) -> list[int]:
        """Each player's, not counting its interactions. A credibility term has its effective ones."""
        backend, players = self.backend, self.backend.players
        *alone, controls = backend.shrunk_degrees(np.eye(players + 1, players, dtype=bool))
        return [
            backend.parameters.degrees_of_freedom((player,)) + round(own - controls)
            for player, own in enumerate(alone)
        ]

    @property
    def aliased_terms(self) -> list[Term]:
        """The terms with a column that earlier ones span. Interactions always have some, and are left out."""
        return [term for term in self._terms_of(self.backend.parameters.is_aliased) if len(term.players) < 2]

    @property
    def separated_terms(self) -> list[Term]:
        """The terms with a level in which the response never leaves one edge of its range."""
        return self._terms_of(self.backend.parameters.is_infinite)

    @property
    def separated_levels(self) -> int:
        return int(self.backend.parameters.is_infinite.sum())

    def _terms_of(self, coefficients: np.ndarray) -> list[Term]:
        positions = dict.fromkeys(self.backend.parameters.term[coefficients].tolist())
        return [self.backend.terms[position] for position in positions if position >= 0]

    def refined(self) -> Self:
        """The model fitted further, until its coefficients and not only its deviance are right to 1e-8."""
        return replace(self, backend=self.backend.refined())

    def fit_subsets(self, members: np.ndarray) -> SubsetFits:
        """The fits of some subsets, (subsets, players), as precise as a `refined` model's."""
        return self.backend.fit_on_all_cores(members, COEFFICIENT_TOLERANCE)

    def refit(self, part: Part, rows: np.ndarray) -> Self:
        """The refined fit to some rows of another part with the same players. It predicts all that part's."""
        own = self.backend
        backend = own.of(part.sample.terms, part.model, own.names, own.spec, rows=rows)
        return type(self)(part, backend.refined())

    def level_effects(
        self, positions: Sequence[int], weights: np.ndarray, sums: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """The weighted regression of some columns on those large factors, from their sums by level."""
        return level_effects([self.part.sample.terms[position] for position in positions], weights, sums)

    def without_term(self, position: int) -> Self:
        """The model that predicts with that term's coefficients at 0, and all others as they are."""
        coefficients = np.where(self.backend.parameters.term == position, 0.0, self.backend.coefficients)
        return replace(self, backend=self.backend.with_coefficients(coefficients))

    def predictors(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The linear predictors with the offset, as (linear predictors, rows)."""
        backend, offset = self.backend, self.part.model.offset
        if isinstance(rows, slice) and 1 < (rows.step or 1) <= _CLOSE_ROWS and not self.part.model.follow_up:
            eta = backend.rows.linear_predictors(backend.coefficients)[:, rows].copy()
        else:
            eta = backend.rows.take(rows).linear_predictors(backend.coefficients)
        if offset is not None and backend.model.offset is None:
            eta += offset[rows]
        return eta + backend.centre if backend.centre else eta

    def scores(self, rows: slice | np.ndarray) -> np.ndarray:
        """The gradient of each row's weighted loss in its linear predictors, as (linear predictors, rows)."""
        return self._weighted(self._derivatives(rows)[0], rows)

    def information(self, rows: slice | np.ndarray) -> np.ndarray:
        """Each row's information on its linear predictors at unit dispersion: the lower triangle, by rows.

        It is the expected information, but for a response of classes, where it is the observed one.
        """
        return self._weighted(self._derivatives(rows)[1], rows)

    def _derivatives(self, rows: slice | np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        model, eta = self.part.model.take(rows), self.predictors(rows)
        with np.errstate(all="ignore"):
            if model.classes:
                return model.row_loss(eta)[1:]
            rate, (_, score, _, information) = model.to_scale(eta[0])[1], model.loss(eta[0])
            return [score * rate], [information * rate * rate]

    def _weighted(self, values: list[np.ndarray], rows: slice | np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num([self.part.model.weights[rows] * each for each in values])

    def scaled(self, rows: slice) -> np.ndarray:
        """The fit on its family's scale."""
        with np.errstate(all="ignore"):
            return self.part.model.to_scale(self.predictors(rows)[0])[0]

    def class_chances(self, predictors: np.ndarray) -> np.ndarray:
        """Each class's probability at those linear predictors, as (classes, rows)."""
        return self.part.model.class_family.probabilities(predictors, self.coefficients.thresholds)

    @property
    def is_exact(self) -> bool:
        """Whether it fits every row, as far as rounding lets one tell."""
        return self.deviance <= 1e-11 * self.null_deviance

    @cached_property
    def dispersion(self) -> float:
        """Pearson's estimate where the family has a free dispersion, else 1. An exact fit has 0."""
        if not self.part.model.family.free_dispersion:
            return 1.0
        return (
            0.0
            if self.is_exact
            else self.pearson / max(self.size.total_count - self.backend.effective_rank, 1)
        )

    @property
    def held_dispersion(self) -> float:
        """What every subset's deviance is divided by. A gaussian subset takes its own variance instead."""
        if not (self.part.model.family.holds_dispersion and self.dispersion):
            return 1.0
        if self.part.name is None:
            return self.dispersion
        # It sets the weight of a hurdle's amounts, and one large claim can multiply Pearson's estimate.
        return self.deviance / max(self.size.total_count - self.rank, 1)

    @cached_property
    def pearson(self) -> float:
        """Pearson's chi-squared. As a sum of residuals, it keeps digits that a tiny deviance has lost."""
        return self.pieces.total(_pearson)


def fitted_piece(mover: Callable[[ModelRows], CompiledGlm], part: Part) -> FittedModel:
    """A fit on some of its rows. ``mover`` is its backend's."""
    return FittedModel(part, mover(ModelRows(part.sample.terms, part.model)))


def _cluster_sizes(piece: FittedModel) -> Tally:
    assert piece.part.sample.cluster is not None
    return Tally(np.bincount(piece.part.sample.cluster))


def _pearson(piece: FittedModel) -> float:
    return float(pearson_terms(piece.backend).sum())


def fit_full_model(
    part: Part, spec: ModelSpec, near: FittedModel | None = None, search: bool = True
) -> FittedModel:
    """Fit a part at its nuisance parameter. ``near``, a fit to the same rows and terms, is the start.

    Without ``search``, a loss that is not convex gets no other start.
    """
    sample, start = part.sample, near.backend if near else None
    backend = backend_of(part.model).of(
        sample.terms, part.model, sample.players, spec, near=start, all_cores=True, search=search
    )
    check_fit(backend, spec)
    return FittedModel(part, backend)


def check_fit(backend: CompiledGlm, spec: ModelSpec) -> None:
    """Refuse a full model that has nothing to explain, or that could not be fitted."""
    if not backend.has_deviance and backend.model.follow_up:
        raise NothingToExplain(
            "No event happens while another row of its stratum is at risk, so there is nothing to explain. "
            "Check the response, entry and strata."
        )
    if not backend.has_deviance:
        raise NothingToExplain(
            f'The intercept and the offset fit "{spec.response}" exactly, so there is nothing to explain. '
            "Check that the exposure or offset is not made from the response."
        )
    backend.check_converged(backend.full)
