"""What is read off a column of numbers before any sweep: its centre and scale, and codes for its values."""

import numpy as np

from shapdist.jit.decorators import compiled

# Rows that are looked at to judge a number column's mean, spread and repeats.
_SUBSAMPLE = 1024
_MAX_CODES = 2**16
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _subsample(column: np.ndarray) -> np.ndarray:
    return column[:: max(1, len(column) // _SUBSAMPLE)]


def standardisation(column: np.ndarray) -> tuple[float, float]:
    """A centre and a scale for the numbers: 0 and 1, unless a large mean or size would cost digits."""
    seen = _subsample(column)
    low, high = float(seen.min()), float(seen.max())
    if low == high:
        low, high = float(column.min()), float(column.max())
    half, middle = high / 2 - low / 2, high / 2 + low / 2
    if abs(middle) <= 4 * half and 1e-30 < half < 1e30:
        return 0.0, 1.0
    return middle, 1 / max(half or 1.0, 1e-300)


@compiled
def _number(words: np.ndarray, slots: np.ndarray, drop: int, found: np.ndarray, codes: np.ndarray) -> int:
    """Number the words in the order of first sight, and return their count; 0 if ``found`` has no room.

    A hash table's slot holds a word's code plus 1. A clash moves on to the next slot.
    """
    count, mask = 0, np.uint64(len(slots) - 1)
    for row in range(len(words)):
        word = words[row]
        slot = (word ^ word >> np.uint64(32)) * _GOLDEN >> np.uint64(drop)
        while slots[slot] and found[slots[slot] - np.uint32(1)] != word:
            slot = slot + np.uint64(1) & mask
        if not slots[slot]:
            if count == len(found):
                return 0
            found[count] = word
            count += 1
            slots[slot] = count
        codes[row] = slots[slot] - 1
    return count


def as_codes(column: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Codes that tell a column's values apart, and those values, if they repeat enough to merge rows."""
    seen = np.sort(_subsample(column))
    if np.count_nonzero(seen[1:] != seen[:-1]) > 0.7 * len(seen):
        return None
    words = np.ascontiguousarray(column, np.float64).view(np.uint64)
    words.flags.writeable = False  # Else numba would compile once for each kind of array.
    most = min(len(column), _MAX_CODES)
    bits = most.bit_length() + 1
    found, codes = np.empty(most, np.uint64), np.empty(len(column), np.uint16)
    count = _number(words, np.zeros(1 << bits, np.uint32), 64 - bits, found, codes)
    return (codes, found[:count].view(np.float64).copy()) if count else None
