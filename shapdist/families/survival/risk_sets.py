"""The risk sets of a partial likelihood, laid out so that running sums give all their totals.

Time runs backwards here: a row *joins* the sets at its exit, and *leaves* them at its entry. Under Efron's
rule a time with tied events has two sets, one without those events and then one with them. Every denominator
of the likelihood is a mixture of a set's total and the total of the set before it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import linalg

from shapdist.families.survival.follow_up import FollowUp

# Gauss's rule with this many nodes sums a block of Efron's terms to 1e-15, where the block lies at least its
# own length from the pole of the last term.
_NODES = 10
# Running sums keep their digits while no log hazard is this far above an event's.
WIDEST_LOG_RATIO = 40.0
# Up to so many rows times denominators, each set can be summed by itself in their place.
_MOST_SET_BY_SET = 500_000


@dataclass(frozen=True)
class RiskSets:
    """The loss is ``Σ weights * log((1 - fractions) * S[sets] + fractions * S[sets - 1]) - Σ w δ η``.

    S is a set's total of w·exp(η), and the total before a set that ``opens`` counts as 0.

    Attributes
    ----------
    rows : the positions of the rows that are at risk at some event, in the order in which they join.
    joins, leaves : for each of those, its first set, and the first later one that lacks it. A row that stays
        until a set opens leaves at the number of sets.
    opens : by set, whether it shares no row with the set before it, as at the start of a stratum.
    times : by set, the time of its events.
    sets, fractions, weights : by denominator, in the order of the sets.
    """

    rows: np.ndarray
    joins: np.ndarray
    leaves: np.ndarray
    opens: np.ndarray
    times: np.ndarray
    sets: np.ndarray
    fractions: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.opens)

    @property
    def are_few(self) -> bool:
        """Whether they can be summed one by one."""
        return len(self.rows) * len(self.sets) <= _MOST_SET_BY_SET


@cache
def _gauss_rule(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights that stand for a sum over 0 to ``length - 1``, by Golub and Welsch's method."""
    k = np.arange(1.0, min(length, _NODES))
    beside = k * np.sqrt((length * length - k * k) / (16 * k * k - 4))
    nodes, vectors = linalg.eigh_tridiagonal(np.zeros(len(k) + 1), beside)
    return nodes + (length - 1) / 2, length * vectors[0] ** 2


def _efron_rule(ties: int) -> tuple[np.ndarray, np.ndarray]:
    """The fractions k / ties for k from 0, each with weight 1 / ties; or fewer that give the same sums.

    Their number grows only as the log of ``ties``, which frequencies can take into the millions.
    """
    done = min(ties, _NODES)
    left, weights = [np.arange(1.0, done + 1)], [np.ones(done)]
    while done < ties:
        nodes, own = _gauss_rule(min(done, ties - done))
        left.append(done + 1 + nodes)
        weights.append(own)
        done *= 2
    return 1 - np.concatenate(left) / ties, np.concatenate(weights) / ties


def _denominators(ties: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For times with so many tied events: each denominator's time, fraction and share of their weight."""
    distinct, kind = np.unique(ties, return_inverse=True)
    fractions, shares = zip(*map(_efron_rule, distinct.tolist()), strict=True)
    sizes = np.array([len(each) for each in fractions])
    time = np.repeat(np.arange(len(ties)), sizes[kind])
    place = np.arange(len(time)) + (np.cumsum(sizes)[kind] - np.cumsum(sizes[kind]))[time]
    return time, np.concatenate(fractions)[place], np.concatenate(shares)[place]


def _spans(follow_up: FollowUp, is_event: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the times with events backwards, stratum by stratum.

    Returns those times, and each row's first number and the one after its last.
    """
    times, rank = np.unique(follow_up.exit, return_inverse=True)
    base = np.zeros(len(rank), np.int64)
    if follow_up.strata is not None:
        base = follow_up.strata.astype(np.int64) * (len(times) + 1)
    exits = base + rank + 1
    entries = base if follow_up.entry is None else base + np.searchsorted(times, follow_up.entry, "right")
    keys = np.unique(exits[is_event])
    first, end = (len(keys) - np.searchsorted(keys, each, "right") for each in (exits, entries))
    return times[keys[::-1] % (len(times) + 1) - 1], first, end


def risk_sets_of(follow_up: FollowUp, events: np.ndarray, weights: np.ndarray) -> RiskSets:
    """``events`` is 1 or 0 by row, and has a 1. The weights are positive."""
    is_event = events > 0
    times, first, end = _spans(follow_up, is_event)
    count, rows = len(times), np.flatnonzero(end > first)
    rows = rows[np.argsort(2 * first[rows] + is_event[rows], kind="stable")]
    first, end, is_event = first[rows], end[rows], is_event[rows]

    def by_time(numbers: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(numbers, values, count + 1)[:count]

    died, ties = by_time(first[is_event], weights[rows[is_event]]), np.ones(count, np.int64)
    if follow_up.ties == "efron":
        ties = np.rint(died).clip(1).astype(np.int64) if follow_up.is_counted else by_time(first[is_event])
    opens = np.cumsum(by_time(first + 1) - by_time(end)) == 0
    # Where no other row joins or leaves, the set without the tied events is that of the time before.
    is_split = (ties > 1) & ((by_time(first[~is_event]) > 0) | ((by_time(end) > 0) & ~opens))
    last_set = np.cumsum(1 + is_split) - 1
    first_set, total = last_set - is_split, int(last_set[-1]) + 1
    time, fractions, shares = _denominators(ties)
    return RiskSets(
        rows,
        joins=np.where(is_event, last_set[first], first_set[first]),
        leaves=np.append(np.where(opens, total, first_set), total)[end],
        opens=np.bincount(first_set[opens], minlength=total) > 0,
        times=np.repeat(times, 1 + is_split),
        sets=last_set[time],
        fractions=fractions,
        weights=died[time] * shares,
    )
