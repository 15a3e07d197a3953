"""From the contrasts of a gap's figures to their standard errors, intervals and tests."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from shapdist.games.job import Read
from shapdist.inference.intervals import expansion
from shapdist.plan.game import REPLICATES, FitPlan, GamePlan, shard_name
from shapdist.plan.gap import GapPlan

_DRAW_STREAM = 31
_LEAST_DEGREES = 2.0


class Bounds(NamedTuple):
    """Of some figures: their standard errors, their intervals, and the two-sided test of 0."""

    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    p: np.ndarray


class _Contrasts(NamedTuple):
    """Those of one kind of bucket: of the rows or clusters, or of a credibility term's levels.

    Attributes
    ----------
    terms : (figures, imputations and buckets), whose squares add up to the variance within imputations.
    degrees : the most degrees of freedom with which that is known.
    is_of_cells : the variance comes from the model, so it does not matter how few terms hold it.
    """

    terms: np.ndarray
    degrees: float
    is_of_cells: bool = False


def _summed(fit: FitPlan, read: Read) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One imputation's estimates, overfits and contrasts, added up over its shards."""
    tables = [read(REPLICATES, shard_name(fit, index)) for index in range(fit.replicate_shards)]
    estimate, overfit = (
        np.sum([table[name].to_numpy() for table in tables], axis=0) for name in ("estimate", "overfit")
    )
    cells = sum(table["contrasts"].combine_chunks().flatten().to_numpy().astype(float) for table in tables)
    return estimate, overfit, np.reshape(cells, (len(estimate), -1)) * fit.replicate_unit


