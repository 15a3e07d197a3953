"""The subsets that no other beats in both fit and size of gap."""

import numpy as np

# Fits that differ by less than their accuracy are tied.
_FIT_TOLERANCE = 2e-8
_SCREENING = 4096


def _best_so_far(fits: np.ndarray, sizes: np.ndarray, masks: np.ndarray, tolerance: float) -> np.ndarray:
    """Those of the ``masks`` that fit better than all with a smaller gap. Of ties, the smallest subset."""
    by_size = masks[np.argsort(sizes[masks], kind="stable")]
    ties = np.cumsum(np.diff(sizes[by_size], prepend=0) > tolerance)
    order = np.lexsort((np.bitwise_count(by_size), -np.round(fits[by_size] / _FIT_TOLERANCE), ties))
    ordered = by_size[order]
    best = np.maximum.accumulate(fits[ordered])
    return ordered[np.diff(best, prepend=-np.inf) > _FIT_TOLERANCE]


def frontier_of(fits: np.ndarray, gaps: np.ndarray, tolerance: float) -> np.ndarray:
    """From all subsets' fits and gaps, by mask, to the frontier's masks, from the smallest gap up."""
    sizes, masks = np.abs(gaps), np.arange(len(gaps))
    if len(masks) > _SCREENING:
        # The frontier of a few subsets already beats nearly all, which then need no sorting.
        few = _best_so_far(fits, sizes, np.random.default_rng(0).choice(len(masks), _SCREENING), tolerance)
        to_beat = np.append(-np.inf, fits[few] - 2 * _FIT_TOLERANCE)
        masks = np.flatnonzero(
            fits >= to_beat[np.searchsorted(np.maximum.accumulate(sizes[few]), sizes - tolerance)]
        )
    return _best_so_far(fits, sizes, masks, tolerance)
