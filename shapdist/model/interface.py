"""What the rest of the package may ask of a model, whatever holds its rows and however it is fitted.

`Rows` computes sums in one pass at given coefficients. `SubsetModel` drives Newton's method, and so finds the
coefficients. A *loss* is a weighted negative log-likelihood: half a deviance, up to a constant.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.families.penalty import Penalty
from shapdist.model.subsets import Subsets

if TYPE_CHECKING:
    from shapdist.model.fitter import Scorer
    from shapdist.model.shrinkage import Shrinkage

# A fit stops when the deviance that it can still gain is this share of the null deviance. What is left after
# taking that gain off is under 1e-8, even if the Hessian at hand overstates the curvature threefold.
DEVIANCE_TOLERANCE = 5e-9
# Coefficients, and a held-out deviance, err by the root of that share.
COEFFICIENT_TOLERANCE = 1e-17
# A dense array, or for a model with large factors one of SciPy's sparse arrays.
Vectors = Any


class Mixtures(NamedTuple):
    """The rows of ``multipliers @ vectors``, for independent random multipliers of mean 0 and variance 1."""

    multipliers: np.ndarray
    vectors: Vectors


class Convergence(IntEnum):
    """How Newton's method ended."""

    CONVERGED = 0
    DIVERGED = 1
    """The deviance converged while some coefficients ran to infinity, as under separation."""
    AT_EDGE = 2
    """The best fit puts some means on the edge of their range."""
    FAILED = 3


@dataclass(frozen=True)
class SubsetFits:
    """Fitted subsets. The first axis of each array runs over them.

    Attributes
    ----------
    members : which players are in each, as (subsets, players).
    coefficients : (subsets, coefficients), with 0 for the terms that a subset lacks.
    deviance : on the rows that were fitted, with the penalty on any credibility terms.
    rank : of the columns that no penalty shrinks.
    status : a `Convergence`.
    is_null : this is the null model, which lacks the controls as well as the players.
    """

    members: np.ndarray
    coefficients: np.ndarray
    deviance: np.ndarray
    rank: np.ndarray
    status: np.ndarray
    is_null: bool = False


@dataclass(frozen=True)
class Parameters:
    """What each coefficient stands for. Each array has an entry a coefficient.

    Attributes
    ----------
    term : its term's position, or -1 for an intercept, a threshold and the offset's fixed coefficient.
    player_sets, player_set : the distinct sets of players that terms need, the empty one first, and the
        position among them of the set that brings this coefficient into a subset.
    linear_predictor : the one that it enters. A multinomial model has several.
    is_level : its column is the indicator of a level.
    is_estimated : Newton's method fits it, as it does not a reference level or a level without rows.
    is_infinite : its level's responses all lie on one edge of their range, so it is fixed at its limit.
    is_aliased : it would be estimated, but the full model's earlier columns already span its own.
    is_shrunk : it is a level of a credibility term, and so counts in no rank.
    """

    term: np.ndarray
    player_sets: Sequence[tuple[int, ...]]
    player_set: np.ndarray
    linear_predictor: np.ndarray
    is_level: np.ndarray
    is_estimated: np.ndarray
    is_infinite: np.ndarray
    is_aliased: np.ndarray
    is_shrunk: np.ndarray

    def of(self, players: tuple[int, ...]) -> np.ndarray:
        """Which coefficients belong to the terms of exactly these players; for no player, to the controls."""
        if players not in self.player_sets:
            return np.zeros(len(self.term), bool)
        return (self.player_set == self.player_sets.index(players)) & (self.term >= 0)

    def degrees_of_freedom(self, players: tuple[int, ...]) -> int:
        """How many of those coefficients would count in the rank if none were aliased."""
        return int(
            np.count_nonzero(self.of(players) & (self.is_estimated | self.is_infinite) & ~self.is_shrunk)
        )


class BucketSums(NamedTuple):
    """Sums over rows at some subsets' coefficients. A score is a loss's gradient in a linear predictor.

    Attributes
    ----------
    losses : (subsets, buckets).
    scores : (subsets, linear predictors, buckets). The middle axis is empty unless they were asked for.
    squares, curvature : by subset, the sum over all rows of the squared scores, and of the loss's second
        derivative in the first linear predictor.
    """

    losses: np.ndarray
    scores: np.ndarray
    squares: np.ndarray
    curvature: np.ndarray


