"""The terms of a model whose one player is an interaction, and a screen for the pairs worth fitting."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy import special

from shapdist.chunks import chunks
from shapdist.data.column import code_type
from shapdist.data.sample import Sample, Term
from shapdist.inference.residuals import Residuals
from shapdist.model.fitted import FittedModel

# The screen tells so many of a factor's commonest levels apart.
_SCREENED_LEVELS = 32
_CELLS_AT_ONCE = 2**20


def _own_terms(terms: Sequence[Term], player: int) -> list[int]:
    """Those that can be crossed, as a credibility term cannot."""
    return [place for place, term in enumerate(terms) if term.players == (player,) and not term.is_shrunk]


def _crossings(terms: Sequence[Term], pair: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each choice of a term of each player, unless the two are in different parts of a hurdle."""
    for first, second in product(_own_terms(terms, pair[0]), _own_terms(terms, pair[1])):
        if len({terms[first].part, terms[second].part} - {None}) < 2:
            yield first, second


def crossed_width(terms: Sequence[Term], pair: Sequence[int]) -> int:
    """The most columns that the two players' interaction can have."""
    return sum(
        math.prod(len(terms[position].levels) or len(terms[position].values) for position in crossing)
        for crossing in _crossings(terms, pair)
    )


def _on_top(sample: Sample, own: Sequence[Term], others: Sequence[Term], name: str) -> Sample:
    terms = [replace(term, players=()) for term in others] + [replace(term, players=(0,)) for term in own]
    return replace(sample, players=(name,), terms=tuple(terms), groups={}, other_draws=())


def _name(sample: Sample, players: Sequence[int]) -> str:
    return ":".join(sample.players[player] for player in players)


def with_named_alone(players: tuple[int, ...], sample: Sample) -> Sample:
    """The sample in which those players' interaction is the one player, and all else is a control.

    An interaction of more players that holds these would span it, and is left out.
    """
    own = [term for term in sample.terms if term.players == players]
    others = [term for term in sample.terms if not set(players) <= set(term.players)]
    return _on_top(sample, own, others, _name(sample, players))


@dataclass(frozen=True)
class Crossing:
    """Calling it gives the sample in which a ``pair``'s interaction is the one player.

    ``centres`` are taken off each term's numbers, which keeps the digits of their products.
    """

    pair: tuple[int, ...]
    centres: Sequence[Sequence[float]]

    def __call__(self, sample: Sample) -> Sample:
        own = [self._product(sample.terms, crossing) for crossing in _crossings(sample.terms, self.pair)]
        return _on_top(sample, own, sample.terms, _name(sample, self.pair))

    def _product(self, terms: Sequence[Term], crossing: tuple[int, int]) -> Term:
        first, second = members = [terms[position] for position in crossing]
        numbers = [
            [column - centre for column, centre in zip(terms[each].values, self.centres[each], strict=True)]
            for each in crossing
            if terms[each].values
        ]
        values = tuple(map(math.prod, product(*numbers))) if numbers else ()
        factors = [member for member in members if member.codes is not None]
        levels = tuple(map(":".join, product(*(factor.levels for factor in factors)))) if factors else ()
        codes = factors[0].codes if factors else None
        if first.codes is not None and second.codes is not None:
            codes = (first.codes.astype(np.int32) * len(second.levels) + second.codes).astype(
                code_type(len(levels))
            )
        name = f"{first.name}:{second.name}"
        columns = tuple(f"{name}[{index + 1}]" for index in range(len(values)))
        return Term(name, (), values, columns, codes, levels, first.part or second.part)  # type: ignore[arg-type]


def centres_of(sample: Sample) -> list[list[float]]:
    return [[float(column.mean()) for column in term.values] for term in sample.terms]


