"""Counting a game's rows, and drawing the sample of them that stays in memory.

The sample gives starts and Hessians, so it must show every direction that the coefficients can take. Beside
rows at random it has some of each level with each kind of response, and those that hold much of a column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from shapdist.data.sample import Sample, joined
from shapdist.partitions.hashing import uniform
from shapdist.partitions.pieces import Pieces
from shapdist.partitions.tallies import Least, Tally

_DRAW_STREAM = 21
# The rows that are wanted of each level and kind of response: the most, and the least among many levels.
_MOST_A_STRATUM, _LEAST_A_STRATUM = 50, 4


class Census(NamedTuple):
    """Sums over all rows of a game.

    Attributes
    ----------
    positives : the number of rows whose response is above 0.
    observations, sampling, size : the sums of the frequencies, of the sampling weights, and of `_sizes`.
    strata : for each of the `_strata`, the sum of what its rows hold, and the least of their draws.
    clusters : the number of rows in each, or None without clusters.
    hashes : with ``id``, the number of rows that have each hash.
    rate_sums : the sums that give the mean response.
    """

    rows: int
    positives: int
    observations: float
    sampling: float
    size: float
    strata: tuple[tuple[np.ndarray, Least], ...]
    clusters: Tally | None
    hashes: Tally | None
    rate_sums: np.ndarray


@dataclass(frozen=True)
class Drawn:
    """A sample of a game's rows.

    Attributes
    ----------
    inclusion : each row's probability of being drawn.
    draws : each row's random number. Those under a bound that no ``inclusion`` is below are a simple sample.
    floor : that bound for all rows, and for those with a positive response.
    """

    sample: Sample
    census: Census
    inclusion: np.ndarray
    draws: np.ndarray
    floor: tuple[float, float]


def _numbers(sample: Sample) -> list[np.ndarray]:
    return [sample.response, *(column for term in sample.terms for column in term.values)]


def _sizes(sample: Sample) -> np.ndarray:
    """Roughly how much each row weighs in the Hessian."""
    return sample.weights.times(sample.exposure).times(sample.trials).total


def _strata(sample: Sample, centres: list[float]) -> Iterator[tuple[np.ndarray, np.ndarray | None, int]]:
    """Each way to divide the rows: their strata, how much each holds (or None for 1), and how many strata."""
    y = sample.response
    if sample.classes:
        kinds, count = y.astype(np.intp), len(sample.classes)
    else:
        # A response of 1 is on an edge of its range too, as a proportion or as a truncated count.
        kinds, count = (y > 0) + (y == (1 if sample.trials is None else sample.trials)).astype(np.intp), 3
    if sample.test is not None:
        kinds, count = 2 * kinds + sample.test, 2 * count
    yield kinds, None, count
    for term in sample.terms:
        if term.codes is not None:
            yield term.codes.astype(np.intp) * count + kinds, None, len(term.levels) * count
    for column, centre in zip(_numbers(sample), centres, strict=True):
        yield kinds, np.square(column - centre), count


def _draws(piece: Sample, seed: int) -> np.ndarray:
    assert piece.position is not None
    return uniform(piece.position, seed, _DRAW_STREAM)


def _of_strata(
    draws: np.ndarray, strata: np.ndarray, held: np.ndarray | None, count: int
) -> tuple[np.ndarray, Least]:
    least = np.ones(count)
    np.minimum.at(least, strata, draws if held is None else np.where(held > 0, draws, 1.0))
    return np.bincount(strata, held, count), Least(least)


def _census(centres: list[float], seed: int, piece: Sample) -> Census:
    weights, draws = piece.weights, _draws(piece, seed)
    return Census(
        piece.rows,
        int(np.count_nonzero(piece.response > 0)),
        weights.observations,
        0.0 if weights.sampling is None else float(weights.sampling.sum()),
        float(_sizes(piece).sum()),
        tuple(_of_strata(draws, *each) for each in _strata(piece, centres)),
        None if piece.cluster is None else Tally(np.bincount(piece.cluster)),
        None if piece.unit_hash is None else Tally(np.bincount(piece.unit_hash)),
        piece.rate_sums(),
    )


@dataclass(frozen=True)
class _Draw:
    """Calling it draws from a piece. A row's probability is the highest that any of its strata gives it.

    Attributes
    ----------
    by_stratum : a row's probability for each unit that it holds, and the draw that is taken in any case.
    """

    centres: list[float]
    floor: tuple[float, float]
    by_size: float
    by_stratum: list[tuple[np.ndarray, np.ndarray]]
    seed: int

    def __call__(self, piece: Sample) -> tuple[list[Sample], list[np.ndarray], list[np.ndarray]]:
        draws = _draws(piece, self.seed)
        chances = np.maximum(np.where(piece.response > 0, *self.floor[::-1]), _sizes(piece) * self.by_size)
        for (strata, held, _), (rates, least) in zip(
            _strata(piece, self.centres), self.by_stratum, strict=True
        ):
            if held is None:
                own = np.maximum(rates, least)[strata]
            else:
                own = np.maximum(rates[strata] * held, least[strata] * (held > 0))
            np.maximum(chances, own, out=chances)
        rows = np.flatnonzero(draws <= chances)
        return [piece.take(rows)], [np.minimum(chances[rows], 1.0)], [draws[rows]]


def draw(pieces: Pieces[Sample], outline: Sample, size: int, has_hurdle: bool, seed: int) -> Drawn | None:
    """Draw about ``size`` rows at random, and up to twice as many for a reason; None if there are no rows.

    ``outline`` is any sample of the same terms. A hurdle gets as many rows again for its positive part.
    """
    centres = [float(np.median(column)) for column in _numbers(outline)]
    census = pieces.total(partial(_census, centres, seed))
    if census is None:
        return None
    wanted = np.clip(
        size / sum(np.count_nonzero(sums) for sums, _ in census.strata), _LEAST_A_STRATUM, _MOST_A_STRATUM
    )
    by_stratum = [(wanted / np.maximum(sums, 1e-300), least.values) for sums, least in census.strata]
    floor = size / census.rows, size / (max(census.positives, 1) if has_hurdle else census.rows)
    samples, inclusion, draws = pieces.total(_Draw(centres, floor, size / census.size, by_stratum, seed))
    return Drawn(joined(samples), census, np.concatenate(inclusion), np.concatenate(draws), floor)
