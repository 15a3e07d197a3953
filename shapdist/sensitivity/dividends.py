"""From the variance that each set of inputs has to itself, its Harsanyi dividend, to the inputs' indices."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np


def sets_up_to(d: int, order: int) -> Iterator[tuple[int, ...]]:
    """The sets of 1 to ``order`` of d inputs, smallest first."""
    for size in range(1, order + 1):
        yield from combinations(range(d), size)


def membership(sets: Sequence[tuple[int, ...]], d: int) -> np.ndarray:
    """True, of shape (sets, d), where a set holds an input."""
    members = np.zeros((len(sets), d), dtype=bool)
    for row, inputs in zip(members, sets, strict=True):
        row[list(inputs)] = True
    return members


def split_dividends(members: np.ndarray, dividends: np.ndarray) -> np.ndarray:
    """Each input's Shapley value, own dividend and total of dividends: shape (..., sets) to (..., 3, d).

    ``shapley[i] = sum over w that hold i of dividends[w] / |w|``
    """
    sizes = members.sum(axis=1)
    return (dividends[..., None, :] * [1 / sizes, sizes == 1, np.ones(len(sizes))]) @ members
