"""Which buckets a sample's design calls for, and how well they show a variance."""

from dataclasses import replace
from typing import Literal

import numpy as np

from shapdist.config.wording import counted
from shapdist.data.design import Design, ReplicateWeights
from shapdist.data.sample import Sample
from shapdist.inference.buckets import Buckets, buckets_of
from shapdist.inference.pairing import Places
from shapdist.inference.replicate_weights import replicated
from shapdist.inference.strata import stratified

# The replicates follow a design, unless the model has fitted its strata.
DesignUse = Literal["followed", "fitted"]
# The share of a design's degrees of freedom that factors of whole units may take.
_MOST_FITTED = 1 / 3
_FITTED_STRATA = (
    "Factors that are constant within the survey's units have so many levels that they may fit the strata's "
    "means, after which the units of a stratum no longer differ by chance. So the units count as plain "
    "clusters, which errs on the safe side."
)


def unit_count(sample: Sample) -> int:
    """How many of the design's units have rows."""
    return sample.rows if sample.cluster is None else int(np.count_nonzero(np.bincount(sample.cluster)))


def fits_the_strata(sample: Sample) -> bool:
    """Whether the model's factors may hold the strata's means, and so hide the variance within strata.

    With a coefficient for a stratum of two units, their residuals are opposite, and so are their values of a
    predictor less its mean. Their scores are then equal, and the design's variance is 0.
    """
    design, clusters = sample.design, sample.cluster
    if not (design and sample.has_design) or (isinstance(design, ReplicateWeights) and clusters is None):
        return False
    columns = 0
    # A Cox model's baseline hazards fit their strata's means as a factor would.
    for codes in (sample.strata, *(term.codes for term in sample.terms if not term.values)):
        if codes is None:
            continue
        if clusters is not None:
            of_unit = np.empty(clusters.max() + 1, codes.dtype)
            of_unit[clusters] = codes
            if (of_unit[clusters] != codes).mean() > 0.05:
                continue
        columns += int(np.count_nonzero(np.bincount(codes))) - 1
    return columns > 0 and columns > _MOST_FITTED * max(design.degrees(clusters), unit_count(sample) / 2)


def design_use(sample: Sample) -> DesignUse | None:
    if not sample.has_design:
        return None
    return "fitted" if fits_the_strata(sample) else "followed"


def design_of(sample: Sample) -> Design | None:
    """The design that governs the replicates; None where they draw plain rows or clusters."""
    return sample.design if design_use(sample) == "followed" else None


def lost_degrees(sample: Sample, design: Design) -> float:
    """What the design adds to the reciprocal of a variance's degrees of freedom, were its units clusters."""
    return max(1 / design.degrees(sample.cluster) - 1 / unit_count(sample), 0.0)


def design_notes(sample: Sample) -> list[str]:
    """What a result says of how its replicates follow the design."""
    if (design := design_of(sample)) is None:
        return [_FITTED_STRATA] if design_use(sample) else []
    degrees = f"{counted(design.degrees(sample.cluster), 'degree')} of freedom"
    if isinstance(design, ReplicateWeights):
        how = f"have the variance of the {len(design.scales):,} replicate weights"
    else:
        units = design.units[np.unique(design.codes)]
        where = "one stratum" if len(units) == 1 else f"{len(units):,} strata"
        how = f"draw from {counted(units.sum(), 'unit')} within {where}"
    return [f"The replicates {how}, with {degrees}."]


def design_buckets(sample: Sample, replicates: int, seed: int) -> Buckets:
    """The sample's buckets, by its `id` or under its design if it has either."""
    if sample.unit_hash is not None:
        return Places.of(np.bincount(sample.unit_hash)).buckets(sample, replicates, seed)
    design = design_of(sample)
    if design is None:
        return buckets_of(sample, replicates, seed)
    if isinstance(design, ReplicateWeights):
        buckets: Buckets = replicated(design, buckets_of(sample, replicates, seed))
    else:
        buckets = stratified(design, sample, replicates, seed)
    return replace(buckets, lost_degrees=lost_degrees(sample, design))
