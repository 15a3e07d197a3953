"""The sampled units behind replicate weights. A replicate raises or lowers all rows of a unit together.

The replicates themselves give every variance. The units say which rows share their noise, which decides what
a player gains by chance in a small subset, and which rows a fold must keep together.
"""

import numpy as np

from shapdist.chunks import chunks
from shapdist.data.design import ReplicateWeights
from shapdist.data.prepare.replicate_weights import hashed, in_order_of_appearance
from shapdist.threads import one_blas_thread

# Two units' changes have a cosine of 0 or less, but for 0.5 between neighbours under successive differences.
# Within a unit it is 1, less what adjusting each replicate to known totals takes off.
_LEAST_COSINE = 0.65
_BATCH, _MOST_MATCHED = 512, 2048


def hidden_units(design: ReplicateWeights) -> np.ndarray | None:
    """Each row's unit, or None where the rows are their own."""
    changes = design.changes.astype(np.float32, copy=False)
    lengths = np.sqrt(np.einsum("pr,pr->p", changes, changes))
    with one_blas_thread():
        units = _by_direction(changes, np.maximum(lengths, 1e-30))
    if units is None:
        units = _by_omissions(changes)
    units = units[design.patterns]
    # Rows that no replicate changes were drawn with certainty, and are no unit together.
    is_certain = (lengths < 0.01 * lengths.mean())[design.patterns]
    units[is_certain] = units.max() + 1 + np.arange(np.count_nonzero(is_certain))
    firsts, units = in_order_of_appearance(units)
    return units if len(firsts) < 0.98 * len(units) else None


def _by_direction(changes: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    """By pattern, the unit whose first pattern points the same way; None if there are too many units."""
    units, found = np.full(len(changes), -1), 0
    waiting = np.random.default_rng(0).permutation(len(changes))
    while len(waiting):
        batch = changes[waiting[:_BATCH]] / lengths[waiting[:_BATCH], None]
        is_first = ~np.tril(batch @ batch.T > _LEAST_COSINE, -1).any(axis=1)
        # With so few matches in a batch, the rest are stray rows, or more units than are worth matching.
        if found > _MOST_MATCHED or (len(waiting) > _MOST_MATCHED and is_first.mean() > 0.9):
            units[waiting] = found + np.arange(len(waiting))
            return units if len(waiting) < len(units) / 2 else None
        in_order, firsts = np.flatnonzero(units < 0), batch[is_first].T
        for some in (in_order[block] for block in chunks(len(in_order), 2048)):
            products = (changes[some] if found else changes[some[0] : some[-1] + 1]) @ firsts
            nearest = products.argmax(axis=1)
            is_near = products[np.arange(len(some)), nearest] > _LEAST_COSINE * lengths[some]
            units[some[is_near]] = found + nearest[is_near]
        units[waiting[:_BATCH][is_first]] = found + np.arange(np.count_nonzero(is_first))
        found += int(np.count_nonzero(is_first))
        waiting = waiting[units[waiting] < 0]
    return units


def _by_omissions(changes: np.ndarray) -> np.ndarray:
    """By pattern, a code of the replicates that lower its weight by much, or if none does, that raise it."""
    lowest = changes.min(axis=1)
    limit = 0.6 * np.quantile(lowest, 0.25)
    is_never_low = lowest >= limit
    keys = hashed((column < limit) + 2 * (is_never_low & (column > -limit)) for column in changes.T)
    return in_order_of_appearance(keys)[1]