@dataclass(frozen=True)
class Spread:
    """How a gap's figures would vary from sample to sample. Each array's first axis is the figure.

    The methods take ``weights``, (sums, figures), and speak of those sums of the figures.

    Attributes
    ----------
    estimates : as the subsets behind the contrasts give them.
    overfit : how much of each estimate may come from fitting these very rows.
    within : the contrasts of the rows, and then those of each credibility term.
    between : terms whose squares add up to the variance between the imputations.
    tolerance : the fits' accuracy, within which a figure is not told from 0.
    """

    estimates: np.ndarray
    overfit: np.ndarray
    within: list[_Contrasts]
    between: np.ndarray
    level: float
    tolerance: float

    @classmethod
    def of(cls, game_plan: GamePlan, read: Read, gap: GapPlan, degrees: float, level: float) -> Self:
        """Several imputations are joined by Rubin's rules."""
        estimates, overfits, contrasts = zip(*(_summed(fit, read) for fit in game_plan.fits), strict=True)
        count, mean = len(estimates), np.mean(estimates, axis=0)
        between = (np.array(estimates) - mean).T * np.sqrt((1 + 1 / count) / max(count - 1, 1))
        starts = -np.cumsum([own.count for own in gap.levels[::-1]], dtype=int)[::-1]
        of_rows, *of_levels = (
            terms.reshape(len(mean), -1) for terms in np.split(np.stack(contrasts, axis=1), starts, axis=2)
        )
        within = [_Contrasts(of_rows * np.sqrt(gap.inflation / count), degrees, gap.is_of_cells)]
        for terms, own in zip(of_levels, gap.levels, strict=True):
            within.append(_Contrasts(terms * np.sqrt(own.inflation / count), own.degrees))
        return cls(mean, np.mean(overfits, axis=0), within, between, level, gap.tolerance)

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(own.terms).all() for own in self.within)

    def _terms(self, weights: np.ndarray) -> list[np.ndarray]:
        """The sums' own `within`. Levels count for as much as their variance exceeds that of the rows."""
        of_rows, *of_levels = (weights @ own.terms for own in self.within)
        for terms in of_levels:
            ratio = np.linalg.norm(of_rows, axis=1) / np.linalg.norm(terms, axis=1).clip(1e-150)
            terms *= np.sqrt(1 - ratio.clip(max=1) ** 2)[:, None]
        return [of_rows, *of_levels]

    def _errors(self, weights: np.ndarray, added: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The standard errors, with any ``added`` by sampling, and Satterthwaite's degrees of freedom."""
        unit, count = float(np.abs(self.within[0].terms).max()) or 1.0, self.between.shape[1]
        between = np.square(weights @ self.between / unit).sum(axis=1)
        variance = between + (0 if added is None else np.square(added / unit))
        doubt = between**2 / max(count - 1, 1)
        for terms, own in zip(self._terms(weights), self.within, strict=True):
            squares = np.square(terms / unit)
            # The imputations share their rows, so their contrasts count as one set.
            uneven = 0.0 if own.is_of_cells else count * np.square(squares).sum(axis=1) / 2
            variance += squares.sum(axis=1)
            doubt += np.maximum(uneven, squares.sum(axis=1) ** 2 / own.degrees)
        degrees = np.where(doubt > 0, variance**2 / np.maximum(doubt, 1e-300), np.inf)
        return unit * np.sqrt(variance), np.maximum(degrees, _LEAST_DEGREES)

    def _bounds(
        self, values: np.ndarray, overfit: np.ndarray, errors: np.ndarray, degrees: np.ndarray
    ) -> Bounds:
        """The interval holds both the value as it is and the value without its overfit."""
        low = values - overfit.clip(min=0) - self.tolerance
        high = values - overfit.clip(max=0) + self.tolerance
        reach = errors * special.stdtrit(degrees, (1 + self.level) / 2)
        distance = np.maximum(low, -high).clip(min=0)
        with np.errstate(over="ignore"):
            p = 2 * special.stdtr(degrees, -distance / np.maximum(errors, 1e-300))
        # Such a figure, as the baseline without controls, is 0 in any sample and varies by rounding alone.
        is_nil = (values == 0) & (errors < self.tolerance)
        se, lower, upper = np.where(is_nil, 0.0, [errors, low - reach, high + reach])
        return Bounds(se, lower, upper, p)

    def bounds(self, weights: np.ndarray, values: np.ndarray, added: np.ndarray | None = None) -> Bounds:
        """About the sums' ``values``, which may have ``added`` errors from sampled orderings."""
        return self._bounds(values, weights @ self.overfit, *self._errors(weights, added))

    def _covariance(self, weights: np.ndarray) -> np.ndarray:
        terms = np.hstack([*self._terms(weights), weights @ self.between])
        return terms @ terms.T

    def differences(self, weights: np.ndarray, values: np.ndarray, added: np.ndarray | None) -> Bounds:
        """Of each sum less each other, as (sums, sums). ``added`` has the differences' sampling errors."""
        covariance, overfit = self._covariance(weights), weights @ self.overfit
        variances = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
        errors = np.sqrt(variances.clip(0) + (0 if added is None else added**2))
        degrees = self._errors(weights, None)[1]
        pairs = np.subtract.outer(values, values), np.subtract.outer(overfit, overfit)
        return self._bounds(*pairs, errors, np.minimum.outer(degrees, degrees))

    def draws(
        self, weights: np.ndarray, values: np.ndarray, added: np.ndarray | None, replicates: int, seed: int
    ) -> np.ndarray:
        """Joint draws of the sums, (sums, replicates), for the intervals of shares and ranks.

        They come in opposite pairs, so that swapping the groups changes no share and no rank.
        """
        further = np.square(weights @ self.overfit) + (0 if added is None else added**2)
        variances, axes = np.linalg.eigh(self._covariance(weights) + np.diag(further))
        root = axes * np.sqrt(variances.clip(0)) @ axes.T
        normal = np.random.default_rng([seed, _DRAW_STREAM]).normal(size=(len(values), -(-replicates // 2)))
        deviations = root @ normal * expansion(self._errors(weights, added)[1], self.level)[:, None]
        return values[:, None] + np.hstack([deviations, -deviations])
