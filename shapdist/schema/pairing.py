"""What a result with `id` keeps, so that a later run can be compared with it. No row's values are in it."""

import base64
from typing import Self

import numpy as np

from shapdist.schema.base import Maybe, Record

# These give the spread of a change to about 2%.
MOST_REPLICATES = 1000
_STORED = np.dtype("<i2")
# The share of a term's commonest number is taken from at most so many rows.
COMMONEST_ROWS = 30_000


class Replicates(Record):
    """How one value varies between the bootstrap's replicates."""

    deviations: str
    """Its deviation in each of the first 1,000, up to a factor: little-endian 16-bit integers in Base64."""
    unshared_error: float
    """The standard error that sampled orderings and the estimate of chance add, which no other run shares."""

    @classmethod
    def of(cls, deviations: np.ndarray, unshared_error: float) -> Self:
        kept = deviations[:MOST_REPLICATES]
        scaled = np.rint(kept * (np.iinfo(_STORED).max / (np.abs(kept).max() or 1)))
        text = base64.b64encode(scaled.astype(_STORED).tobytes()).decode()
        return cls(deviations=text, unshared_error=unshared_error)

    def values(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.deviations), _STORED).astype(float)


class Pairing(Record):
    """Replicates that weigh a row as those of any other run with the same id, cluster and seed do."""

    seed: int
    """The seed of the replicates."""
    players: dict[str, Replicates]
    """Those of each player's Shapley value."""
    groups: Maybe[dict[str, Replicates]] = None
    """Those of each group's value."""
    unexplained: Maybe[Replicates] = None
    """Those of a gap's unexplained part."""


class Feeds(Record):
    """The shares of rows that rise when a column's source fails."""

    missing: dict[str, float]
    """For each column that is used: the share of the filtered rows in which it is missing."""
    commonest: dict[str, float]
    """For each term that is a number: the share of the analysed rows that have its commonest value."""
