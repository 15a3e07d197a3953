"""How well predictions put rows in order. Sums come by *step*: rows with equal predictions, lowest first."""

import numpy as np

from shapdist.families.model import Model

BANDS = 10


def _midpoints(sums: np.ndarray) -> np.ndarray:
    """The share of the total below each step, with half of its own."""
    return (np.cumsum(sums) - sums / 2) / sums.sum()


def gini(sizes: np.ndarray, actual: np.ndarray) -> float:
    """One less twice the area under the Lorenz curve."""
    return float(1 - 2 * sizes @ _midpoints(actual) / sizes.sum())


def gini_slopes(sizes: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """The Gini's derivatives in each step's size and in its response, as (2, steps)."""
    area = (1 - gini(sizes, actual)) / 2
    return -2 * np.array(
        [(_midpoints(actual) - area) / sizes.sum(), (1 - _midpoints(sizes) - area) / actual.sum()]
    )


def auc(sizes: np.ndarray, events: np.ndarray) -> float:
    return float(events @ _midpoints(sizes - events) / events.sum())


def by_band(sums: np.ndarray) -> np.ndarray:
    """From sums by step, whose first row is the size, to those of equal bands. A step may be divided."""
    running = np.pad(np.cumsum(sums, axis=1), [(0, 0), (1, 0)])
    ends = np.linspace(0, running[0, -1], BANDS + 1)
    return np.diff([np.interp(ends, running[0], each) for each in running])


def _weight_below(
    ranks: np.ndarray, weights: np.ndarray, counts: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """The weight of those among the first ``counts`` rows whose rank is under each of the ``bounds``.

    The rows are sorted by one bit of the rank after another, as in a wavelet matrix.
    """
    low, high, found = np.zeros(bounds.shape, np.intp), np.broadcast_to(counts, bounds.shape), 0.0
    for bit in reversed(range(int(bounds.max()).bit_length())):
        is_clear, is_set = (ranks >> bit & 1) == 0, (bounds >> bit & 1) == 1
        clear, sums = np.append(0, np.cumsum(is_clear)), np.append(0, np.cumsum(weights * is_clear))
        found = found + is_set * (sums[high] - sums[low])
        low, high = (np.where(is_set, clear[-1] + end - clear[end], clear[end]) for end in (low, high))
        order = np.argsort(~is_clear, kind="stable")
        ranks, weights = ranks[order], weights[order]
    return np.asarray(found)


def concordance(model: Model, eta: np.ndarray) -> float:
    """Harrell's C: of the rows at risk that outlast an event, the share of lower hazard. A tie is half."""
    follow_up, weights, events = model.follow_up, model.weights, model.response > 0
    assert follow_up
    strata = np.zeros(len(eta), np.int64) if follow_up.strata is None else follow_up.strata.astype(np.int64)
    keys, ranks = np.unique(strata * len(eta) + np.unique(eta, return_inverse=True)[1], return_inverse=True)
    first, last = (np.searchsorted(keys, (strata[events] + more) * len(eta)) for more in (0, 1))
    bounds, times = np.array([first, ranks[events], ranks[events] + 1, last]), follow_up.exit[events]
    # The latest come first, and at one time the censored rows before the events.
    order = np.lexsort((events, -follow_up.exit))
    later = np.searchsorted(-follow_up.exit[order], -times)
    censored = np.sort(follow_up.exit[~events])
    later += np.searchsorted(censored, times, "right") - np.searchsorted(censored, times)
    below = _weight_below(ranks[order], weights[order], later, bounds)
    if follow_up.entry is not None:
        order = np.argsort(-follow_up.entry)
        absent = np.searchsorted(-follow_up.entry[order], -times, "right")
        below -= _weight_below(ranks[order], weights[order], absent, bounds)
    start, lower, up_to, end = below @ weights[events]
    return float(((lower + up_to) / 2 - start) / (end - start))
