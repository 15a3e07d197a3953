"""The config's keys of a gap between two groups."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator

from shapdist.config.base import Section
from shapdist.config.forms import Labels, Name
from shapdist.families.catalog import family_of

if TYPE_CHECKING:
    from shapdist.config.schema import Config

GAP = "gap"
_OF_FIT = "is about the model's fit, and not about a gap. Ask for it in a run without gap."
_OF_FULL_MODEL = (
    "describes the full model, and not a gap. Ask for it in a run without gap, with the groups' term under "
    "controls."
)


class Gap(Section):
    """The gap between two groups' rates, which is then split in place of the fit."""

    between: Name
    """A column or term with two values. The gap is the second's rate less the first's."""
    kind: Literal["adjusted", "predicted"] = "adjusted"
    """`adjusted`: how much of the gap is the groups' mix. `predicted`: the gap of a model without them."""
    levels: Labels | None = None
    """The two values to compare, in order. Rows with any other are left out."""

    @model_validator(mode="after")
    def _has_two_levels(self) -> Self:
        if self.levels is not None and len(self.levels) != 2:
            raise ValueError("levels needs two values, the first and the second, as in [2023, 2024].")
        return self


def as_gap(value: object) -> object:
    return {"between": value} if isinstance(value, str) else value


def conflicts_of_gap(config: "Config") -> Iterator[tuple[str, str]]:
    """Each key that cannot go with a gap, and the sentence that says why."""
    if config.gap is None:
        if config.measure == GAP:
            yield "measure", "gap needs the two groups. Add gap: {between: COLUMN}."
        return
    family, bootstrap = family_of(config.family), config.bootstrap
    if family.has_risk_sets:
        yield (
            GAP,
            "compares two rates, and a Cox model predicts none. Model the events under family: poisson, with "
            "the time at risk as exposure.",
        )
    elif family.has_classes:
        yield (
            GAP,
            f"compares two means, and family {config.family} has a probability for each class. Model one "
            'class under family: binomial, as in response: grade == "A".',
        )
    if config.measure != GAP:
        yield "measure", f"{config.measure} scores the fit, and with gap the gap is split. Leave out measure."
    refusals = {
        "find": _OF_FIT,
        "scores": _OF_FIT,
        "inference": _OF_FULL_MODEL,
        "predictions": _OF_FULL_MODEL,
        "outliers": "would remove rows by their response, and so change the gap itself. Remove it.",
    }
    yield from ((key, reason) for key, reason in refusals.items() if getattr(config, key))
    if config.by == config.gap.between:
        yield "by", "is also the term of gap, so no segment would hold both groups. Remove it."
    if bootstrap and (bootstrap.refit or bootstrap.interval == "percentile"):
        yield (
            "bootstrap",
            "a gap's intervals follow every coefficient to first order, and have no χ² to correct for. Leave "
            "out refit and interval.",
        )
    if bootstrap and config.missing == "impute":
        yield (
            "missing",
            "one imputation would make a gap's intervals too narrow. Use missing: multiple_imputation.",
        )