class Rows(Protocol):
    """Some weighted rows of a model, and what one pass over them computes. X is their design matrix.

    Where a method takes ``buckets``, that holds each row's bucket, of which there are ``count``.
    """

    @property
    def weights(self) -> np.ndarray: ...

    def __len__(self) -> int: ...

    def take(self, rows: np.ndarray | slice) -> Self: ...

    def with_weights(self, weights: np.ndarray) -> Self: ...

    def linear_predictors(self, coefficients: np.ndarray) -> np.ndarray:
        """X times the coefficients, plus any offset, as (linear predictors, rows)."""

    def derivatives(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's scores, (linear predictors, rows), and its second derivative in the first of them."""

    def losses(self, fits: SubsetFits) -> np.ndarray:
        """The rows' loss at each subset's coefficients."""

    def bucket_sums(
        self, fits: SubsetFits, buckets: np.ndarray, count: int, with_scores: bool = False
    ) -> BucketSums: ...

    def column_sums(self, values: np.ndarray, buckets: np.ndarray, count: int) -> Vectors:
        """X'v by bucket, (coefficients, buckets), for values v of the first few linear predictors by row."""

    def score_sums(self, coefficients: np.ndarray, buckets: np.ndarray, count: int) -> Vectors:
        """Each bucket's part of the loss's gradient, as (coefficients, buckets)."""

    def column_means(self) -> np.ndarray:
        """By coefficient, the weighted mean of the numbers that it multiplies; 0 for an indicator."""

    def centred_squares(
        self,
        values: np.ndarray,
        means: np.ndarray,
        buckets: np.ndarray | None = None,
        count: int = 1,
        squared: bool = False,
    ) -> Vectors:
        """The sums of ``values * (x - mean) ** 2``, or of its squares, as (coefficients, buckets).

        Only the terms' coefficients in the first linear predictor get a sum.
        """


class ColumnProducts(Protocol):
    """A matrix M = X'WX of the full model's columns, which may be too large to write out."""

    def quadratic_forms(
        self, members: np.ndarray, vectors: Vectors, is_null: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """v'M⁻¹v over each subset's columns for each vector v, as (subsets, vectors), and the ranks.

        The columns of credibility terms are left out. Sparse vectors may come as `Mixtures`, and their forms
        over large factors are estimates.
        """

    def centred_diagonal(self, means: np.ndarray) -> np.ndarray:
        """The diagonal, were the columns of numbers less those means, over the intercept's own entry."""


class SubsetModel(Protocol):
    """A model whose full and null fits are known, and which can fit any subset of its players.

    Attributes
    ----------
    model : the response and the weights of ``rows``. An offset is absorbed into them where that is exact.
    rows : all rows, also where only some of them were fitted. On the partitioned route, a sample of them.
    null, full : those two fits. ``coefficients``, ``deviance``, ``rank`` and ``status`` are the full one's.
    has_deviance : whether the null model leaves more than rounding error to explain.
    observed : scores are measured from the saturated model whose rates are the observed counts.
    information : the Hessian of the full model's loss. It lacks the infinite coefficients.
    effective_rank : the full model's rank, plus the effective degrees of freedom of its credibility terms.
    """

    model: Model
    terms: Sequence[Term]
    players: int
    coefficients: np.ndarray
    deviance: float
    null_deviance: float
    rank: int
    status: Convergence
    has_deviance: bool
    observed: bool

    @property
    def rows(self) -> Rows: ...

    @property
    def parameters(self) -> Parameters: ...

    @property
    def null(self) -> SubsetFits: ...

    @property
    def full(self) -> SubsetFits: ...

    @property
    def information(self) -> ColumnProducts: ...

    @property
    def effective_rank(self) -> float: ...

    def shrunk_degrees(self, members: np.ndarray) -> np.ndarray:
        """Each subset's effective degrees of freedom in credibility terms, as the full model has them."""

    def shrinkage(self) -> "Shrinkage":
        """The full model's information and penalty, where it has credibility terms."""

    def under(self, penalty: Penalty) -> Self:
        """The model under another penalty on those terms."""

    def gram(self) -> ColumnProducts:
        """The Gram matrix of the fitted rows, with their weights scaled to mean 1."""

    def fit(self, subsets: Subsets, tolerance: float = DEVIANCE_TOLERANCE) -> SubsetFits:
        """Fit each subset until the deviance that it can still gain is that share of the null deviance."""

    def fit_on_all_cores(self, members: np.ndarray, tolerance: float) -> SubsetFits:
        """The same for any subsets, (subsets, players), where nothing runs beside the caller."""

    def newton_steps(self, rows: Rows, fits: SubsetFits) -> np.ndarray:
        """H⁻¹g, (subsets, coefficients), for each fit's gradient g on those rows and the information H."""

    def refit(
        self, terms: Sequence[Term], model: Model, players: int, all_cores: bool = False
    ) -> "SubsetModel":
        """A model of other terms or rows, fitted in the same way."""

    def reweighted(self, weights: np.ndarray) -> "Scorer | None":
        """Its subsets under other weights, which may be 0; None if that leaves nothing to explain."""