@dataclass(frozen=True)
class _Whitened:
    """One term's columns, centred and made orthonormal. A factor's ``root`` has a row for each level."""

    position: int
    means: np.ndarray
    root: np.ndarray

    @classmethod
    def of(cls, position: int, term: Term, weights: np.ndarray) -> "_Whitened":
        if term.codes is None:
            numbers = np.array(term.values)
            means = numbers @ weights
            numbers = numbers - means[:, None]
            return cls(position, means, _inverse_root(numbers * weights @ numbers.T))
        shares = np.bincount(term.codes, weights, len(term.levels))
        commonest = np.argsort(-shares, kind="stable")[: min(len(shares) - 1, _SCREENED_LEVELS)]
        indicators = (np.arange(len(shares))[:, None] == commonest) - shares[commonest]
        return cls(position, np.empty(0), indicators @ _inverse_root(indicators.T * shares @ indicators))

    def columns(self, terms: Sequence[Term], rows: slice) -> np.ndarray:
        """As (columns, rows)."""
        term = terms[self.position]
        if term.codes is not None:
            return self.root.T[:, term.codes[rows]]
        return self.root.T @ (np.array([column[rows] for column in term.values]) - self.means[:, None])


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    """R such that R'CR is the identity, without the directions in which nothing varies."""
    values, vectors = np.linalg.eigh(covariance)
    is_kept = values > 1e-12 * values.max(initial=0)
    return vectors[:, is_kept] / np.sqrt(values[is_kept])


def _product_sums(whitened: Sequence[_Whitened], piece: FittedModel) -> tuple[np.ndarray, np.ndarray, float]:
    """For each product z of two columns: Σrz by linear predictor; Σwz and Σwz²; and Σw."""
    backend, width = piece.backend, sum(each.root.shape[1] for each in whitened)
    scores, weights = backend.rows.derivatives(backend.coefficients)
    scores, weights = scores[: backend.model.equation_count], weights.clip(0)
    by_score, moments = np.zeros((len(scores), width, width)), np.zeros((2, width, width))
    for rows in chunks(len(weights), max(_CELLS_AT_ONCE // max(width, 1), 1)):
        columns = np.concatenate([each.columns(piece.part.sample.terms, rows) for each in whitened])
        by_score += [columns * own[rows] @ columns.T for own in scores]
        rooted = columns * np.sqrt(weights[rows])
        squares = rooted * columns
        moments += [rooted @ rooted.T, squares @ squares.T]
    return by_score, moments, float(weights.sum())


def _score_statistics(full: FittedModel) -> np.ndarray:
    """Each pair's score statistic and its degrees of freedom, as (2, players, players).

    The products of two terms' orthonormal columns are taken to be uncorrelated, with each other and with the
    model's columns. That is enough to rank the pairs.
    """
    sample, backend = full.part.sample, full.backend
    weights = backend.rows.derivatives(backend.coefficients)[1].clip(0)
    weights = weights / weights.sum()
    terms = enumerate(sample.terms)
    own = {position: term for position, term in terms if len(term.players) == 1 and not term.is_shrunk}
    whitened = [_Whitened.of(position, term, weights) for position, term in own.items()]
    scores, (sums, squares), total = full.pieces.total(partial(_product_sums, whitened))
    variances = (squares - sums * sums / total) * Residuals.of(full).dispersion
    varies = variances > 1e-9 * variances.max(initial=0)
    cells = np.divide(np.square(scores).sum(axis=0), variances, out=np.zeros(sums.shape), where=varies)
    players = np.repeat([term.players[0] for term in own.values()], [each.root.shape[1] for each in whitened])
    adding = (players == np.arange(len(sample.players))[:, None]).astype(float)
    return adding @ np.array([cells, varies * len(scores)]) @ adding.T


def most_promising(
    fulls: Sequence[FittedModel], pairs: Sequence[tuple[int, ...]], count: int
) -> list[tuple[int, ...]]:
    """So many of the pairs, those whose score tests over all the model's parts are the most significant."""
    statistics, degrees = np.sum([_score_statistics(full) for full in fulls], axis=0)[:, *np.transpose(pairs)]
    degrees = np.maximum(degrees, 1)
    # A tail that is too small for a double leaves the order to the statistic.
    order = np.lexsort((degrees - statistics, special.chdtrc(degrees, statistics)))
    return [pairs[index] for index in sorted(order[:count].tolist())]
