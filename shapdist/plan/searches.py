"""What the searches found while the rows were at hand. The reduce scores it under any in-sample measure."""

from pydantic import Field

from shapdist.plan.game import Stored


class Fit(Stored):
    """A model's fit: the share of the null deviance that it explains, and its rank."""

    explained: float
    rank: float


class FoundModel(Stored):
    """The best subset of one size that a search came upon, by its players' positions."""

    players: list[int]
    fit: Fit
    proven: bool


class InteractionFits(Stored):
    """The full model without and with one interaction.

    Attributes
    ----------
    corrected : the same two fits net of chance, or None where that cannot be estimated.
    p : the test against noise, before any adjustment; None where it is withheld.
    """

    players: list[int]
    raw: tuple[Fit, Fit]
    corrected: tuple[Fit, Fit] | None
    p: float | None


class SampledOverlaps(Stored):
    """Each pair's overlap and its sampling error, as square matrices over a model's own players."""

    values: list[list[float]]
    errors: list[list[float]]
    is_approximate: bool


class SearchPlan(Stored):
    """The searches of one model.

    Attributes
    ----------
    measure : the one that ``best`` and ``overlaps`` were sought under. An exact run needs neither.
    named, missing : the interactions that the config names, and those of the others that were fitted.
    pairs : how many pairs were searched for a missing interaction.
    """

    measure: str = ""
    best: list[FoundModel] | None = None
    overlaps: SampledOverlaps | None = None
    named: list[InteractionFits] = Field(default_factory=list)
    missing: list[InteractionFits] | None = None
    pairs: int = 0
    warnings: list[str] = Field(default_factory=list)
