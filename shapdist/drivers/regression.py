"""A fitted model, restated in the users' columns: its coefficients and their information."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shapdist.cached import cached_property
from shapdist.chunks import by_chunks
from shapdist.drivers.absorbing import partialled, terms_to_absorb, without_held
from shapdist.drivers.columns import MAX_COEFFICIENTS, Layout, check_width, layout_of
from shapdist.drivers.matrices import (
    ALIAS_TOLERANCE,
    Block,
    inverted,
)
from shapdist.drivers.restating import restated
from shapdist.drivers.rows import Coding, Rows, row_information
from shapdist.model.fitted import FittedModel
from shapdist.model.interface import Convergence
from shapdist.partitions.workers import Threads, Workers

# A fit under separation stops with under 1e-12 of the null deviance left in the rows that run off.
_LIMIT_SHARE, _LIMIT_MOST, _LIMIT_TOLERANCE = 1e-10, 1e-5, 1e-8
# The loss of a truncated count keeps a trace of curvature in a level that is fixed at its limit.
_FIXED_SHARE = 1e-20
_ROUNDING = 1e-6
# As shares of the null deviance: residuals that are the fit's own error, and a thousand times a deviance's.
_LEAST_NOISE, _ROUGH_DEVIANCE = 1e-15, 1e-12


def _least_information(full: FittedModel, diverged: bool) -> float:
    """The information under which a row counts as lying at a limit of separation."""
    if full.part.sample.classes and full.deviance < 1e-3 * full.part.model.weights.min():
        # Every row's class is foretold, which is complete separation whatever stopped the fit.
        return np.inf
    if diverged:
        return min(_LIMIT_SHARE * full.null_deviance, _LIMIT_MOST)
    return _FIXED_SHARE * full.null_deviance if full.separated_levels else 0.0


def _listed(function: Callable[[FittedModel], np.ndarray], piece: FittedModel) -> list[np.ndarray]:
    return [function(piece)]


class Regression:
    """A fitted model in the columns of a ``layout``, as a table of coefficients shows it.

    A multinomial model's coefficients follow the columns class by class. In an ordered one the thresholds
    stand in the intercept's place.

    Attributes
    ----------
    part, model : those of the full model's `outline`.
    pieces, coding : all its rows, and how sums are taken over a piece of them.
    information : at unit dispersion. Rows at a limit of separation add nothing, so it may be singular.
        It includes the ``ridge``: by coefficient, the curvature of the penalty on any credibility term.
    identified, inverse : a largest regular part of it, and that part's inverse.
    beta : one solution. Only what `contrasts` lets through has a meaning.
    """

    def __init__(
        self, full: FittedModel, layout: Layout | None = None, workers: Workers | None = None
    ) -> None:
        """A ``layout`` of more rows gives coefficients that can be set beside those rows' own."""
        self.full, self._workers = full.refined(), workers or Threads()
        self.pieces = self.full.as_tasks(
            self._workers, min(len(full.backend.coefficients), MAX_COEFFICIENTS) ** 2
        )
        self.part, self.model = full.outline, full.outline.model
        statuses = full.status, self.full.status
        self.at_edge, diverged = Convergence.AT_EDGE in statuses, Convergence.DIVERGED in statuses
        least = _least_information(self.full, diverged)
        terms, weights = self.part.sample.terms, self.model.weights
        self.layout = layout or layout_of(terms, weights, self.pieces, terms_to_absorb(full))
        self.columns = self.layout.columns
        if self.layout.absorbed:
            working = partial(row_information, self.full, at_edge=self.at_edge, least=least)
            weights = by_chunks(lambda rows: working(rows)[0], len(weights))
            self.columns = columns = partialled(self.full, self.layout, weights)
            if not layout:
                self.layout, self.columns = without_held(self.layout, columns.kept), columns.only_kept()
        self.is_ordered = self.model.family.has_thresholds
        self.intercepts = self.model.classes - 1 if self.is_ordered else 1
        self.width = self.intercepts + len(self.columns) - 1
        self.size = self.width * (1 if self.is_ordered else self.model.predictor_count)
        check_width(self.size)
        self.observations = full.size.observations
        self.residual_df = self.observations - full.backend.effective_rank
        self.coding = Coding(self.columns, self.intercepts, self.width, self.size, self.at_edge, least)
        if self.model.follow_up:
            from shapdist.drivers.cox import CoxCoding

            self.coding = CoxCoding(**vars(self.coding), full=self.full)

        self.ridge, self.information = np.zeros(self.size), self.pieces.total(self.coding.information)
        if self.model.penalty:
            ridges, slopes = self.model.penalty.ridges, self.columns.each[1:]
            self.ridge[self.intercepts :] = [ridges.get(terms[each.term].name, 0.0) for each in slopes]
            self.information = self.information + np.diag(self.ridge)
        tolerance = _LIMIT_TOLERANCE if diverged else ALIAS_TOLERANCE
        self.identified, self.inverse = inverted(self.information, tolerance)
        beta = self.coefficients_of(self.full)
        # Of all the solutions, this is the one with 0 where a coefficient is not identified.
        self.beta = beta - self._null_space @ beta[~self.identified]

    def coefficients_of(self, fit: FittedModel) -> np.ndarray:
        """Those of a fit of the same terms and rows, in the layout's columns."""
        if not self.layout.absorbed:
            return restated(fit.coefficients, self.part.sample.terms, self.layout)
        # The columns are orthogonal to the factors, so a regression of the linear predictor finds them.
        eta, offset = fit.predictors()[0], self.model.offset
        return self.inverse @ self.coding.products(self.full, eta if offset is None else eta - offset)

    @cached_property
    def dispersion(self) -> float:
        if not self.model.family.free_dispersion:
            return 1.0
        has_noise = self.residual_df > 0 and self.full.pearson > _LEAST_NOISE * self.full.null_deviance
        return self.full.pearson / max(self.residual_df, 1) if has_noise else np.nan

    @property
    def is_nearly_exact(self) -> bool:
        """Whether differences of deviances have too few digits to be divided by the dispersion."""
        return self.model.family.free_dispersion and bool(
            self.dispersion < _ROUGH_DEVIANCE * self.full.null_deviance
        )

    @property
    def df(self) -> float:
        """Of its t statistics: infinite where they are normal."""
        is_estimated = self.model.family.free_dispersion or self.part.sample.weights.sampling is not None
        return self.residual_df if is_estimated else np.inf

    def places(self, columns: list[int]) -> np.ndarray:
        """The coefficients of those columns, in every class."""
        own = np.array(columns, np.intp) + self.intercepts - 1
        return (np.arange(0, self.size, self.width)[:, None] + own).ravel()

    def columns_of(self, player: int) -> list[int]:
        """Its columns, with those of its interactions and without those that are shrunk."""
        terms = self.part.sample.terms
        own = [player in term.players and not term.is_shrunk for term in terms]
        return [place for place, column in enumerate(self.columns.each) if place and own[column.term]]

    def scores(self, rows: Rows) -> Block:
        return self.coding.scores(self.full, rows)

    def information_roots(self, rows: Rows) -> Block:
        return self.coding.information_roots(self.full, rows)

    def by_row(self, function: Callable[[FittedModel], np.ndarray]) -> np.ndarray:
        """What the function gives each of the part's own rows, along its last axis."""
        chunks = self.full.in_chunks(self._workers, self.size**2)
        return np.concatenate(chunks.total(partial(_listed, function)), axis=-1)

    @cached_property
    def means(self) -> np.ndarray:
        """Each column's weighted mean, over the rows that are not at a limit."""
        if self.identified.all() or self.layout.absorbed:
            return self.layout.moments[0]
        sums = self.pieces.total(self.coding.column_sums)
        return sums / sums[0]

    @cached_property
    def _null_space(self) -> np.ndarray:
        """The directions in which the coefficients can move without changing the fit, as columns."""
        free = np.flatnonzero(~self.identified)
        return (np.arange(self.size)[:, None] == free) - self.inverse @ self.information[:, free]

    def contrasts(self, matrix: Block) -> np.ndarray:
        """``matrix @ beta``, with NaN where the rows do not settle it or separation makes it infinite."""
        free = np.where(np.abs(self._null_space) > _ROUNDING, self._null_space, 0.0)
        unsettled = np.abs(matrix @ free) > _ROUNDING * (abs(matrix) @ np.abs(free))
        return np.where(unsettled.any(axis=1), np.nan, matrix @ self.beta)
