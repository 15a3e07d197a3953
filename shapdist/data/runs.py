"""Working through long columns a run of rows at a time, so that the steps' temporary arrays stay small."""

from collections.abc import Callable, Iterator

import numpy as np

_RUN = 2**16


def runs(count: int, size: int = _RUN) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def by_runs(work: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
    """The number that ``work`` gives each of the rows."""
    result = np.empty(count)
    for rows in runs(count):
        result[rows] = work(rows)
    return result
