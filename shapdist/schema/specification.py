"""The keys of a result that say which model was fitted, and to which rows."""

from shapdist.schema.base import Maybe, Record
from shapdist.schema.pairing import Feeds


class HeldOutSplit(Record):
    """The test rows of held-out fit. It has a column or folds."""

    column: Maybe[str] = None
    """The column or condition that is true in the test rows."""
    folds: Maybe[int] = None
    """The number of folds, each of which is tested in turn."""
    rebase: Maybe[bool] = None
    """True where each subset's intercept is fitted again on the test rows."""


class Specification(Record):
    """What the config says of the model. A result's parts and segments do not repeat it."""

    response: Maybe[str] = None
    """The column or term that is explained."""
    controls: Maybe[list[str]] = None
    """The terms that are in every model."""
    event_term: Maybe[str] = None
    """Of a Cox model: the column or condition that marks an event."""
    entry: Maybe[str] = None
    """Of a Cox model: the time after which a row is at risk."""
    strata: Maybe[str] = None
    """Of a Cox model: the column whose levels each have a baseline hazard."""
    ties: Maybe[str] = None
    """Of a Cox model: the rule for events at the same time."""
    exposure: Maybe[str] = None
    """The time or size at risk."""
    offset: Maybe[str] = None
    """The term that is added to the linear predictor."""
    weights: Maybe[str] = None
    """The precision weights."""
    frequency: Maybe[str] = None
    """The number of rows that each row stands for."""
    sampling_weights: Maybe[str] = None
    """The survey weights."""
    sampling_strata: Maybe[str] = None
    """The strata within which a survey's units were drawn."""
    replicate_weights: Maybe[str] = None
    """The columns of a survey's replicate weights, with their method."""
    cluster: Maybe[str] = None
    """The column whose rows belong together."""
    id: Maybe[str] = None
    """The column that identifies a row across runs."""
    trials: Maybe[str] = None
    """The column that binomial responses count successes out of."""
    holdout: Maybe[HeldOutSplit] = None
    """Under heldout_kl: the test rows."""
    filter: Maybe[str] = None
    """The condition that the analysed rows meet."""
    missing: Maybe[str] = None
    """What was done with missing values, where their rows were kept."""
    gap_in: Maybe[str] = None
    """With gap: its term, its two groups and its kind."""
    by: Maybe[str] = None
    """The column whose levels are the segments."""
    interaction_terms: Maybe[list[str]] = None
    """The interactions, each as its players joined by colons."""
    stacked_over: Maybe[list[str]] = None
    """The items over which wide data were turned long."""
    terms: Maybe[dict[str, list[str]]] = None
    """The terms of each player that is not named for its one term."""
    labels: Maybe[dict[str, str]] = None
    """What tables and plots call the players and the response."""
    correction: Maybe[str] = None
    """The correction of p-values for multiple comparisons."""


class RowCounts(Record):
    """How many rows were read, left out and analysed."""

    rows_read: Maybe[int] = None
    """The rows in the data."""
    rows_filtered: Maybe[int] = None
    """The rows that the filter left out."""
    rows_dropped: Maybe[int] = None
    """The rows left out for missing values."""
    rows_outliers: Maybe[int] = None
    """The rows removed as outliers."""
    rows: Maybe[int] = None
    """The rows analysed, test rows included. A covariance matrix may come without their number."""
    rows_test: Maybe[int] = None
    """The test rows, where a column marks them."""


class ModelHeader(RowCounts, Specification):
    """What is known of a model before it is fitted."""

    feeds: Maybe[Feeds] = None
    """With id: how often each column is missing, and each number is the same."""
