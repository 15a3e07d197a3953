"""Between arrays with one entry a subset and the kernel's batches, which hold a subset in each lane."""

import numpy as np

from shapdist.kernel import schedule
from shapdist.kernel.lanes import LANES
from shapdist.kernel.schedule import in_batches
from shapdist.model.interface import SubsetFits
from shapdist.model.subsets import PLAYERS_TO_FILL_LANES, Listed, Orderings, Subsets, Subtree


def _places(subsets: Orderings | Listed) -> np.ndarray:
    """Which subset is fitted where, as (chains, batches, lanes). A batch starts from the one before it."""
    places = np.arange(len(subsets.members))
    if isinstance(subsets, Listed):
        # A small subset starts far from its fit, and a batch pays for that in all the columns that it holds.
        is_small = 2 * subsets.members.sum(axis=1) < subsets.members.shape[1]
        if len(places) <= LANES:
            return in_batches(places)[:, None]
        return np.concatenate([in_batches(places[is_small]), in_batches(places[~is_small])])[:, None]
    count, players = subsets.positions.shape
    falling = places.reshape(count, players + 1)[:, ::-1]
    if players >= PLAYERS_TO_FILL_LANES:
        # Neighbours in an ordering hold nearly the same players, so a batch reads half the columns.
        return np.stack([in_batches(chain) for chain in falling])
    # Each lane takes one ordering, which loses its last player from batch to batch.
    return in_batches(falling).swapaxes(1, 2)


def schedule_of(subsets: Subsets) -> schedule.Schedule:
    """The batches that fit those subsets, each from a start as near as their structure allows."""
    if isinstance(subsets, Subtree):
        return schedule.subtree(subsets.members)
    return schedule.chains(subsets.members[_places(subsets)])


def by_subset(values: np.ndarray, count: int) -> np.ndarray:
    """From (batches, lanes, ...) to (subsets, ...), without the lanes that only filled the last batch."""
    return values.reshape(len(values) * LANES, *values.shape[2:])[:count]


def in_order_of(subsets: Subsets, values: np.ndarray) -> np.ndarray:
    """From the batches of `schedule_of` to one entry a subset."""
    if isinstance(subsets, Subtree):
        return by_subset(values, len(subsets.members))
    first = np.unique(_places(subsets), return_index=True)[1]
    return values[first // LANES, first % LANES]


def batches_of(fits: SubsetFits) -> tuple[np.ndarray, np.ndarray]:
    """The members, (batches, lanes, players), and the coefficients, (batches, coefficients, lanes)."""
    return in_batches(fits.members), in_batches(fits.coefficients).swapaxes(1, 2)
