"""Shapley values from three levels of sampled orderings, each cheaper and larger than the one above.

The lowest level is an approximate game. The middle one is what a pilot says that the approximation misses.
The top one is what is then left of the real game. Their means add up to an unbiased estimate, whatever the
approximation and the pilot are worth. Arrays of gains are (pairs of orderings, players).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from shapdist.attribution.orderings import covariance_of_mean, gains, pair_means

_BENDS, _OF_SINGLES = 4, 0.1
# A pilot's own rows add noise, so it serves only the players that would else have this share of the error.
_WORTH_A_PILOT = 0.2
# The variance that other players suggest counts as this many pairs.
_PRIOR_PAIRS = 3
# Beyond this share of a player's gain, the spread that a pilot foresees is taken for noise of its own.
_MOST_FORESEEN = 0.15
# A gain's standard deviation goes as its root, and a little faster, since large gains come where much signal
# is still omitted.
_SPREAD_POWER = 0.6
_TWO_ERRORS = special.ndtr(2.0)


def unexplained(chains: np.ndarray) -> np.ndarray:
    """Deviances, (orderings, p + 1), on a scale from 1 without any player to 0 with all."""
    full, span = chains[:, -1:], chains[:, :1] - chains[:, -1:]
    return (chains - full) / np.where(span > 0, span, np.inf)


@dataclass(frozen=True)
class Curve:
    """A polynomial from 0 to 1, which takes a quadratic approximation's `unexplained` to its game's."""

    bends: np.ndarray

    @classmethod
    def of(cls, quadratic: np.ndarray, actual: np.ndarray, positions: np.ndarray) -> "Curve":
        """The one that leaves the gains in those orderings the least variance."""

        def centred(values: np.ndarray) -> np.ndarray:
            single = gains(values, positions)
            single -= single.mean(axis=0)
            # A pair's mean is blind to the simplest bend, so single orderings count a little too.
            return np.concatenate([pair_means(single), _OF_SINGLES * single]).reshape(-1)

        basis = np.stack([centred(cls(bends)(quadratic) - quadratic) for bends in np.eye(_BENDS)], axis=1)
        # Where the players hardly interact nothing settles the curve, and the ridge keeps it straight.
        ridge = 1e-7 * len(positions) * np.eye(_BENDS)
        return cls(np.linalg.solve(basis.T @ basis + ridge, basis.T @ centred(actual - quadratic)))

    def __call__(self, shares: np.ndarray) -> np.ndarray:
        return shares + shares * (1 - shares) * np.polyval(self.bends, 2 * shares - 1)


def chosen_players(missed: np.ndarray, left: np.ndarray, allowed: float) -> np.ndarray:
    """Whom it helps to take off what a pilot says is ``missed``.

    ``left`` is what is really missed in the first pairs, and ``allowed`` the error that is aimed at.
    """
    is_borne_out = (left - missed[: len(left)]).var(axis=0) < 4 * left.var(axis=0)
    return is_borne_out & (missed.std(axis=0) > _WORTH_A_PILOT * allowed)


def only_of(missed: np.ndarray, is_chosen: np.ndarray) -> np.ndarray:
    """The chosen players' gains. They also share those of the others, so that every sum stays as it is."""
    spreads = missed.std(axis=0) * is_chosen
    if not spreads.any():
        return np.zeros(missed.shape)
    return missed * is_chosen + missed[:, ~is_chosen].sum(axis=1, keepdims=True) * (spreads / spreads.sum())


def foreseen_variances(missed: np.ndarray, means: np.ndarray, as_first: np.ndarray) -> np.ndarray:
    """What the pairs' gains should vary by, beyond an approximation whose mean gains are ``means``.

    A pilot says that it has ``missed`` so much. ``as_first`` is what it really misses where a player comes
    first, as it does in two of p pairs, for half of their mean. The next few places count as much again.
    """
    of_pilot = np.minimum(missed.var(axis=0), np.square(_MOST_FORESEEN * means))
    return np.maximum(of_pilot, np.square(as_first) / len(means))


def _as_of_peers(variances: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Each ``typical`` variance, times the ratio that the ``variances`` bear to it among players like it."""
    known, found = typical > 0, np.zeros(len(typical))
    sizes = np.log(typical[known]) / 2
    weights = (1 + np.square(sizes[:, None] - sizes)) ** -2
    ratios = weights @ np.sqrt(variances[known] / typical[known]) / weights.sum(axis=1)
    found[known] = typical[known] * ratios**2
    return found


def covariance_of_few(left: np.ndarray, many: np.ndarray, foreseen: np.ndarray) -> np.ndarray:
    """The covariance of the mean of what is ``left`` in a few pairs, widened for how unsure it is itself.

    A few pairs can miss the rare orderings in which a player's gain is unusual. So each variance is drawn up
    towards two guesses: that of the approximate gains in ``many`` pairs, in the ratio that players of like
    size show, and the one that is ``foreseen``.
    """
    own, degrees, typical = covariance_of_mean(left), len(left) - 1, many.var(axis=0)
    prior = np.max([own.diagonal(), _as_of_peers(own.diagonal(), typical), foreseen / len(left)], axis=0)
    weight = _PRIOR_PAIRS / (_PRIOR_PAIRS + degrees)
    widening = special.stdtrit(degrees + _PRIOR_PAIRS, _TWO_ERRORS) / 2
    return ((1 - weight) * own + weight * np.diag(prior)) * widening**2


def spread_factors(actual: np.ndarray, beside: np.ndarray, many: np.ndarray) -> np.ndarray:
    """By how much each player's Shapley value varies more with the data than its mean in a few orderings.

    Those have the ``actual`` gains. An approximation has its gains ``beside`` them, and in ``many`` others.
    All are by ordering, and not by pair.
    """
    own, near, far = (
        np.mean(np.abs(each) ** _SPREAD_POWER, axis=0) for each in (actual, beside[: len(actual)], many)
    )
    shift = np.divide(far - near, np.maximum(own, near), out=np.zeros(len(own)), where=own > 0)
    return 1 + shift
