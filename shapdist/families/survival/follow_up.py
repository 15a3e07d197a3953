"""When each row is at risk."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

Ties = Literal["efron", "breslow"]


@dataclass(frozen=True)
class FollowUp:
    """Each row is at risk in (entry, exit], and is compared with the rows of its own stratum.

    Attributes
    ----------
    entry : None where all rows are at risk from the start, a time of 0 included.
    strata : codes from 0, or None for one baseline hazard.
    is_counted : a row's weight is a number of equal rows, whose events are tied with each other.
    """

    exit: np.ndarray
    entry: np.ndarray | None = None
    strata: np.ndarray | None = None
    ties: Ties = "efron"
    is_counted: bool = False

    def take(self, rows: np.ndarray | slice) -> Self:
        entry, strata = (None if each is None else each[rows] for each in (self.entry, self.strata))
        return replace(self, exit=self.exit[rows], entry=entry, strata=strata)
