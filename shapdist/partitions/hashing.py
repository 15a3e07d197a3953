"""Random numbers that follow from a row's key, and so are the same in any piece and any pass."""

import numpy as np

# The constants of Steele, Lea and Flood's SplitMix64.
_STEP = np.uint64(0x9E3779B97F4A7C15)
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def scrambled(keys: np.ndarray, start: np.ndarray | int = 1) -> np.ndarray:
    """A 64-bit hash of each key, which is a whole number. Different keys get different ones."""
    mixed = keys.astype(np.uint64) * _STEP + start
    for shift, factor in _ROUNDS:
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


def uniform(keys: np.ndarray, *seed: int) -> np.ndarray:
    """A number from 0 up to 1 for each key, which is a whole number. Other seeds give independent ones."""
    mixed = scrambled(keys, np.random.SeedSequence(seed).generate_state(1, np.uint64))
    return (mixed >> np.uint64(11)).view(np.int64) * 2.0**-53
