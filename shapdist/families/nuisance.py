"""A family's nuisance parameter, which is estimated on the full model and then held for all subsets."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from shapdist.families.weights import Weights

if TYPE_CHECKING:
    from shapdist.families.means import MeanFamily

# A function of some rows' responses, their fit on the family's scale and their weights, which gives a sum.
RowSum = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Profile(Protocol):
    """The full model, which can be fitted at any value of its nuisance parameter."""

    family: "MeanFamily"

    def amounts(self) -> tuple[np.ndarray, Weights]:
        """The responses above 0 and their weights, or a weighted sample of very many."""

    def deviances(self, value: float) -> tuple[float, float]:
        """The full and the null model's deviance at that value."""

    def sum_over_rows(self, value: float, function: RowSum) -> float:
        """The sum of a function of the rows, with the full model fitted at that value."""


@dataclass(frozen=True)
class Nuisance:
    """A parameter beside the coefficients.

    Attributes
    ----------
    name : its key in the result, and in the config if it can be given.
    low, high : the range in which it is sought.
    estimator : from the full model and that range to the estimate.
    """

    name: str
    low: float
    high: float
    estimator: Callable[[Profile, float, float], float]

    def estimate(self, profile: Profile) -> float:
        return self.estimator(profile, self.low, self.high)

    def is_at_end(self, value: float) -> bool:
        return not self.low * 1.001 < value < self.high * 0.999


def _difference(
    family: "MeanFamily", log_value: float, y: np.ndarray, fitted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """How much higher the log-likelihood is just above the value than just below."""
    above, below = (family.log_density(y, fitted, math.exp(log_value + h), 1.0) for h in (5e-4, -5e-4))
    return np.sum(weights * (above - below))


def maximum_likelihood(profile: Profile, low: float, high: float) -> float:
    """The positive value at which the profile likelihood is highest, from the root of its slope."""
    from scipy import optimize

    scores: dict[float, float] = {}

    def score(log_value: float) -> float:
        """The profile likelihood's slope, which at the fit is the likelihood's own."""
        if log_value not in scores:
            difference = partial(_difference, profile.family, log_value)
            scores[log_value] = profile.sum_over_rows(math.exp(log_value), difference)
        return scores[log_value]

    low, high = np.log([low, high])
    near, step = 0.0, math.copysign(0.7, score(0.0))
    far = near + step
    while score(far) * step > 0 and low < far < high:
        near, step = far, step * 1.5
        far = min(max(near + step, low), high)
    if score(far) * step < 0:
        score(optimize.brentq(score, near, far, xtol=1e-8))
    # The value that was fitted last is within that tolerance, and needs no further fit.
    return math.exp(next(reversed(scores)))
