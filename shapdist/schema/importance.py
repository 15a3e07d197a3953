"""The figures of each player, each group of players and each pair."""

from shapdist.schema.base import Maybe, Number, Record


class Importance(Record):
    """One player's figures, on the measure's scale."""

    shapley: float
    """Its gain in value, averaged over all orders in which the players can enter."""
    share: Number = None
    """Its part of what the players explain together. There is none where they explain nothing."""
    rank: int
    """Rank 1 is the most important, and ties share the lowest."""
    first: Number
    """Its gain alone."""
    last: Number
    """Its gain on top of all other players."""
    sampling_error: Number = None
    """When sampled: the standard error that sampling adds to the Shapley value."""
    owen: Number = None
    """With groups: its mean gain over the orders that keep each group together."""
    owen_sampling_error: Number = None
    """When sampled: the standard error that sampling adds to the Owen value."""
    se: Number = None
    """The bootstrap's standard error of the Shapley value."""
    lower: Number = None
    """The lower end of the Shapley value's interval."""
    upper: Number = None
    """The upper end of the Shapley value's interval."""
    share_lower: Number = None
    """The lower end of the share's interval."""
    share_upper: Number = None
    """The upper end of the share's interval."""
    rank_lower: Maybe[int] = None
    """The best rank in the rank's interval."""
    rank_upper: Maybe[int] = None
    """The worst rank in the rank's interval."""
    owen_se: Number = None
    """The bootstrap's standard error of the Owen value."""
    owen_lower: Number = None
    """The lower end of the Owen value's interval."""
    owen_upper: Number = None
    """The upper end of the Owen value's interval."""
    corrected: Number = None
    """The Shapley value less what its columns gain by chance. It can be negative."""
    corrected_share: Number = None
    """Its share of the corrected values. Under a monotone measure, a negative one counts as 0."""
    corrected_rank: Maybe[int] = None
    """Its rank by corrected value. Players that are above noise come first."""
    noise_p: Number = None
    """How often noise with the same degrees of freedom gains as much."""
    above_noise: Maybe[bool] = None
    """Whether noise_p is at most one less the bootstrap's level."""
    owen_corrected: Number = None
    """The Owen value less what its columns gain by chance."""
    last_corrected: Number = None
    """Its gain on top of all others, less what its columns gain there by chance."""
    last_lower: Number = None
    """The lower end of that gain's interval."""
    last_upper: Number = None
    """The upper end of that gain's interval."""
    last_p: Number = None
    """How often noise with the same degrees of freedom gains as much on top of all others."""
    gini_lost: Number = None
    """Under heldout_kl: the full model's Gini less that of the model without it."""
    gini_lost_lower: Number = None
    """The lower end of that loss's interval."""
    gini_lost_upper: Number = None
    """The upper end of that loss's interval."""


class Group(Record):
    """A group's figures, where the group is taken as one player."""

    shapley: float
    """The sum of its players' Owen values."""
    share: Number = None
    """Its part of what the players explain together."""
    players: list[str]
    """The players in it."""
    se: Number = None
    """The bootstrap's standard error of its value."""
    lower: Number = None
    """The lower end of its value's interval."""
    upper: Number = None
    """The upper end of its value's interval."""
    corrected: Number = None
    """Its value less what its columns gain by chance."""
    corrected_share: Number = None
    """Its share of the corrected values."""
    first: Number = None
    """In an exact run: its gain alone."""
    last: Number = None
    """In an exact run, or with intervals: its gain on top of all other players."""
    last_corrected: Number = None
    """Its gain on top of all others, less what its columns gain there by chance."""
    last_lower: Number = None
    """The lower end of that gain's interval."""
    last_upper: Number = None
    """The upper end of that gain's interval."""
    last_p: Number = None
    """How often noise with the same degrees of freedom gains as much on top of all others."""


class Difference(Record):
    """One player's Shapley value less another's."""

    difference: Number
    """The difference of the raw values."""
    corrected: Number
    """The difference of the corrected values."""
    lower: Number
    """The lower end of the interval. Where it is above 0, the first player is surely ahead."""
    upper: Number
    """The upper end of the interval."""
