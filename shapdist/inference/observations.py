"""The rows that inference sums over. They come as `Pieces`, so that none of it needs all rows at once."""

from dataclasses import dataclass

from shapdist.cached import cached_property
from shapdist.inference.buckets import ResamplingUnits, Sampling
from shapdist.model.interface import Rows, SubsetModel


def rows_of_units(rows: Rows, units: ResamplingUnits) -> Rows:
    """A row for each unit, with that unit's share of the weight."""
    return (rows if units.rows is None else rows.take(units.rows)).with_weights(units.spread(rows.weights))


@dataclass(frozen=True)
class Observations:
    """Some rows of a fitted model, how they were observed, and their units in ``count`` buckets."""

    fitted: SubsetModel
    sampling: Sampling
    units: ResamplingUnits
    count: int

    @cached_property
    def unit_rows(self) -> Rows:
        return rows_of_units(self.fitted.rows, self.units)
