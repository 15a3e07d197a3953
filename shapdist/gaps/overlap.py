"""Where the two groups hardly overlap in a player, so that the model must extrapolate to compare them."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from shapdist.config.wording import quoted
from shapdist.data.sample import Sample, Term
from shapdist.model.gap_rows import GapRows
from shapdist.partitions.pieces import Pieces

# A level or a range belongs to one group where it has this many times the share of it as of the other.
_LOPSIDED = 20
# A warning is due where that holds for this share of a group.
_WORTH_A_WARNING = 0.25
# Numbers are cut at each group's own quantiles, and judged on at most so many rows of each.
_RANGES, _MOST_ROWS = 5, 10_000
_MOST_WARNINGS = 5


def _apart(sums: np.ndarray) -> np.ndarray:
    """From each group's size in each cell, (groups, cells), to its share in cells that the other lacks."""
    shares = sums / sums.sum(axis=1, keepdims=True)
    return (shares * (shares > _LOPSIDED * shares[::-1])).sum(axis=1)


def _is_factor(term: Term) -> bool:
    return term.codes is not None and len(term.players) == 1


def _level_sizes(piece: GapRows) -> tuple[np.ndarray, ...]:
    side, sizes = piece.side.astype(np.intp), piece.sizes
    return tuple(
        np.bincount(len(term.levels) * side + term.codes, sizes, 2 * len(term.levels)).reshape(2, -1)
        for term in piece.sample.terms
        if _is_factor(term) and term.codes is not None
    )


def _range_sizes(rows: Sequence[np.ndarray], sizes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each group's size in ranges of the numbers. ``rows`` holds the positions of some rows of each."""
    seen = [np.nan_to_num(numbers[own], nan=np.inf) for own in rows]
    cuts = np.arange(1, _RANGES + 1) / _RANGES
    edges = np.unique([np.sort(own)[np.ceil(cuts * len(own)).astype(int) - 1] for own in seen])
    pairs = zip(seen, rows, strict=True)
    return np.array([np.bincount(np.searchsorted(edges, x), sizes[own], len(edges)) for x, own in pairs])


def _shares_apart(sample: Sample, pieces: Pieces[GapRows]) -> Iterator[tuple[int, np.ndarray]]:
    """For each factor and each column of numbers, its player and the groups' shares that lie `_apart`."""
    factors = filter(_is_factor, sample.terms)
    for term, sums in zip(factors, pieces.total(_level_sizes), strict=True):
        yield term.players[0], _apart(sums)
    rows = [np.flatnonzero(sample.side == side) for side in range(2)]
    if not all(map(len, rows)):
        return
    sizes = sample.weights.times(sample.trials).times(sample.exposure).total
    of_numbers = partial(_range_sizes, [own[:: len(own) // _MOST_ROWS + 1] for own in rows], sizes)
    for term in sample.terms:
        if len(term.players) == 1 and (term.along is not None or len(term.values) == 1):
            yield term.players[0], _apart(of_numbers(term.values[0] if term.along is None else term.along))


def overlap_warnings(sample: Sample, pieces: Pieces[GapRows]) -> list[str]:
    """On the partitioned route, ``sample`` has only some of the ``pieces``' rows, drawn at random."""
    shares = np.zeros((len(sample.players), 2))
    for player, own in _shares_apart(sample, pieces):
        shares[player] = np.maximum(shares[player], own)
    worst = np.argsort(-shares.max(axis=1), kind="stable")[:_MOST_WARNINGS]
    return [
        f"The groups hardly overlap in {quoted(sample.players[player])}: {shares[player, side]:.0%} of "
        f"{quoted(sample.sides[side])} lies where {quoted(sample.sides[1 - side])} has next to no rows. So "
        "its part of the gap rests on the model's form, and not on like rows of both groups."
        for player, side in zip(worst, shares[worst].argmax(axis=1), strict=True)
        if shares[player, side] >= _WORTH_A_WARNING
    ]
