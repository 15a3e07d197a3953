"""What the reduce needs to know of a gap, beside its shards."""

from shapdist.model.gap_fitter import ACCURACY
from shapdist.plan.game import Stored
from shapdist.schema.gap import ObservedGap


class LevelBuckets(Stored):
    """The buckets into which the levels of a credibility term are summed.

    Attributes
    ----------
    degrees, inflation : those with which their variance is known, and what it is multiplied by.
    """

    term: str
    count: int
    degrees: float
    inflation: float


class GapPlan(Stored):
    """The gap of one segment, or of all rows.

    Attributes
    ----------
    unit : the size of the gap, as a share of which the values are right.
    inflation : what the variances are multiplied by, since fitted rows show less than their whole error.
    is_of_cells : the rows are cells of a fixed grid, whose variances come from the model.
    levels : the buckets of each credibility term, whose contrasts are stored after those of the rows.
    """

    observed: ObservedGap
    unit: float
    inflation: float = 1.0
    is_of_cells: bool = False
    levels: tuple[LevelBuckets, ...] = ()

    @property
    def tolerance(self) -> float:
        """The least difference of two values that is no tie: the fits' accuracy."""
        return ACCURACY * self.unit
