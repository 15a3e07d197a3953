"""The penalty that shrinks the levels of credibility terms towards 0."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Penalty:
    """A fit minimises D + φ·Σb²/σ², for its deviance D and the effects b of each term's levels.

    Attributes
    ----------
    variances : each term's σ², by its name.
    dispersion : φ.
    vanishing : the terms whose estimate of σ² is 0. A tiny number stands for it in ``variances``.
    """

    variances: Mapping[str, float]
    dispersion: float = 1.0
    vanishing: tuple[str, ...] = ()

    @property
    def ridges(self) -> dict[str, float]:
        """Each term's φ/σ², which the penalty adds to the curvature of each of its levels."""
        return {name: self.dispersion / variance for name, variance in self.variances.items()}

    @property
    def stated(self) -> dict[str, float]:
        """The variances as a result gives them."""
        return {name: 0.0 if name in self.vanishing else value for name, value in self.variances.items()}
