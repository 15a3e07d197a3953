"""Summaries of the full model's fit that hold no single row."""

from shapdist.schema.base import Maybe, Number, Record


class Calibration(Record):
    """Observed against fitted means, in bins of rows by their fitted risk. Equal risks share a bin."""

    fitted: list[Number]
    """Each bin's fitted mean. Of a Cox model: its expected events over those without any term."""
    observed: list[Number]
    """Each bin's observed mean. Of a Cox model: its events over those expected without any term."""
    se: Maybe[list[Number]] = None
    """The standard error of each bin's observed less its fitted mean."""
    per: Maybe[str] = None
    """Where the means are rates: the exposure that they are per unit of."""


class Rootogram(Record):
    """How often each count occurs, and how often the model expects it."""

    counts: list[int]
    """The counts, from the lowest."""
    observed: list[Number]
    """The number of rows with each count."""
    expected: list[Number]
    """The number that the model expects."""
    inflation: Maybe[float] = None
    """Where rows are weighted or sampled: how many times the variance of plain counts that of these is."""
