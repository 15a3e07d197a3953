"""The measures by name: what each needs of a family, and what a reader may conclude from it."""

from dataclasses import dataclass
from typing import Literal

from shapdist.families.catalog import family_of


@dataclass(frozen=True)
class Measure:
    """A rule that scores a fit.

    It is ``monotone`` where a player never lowers it, has a ``lower_bound`` where the null model scores 0
    and nothing less, and an ``upper_bound`` where a perfect fit scores 1.
    """

    title: str
    needs: Literal["deviance", "density", "likelihood", "probability", "events", "nothing"]
    monotone: bool
    lower_bound: bool
    upper_bound: bool

    @property
    def allows(self) -> list[str]:
        return ["ranks"] + ["shares"] * self.lower_bound + ["absolute importance"] * self.upper_bound


MEASURES = {
    "kl": Measure("Kullback-Leibler R²", "deviance", True, True, True),
    "mcfadden": Measure("McFadden's R²", "probability", True, True, False),
    "cox_snell": Measure("Cox and Snell's R²", "density", True, True, False),
    "nagelkerke": Measure("Nagelkerke's R²", "probability", True, True, False),
    "estrella": Measure("Estrella's R²", "probability", True, True, False),
    "oquigley": Measure("O'Quigley's R²", "events", True, True, True),
    "loglik": Measure("log-likelihood", "likelihood", True, False, False),
    "loglik_gain": Measure("gain in log-likelihood", "likelihood", True, True, False),
    "lr": Measure("likelihood ratio statistic", "likelihood", True, True, False),
    "aic": Measure("minus AIC", "likelihood", False, False, False),
    "bic": Measure("minus BIC", "likelihood", False, False, False),
    "heldout_kl": Measure("held-out Kullback-Leibler R²", "nothing", False, False, False),
}


def measures_of(family_name: str) -> list[str]:
    """The measures that have a meaning under a family."""
    family = family_of(family_name)
    has = {
        "nothing": True,
        "deviance": not family.has_risk_sets,
        "events": family.has_risk_sets,
        "density": family.has_likelihood and not family.has_risk_sets,
        "likelihood": family.has_likelihood,
        "probability": family.is_discrete,
    }
    return [name for name, measure in MEASURES.items() if has[measure.needs]]
