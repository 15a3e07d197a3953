"""What `find` reports: the best model of each size, overlaps, and interactions."""

from shapdist.schema.base import Maybe, Number, Record


class BestModel(Record):
    """The subset of one size with the highest value."""

    players: list[str]
    """Its players, in the config's order."""
    value: Number
    """Its raw value."""
    proven: bool
    """Whether it is certain that no subset of this size has a higher value."""
    reproducibility: Number = None
    """Where every subset has replicates: the share of them in which it is the best of its size again."""


class Overlap(Record):
    """How far two players stand in for each other: minus their Shapley interaction index."""

    value: Number
    """The mean, over the subsets without both, of what one gains less once the other is in."""
    corrected: Number = None
    """Where every subset has replicates: the value net of chance."""
    lower: Number = None
    """The lower end of its interval."""
    upper: Number = None
    """The upper end of its interval."""
    sampling_error: Number = None
    """When sampled: the standard error that sampling adds."""
    approximate: Maybe[bool] = None
    """True where it comes from the quadratic approximation around the full model, and not from fits."""


class InteractionGain(Record):
    """What an interaction adds to a model that has all players and all other named interactions."""

    gain: Number
    """The raw gain in value."""
    df: int
    """The number of coefficients that it adds."""
    corrected: Number = None
    """The gain less what those coefficients gain by chance."""
    p: Number = None
    """How often noise gains as much. For a missing interaction it is adjusted for the number of pairs."""
