"""The losses of responses that are classes, where a row has several linear predictors.

Each takes the class's position ``y`` and the predictors, and returns the negative log-likelihood, its
derivative in each predictor, and the lower triangle of its second derivatives, row by row.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

ClassLoss = Callable[[Any, Sequence[Any]], tuple[Any, list[Any], list[Any]]]


def logistic(t: Any) -> tuple[Any, Any, Any]:
    """Return log(1 + exp(t)) and its first two derivatives, without overflow."""
    tail = np.exp(-np.abs(t))
    body = 1 / (1 + tail)
    return np.logaddexp(t, 0.0), np.where(t < 0, tail * body, body), tail * body * body


def ordered(y: Any, predictors: Sequence[Any]) -> tuple[Any, list[Any], list[Any]]:
    """Proportional odds. The predictors are x'b and the thresholds below and above the row's class."""
    eta, lower, upper = predictors
    # F(a) - F(b) = F(a) (1 - F(b)) (1 - exp(b - a)), which keeps its digits in both tails.
    high, above, high_curvature = logistic(eta - upper)
    low, below, low_curvature = logistic(lower - eta)
    width = -np.expm1(lower - upper)
    odds = (1 - width) / width
    bend = odds / width
    curvature = [high_curvature + low_curvature]
    curvature += [-low_curvature, low_curvature + bend]
    curvature += [-high_curvature, -bend, high_curvature + bend]
    return high + low - np.log(width), [above - below, below + odds, -above - odds], curvature


def multinomial(y: Any, predictors: Sequence[Any]) -> tuple[Any, list[Any], list[Any]]:
    """Each class after the first has a predictor: its log odds against the first."""
    top = reduce(np.maximum, predictors, 0.0)
    odds = [np.exp(eta - top) for eta in predictors]
    first = np.exp(-top)
    total = sum(odds, first)
    inverse = 1 / total
    chances = [value * inverse for value in odds]
    # One less a chance near 1 would lose its digits, and with them the curvature's sign.
    before, after = accumulate(odds[:-1], initial=first), list(accumulate(odds[:0:-1], initial=0.0))
    rests = [(lower + higher) * inverse for lower, higher in zip(before, after[::-1], strict=True)]
    loss, slopes, curvature = top + np.log(total), [], []
    for own, (eta, chance, rest) in enumerate(zip(predictors, chances, rests, strict=True)):
        loss = loss - np.where(y == own + 1, eta, 0.0)
        slopes.append(np.where(y == own + 1, -rest, chance))
        curvature += [-chance * other for other in chances[:own]] + [chance * rest]
    return loss, slopes, curvature
