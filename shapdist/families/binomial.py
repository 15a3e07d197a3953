"""The family of two labels, and of successes out of trials."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from shapdist.families.base import RowLoss
from shapdist.families.domains import PROPORTION, Response, Violation, fractions
from shapdist.families.links import LINKS, logistic
from shapdist.families.means import Loss, MeanFamily
from shapdist.families.weights import Weights


class Binomial(MeanFamily):
    """Its response is the proportion of successes, and its trials are part of the precision."""

    name = "binomial"
    domain = PROPORTION
    scale = "logit"
    convex_links = tuple(LINKS)
    is_discrete = True
    takes_trials = True
    has_exact_variance = True
    instead_of_exposure = "link: cloglog, or trials"

    def loss(self, y: Any, t: Any, nuisance: Any) -> Loss:
        softplus, mean, variance = logistic(t)
        return softplus - y * t, mean - y, variance, variance

    def row_loss(self, link: str, statistic: Any, predictors: Sequence[Any], nuisance: Any) -> RowLoss:
        """Near a probability of 1, the chain rule through the logit would cancel every digit."""
        if link not in self.domain.edge_links:
            return super().row_loss(link, statistic, predictors, nuisance)
        eta, successes, failures = predictors[0], statistic, 1 - statistic
        if link == "log":
            rest = -np.expm1(eta)
            pull = failures * np.exp(eta) / rest
            return -(successes * eta + failures * np.log(rest)), [pull - successes], [pull / rest]
        rest = 1 - eta
        down, up = failures / rest, successes / eta
        return -(successes * np.log(eta) + failures * np.log(rest)), [down - up], [down / rest + up / eta]

    def _uncertain(self, y: np.ndarray) -> np.ndarray:
        return np.flatnonzero((y != 0) & (y != 1))

    def saturated_logliks(
        self,
        y: np.ndarray,
        weights: Weights,
        trials: np.ndarray | None,
        nuisance: float,
        dispersion: float,
        observed: bool,
    ) -> np.ndarray:
        """Without ``trials``, a proportion's precision stands for them."""
        logliks, rows = np.zeros(len(y)), self._uncertain(y)
        y, trials = y[rows], (weights.precisions if trials is None else trials)[rows]
        ways = -special.betaln(trials * y + 1, trials * (1 - y) + 1) - np.log1p(trials)
        logliks[rows] = weights.total[rows] * (ways / trials - self.saturated_losses(y, nuisance))
        return logliks

    def events(self, y: np.ndarray, counts: np.ndarray, classes: int) -> float:
        return float(min(counts @ y, counts @ (1 - y)))

    def event_label(self, labels: Sequence[str]) -> str | None:
        return labels[1] if labels else None

    def has_free_scale(self, y: np.ndarray) -> bool:
        return bool(np.any((y > 0) & (y < 1)))

    def violations(self, response: Response) -> Iterator[Violation]:
        yield from super().violations(response)
        y, trials = response.values, response.trials
        if trials is not None:
            yield from fractions(response, "For proportions, give the trials as weights.")
            if (y > trials).any():
                found = f"above {response.trials_name}"
                yield Violation("no more successes than trials", found, y > trials, "Correct it.")
        elif response.high > 1:
            fix = "Give trials, or divide a percentage by 100."
            yield Violation("two labels or a proportion", "above 1", y > 1, fix)
