"""Cox's proportional hazards model of a time to an event."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shapdist.families.base import Family, RowLoss
from shapdist.families.domains import Domain, Response, Violation
from shapdist.families.weights import Weights


class Cox(Family):
    """The loss is minus the partial log-likelihood, and the deviance is twice the loss.

    The user's response is a time. A `Model`'s response is 1 for an event and else 0, and its ``follow_up``
    has the times.
    """

    name = "cox"
    domain = Domain()
    links = convex_links = ("log",)
    default_link = "log"
    default_measure = "oquigley"
    has_risk_sets = True

    def violations(self, response: Response) -> Iterator[Violation]:
        if response.low < 0:
            fix = "Correct it, or leave those rows out with filter."
            yield Violation("a time of 0 or more", "negative", response.values < 0, fix)

    def exposure_refusal(self, link: str) -> str | None:
        return "a Cox model's time at risk is its response. For a known hazard ratio, give its log as offset."

    def row_loss(self, link: str, statistic: Any, predictors: Sequence[Any], nuisance: Any) -> RowLoss:
        raise NotImplementedError("A row's part of a partial likelihood depends on the other rows at risk.")

    def coefficient_count(self, columns: int, classes: int) -> int:
        return columns - 1

    def start(
        self, link: str, statistic: np.ndarray, weights: np.ndarray, nuisance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(1), np.empty(0)

    def limits(
        self, link: str, statistic: np.ndarray, classes: int
    ) -> Iterator[tuple[int, float, np.ndarray]]:
        yield 0, -1.0, statistic > 0

    def saturated_losses(self, y: np.ndarray, nuisance: float, observed: bool = False) -> np.ndarray:
        return np.zeros(len(y))

    def saturated_logliks(
        self,
        y: np.ndarray,
        weights: Weights,
        trials: np.ndarray | None,
        nuisance: float,
        dispersion: float,
        observed: bool,
    ) -> np.ndarray:
        return np.zeros(len(y))

    def events(self, y: np.ndarray, counts: np.ndarray, classes: int) -> float:
        return float(counts @ y)

    def has_free_scale(self, y: np.ndarray) -> bool:
        return False
