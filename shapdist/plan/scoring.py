"""From a deviance and a rank to the value of a measure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

# What stands for a measure in a game whose values are given by a function.
GIVEN, GIVEN_REVERSED = "value", "reversed value"


@dataclass(frozen=True)
class Scoring:
    """The constants of the data that every measure needs. For replicates they are arrays.

    Attributes
    ----------
    null_deviance : like every deviance here, over the dispersion that is held for all subsets.
    observations : the number of rows, or the sum of their frequencies; or of the events, if ``per_event``.
    saturated_loglik : None without a likelihood. Where ``profiled``, each subset has its own variance, as in
        a gaussian model, and this is the part of the log-likelihood that comes from precision weights.
    per_event : the deviance is that of a partial likelihood, whose gain is judged by the number of events.
    """

    null_deviance: Any
    observations: Any
    saturated_loglik: Any = None
    profiled: bool = False
    per_event: bool = False

    @classmethod
    def together(cls, parts: Sequence[Self]) -> Self:
        """Of the game on added deviances: a hurdle's parts, whose first has all the rows, or folds."""
        logliks = [part.saturated_loglik for part in parts]
        loglik = None if any(value is None for value in logliks) else sum(logliks)
        return replace(
            parts[0], null_deviance=sum(part.null_deviance for part in parts), saturated_loglik=loglik
        )

    def loglik(self, deviance: Any) -> Any:
        if not self.profiled:
            return self.saturated_loglik - deviance / 2
        with np.errstate(divide="ignore"):
            variance = np.log(2 * math.pi * np.maximum(deviance, 0) / self.observations)
        return self.saturated_loglik - self.observations / 2 * (variance + 1)

    @property
    def null_loglik(self) -> Any:
        return self.loglik(self.null_deviance)

    def gain(self, deviance: Any) -> Any:
        """The log-likelihood above the null model's."""
        return (
            self.loglik(deviance) - self.null_loglik if self.profiled else (self.null_deviance - deviance) / 2
        )

    def value(self, measure: str, deviance: Any, rank: Any) -> Any:
        return _FORMULAS[measure](self, deviance, rank)


def _kl(scoring: Scoring, deviance: Any, rank: Any) -> Any:
    return 1 - deviance / scoring.null_deviance


def _cox_snell(scoring: Scoring, deviance: Any, rank: Any) -> Any:
    return -np.expm1(-2 * scoring.gain(deviance) / scoring.observations)


def _estrella(scoring: Scoring, deviance: Any, rank: Any) -> Any:
    ratio = np.maximum(scoring.loglik(deviance) / scoring.null_loglik, 0)
    return 1 - ratio ** (-2 * scoring.null_loglik / scoring.observations)


_FORMULAS: dict[str, Callable[[Scoring, Any, Any], Any]] = {
    "kl": _kl,
    "heldout_kl": lambda s, *fit: _cox_snell(s, *fit) if s.per_event else _kl(s, *fit),
    "oquigley": _cox_snell,
    "mcfadden": lambda s, deviance, _: -s.gain(deviance) / s.null_loglik,
    "cox_snell": _cox_snell,
    "nagelkerke": lambda s, *fit: _cox_snell(s, *fit) / -np.expm1(2 * s.null_loglik / s.observations),
    "estrella": _estrella,
    "loglik": lambda s, deviance, _: s.loglik(deviance),
    "loglik_gain": lambda s, deviance, _: s.gain(deviance),
    "lr": lambda s, deviance, _: 2 * s.gain(deviance),
    "aic": lambda s, deviance, rank: 2 * s.loglik(deviance) - 2.0 * rank,
    "bic": lambda s, deviance, rank: 2 * s.loglik(deviance) - rank * np.log(s.observations),
    GIVEN: lambda s, value, _: value,
    GIVEN_REVERSED: lambda s, value, _: -value,
}
USES_RANK = ("aic", "bic")
