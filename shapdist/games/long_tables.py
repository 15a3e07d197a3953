"""What a game does differently where a pass over its rows is dear. It follows from the game's size alone."""

from collections.abc import Sequence

from shapdist.model.fitted import FittedModel
from shapdist.model.pilot import Pilot, pilot_of, pilot_rows
from shapdist.plan.game import BLOCK_PAIRS

_LONG_ROWS = 50_000
# Rows times subsets. Past this, only some orderings' subsets have replicates.
_MOST_SUMMED_IN_FULL = 2**30
# A pilot must have at most this part of the rows, and of their cost.
_PILOT_ROWS, _PILOT_COST = 1 / 4, 1 / 6
# So many players tell each other's sampling errors, and two pairs of orderings do for a start.
_MANY_PLAYERS = 80
# Without a quadratic approximation, a weak player has no control variate.
_UNCONTROLLED_PAIRS = 16


def is_long(fulls: Sequence[FittedModel]) -> bool:
    return max(full.size.rows for full in fulls) >= _LONG_ROWS


def has_time_in_full(fulls: Sequence[FittedModel], players: int) -> bool:
    """Whether the rows can be summed by bucket for every subset."""
    return not is_long(fulls) or max(full.size.rows for full in fulls) << players <= _MOST_SUMMED_IN_FULL


def pilots_of(fulls: Sequence[FittedModel], seed: int, approximate: bool) -> list[Pilot]:
    """A pilot for each model, or none at all if they would not pay. ``approximate`` asks that each have a
    quadratic approximation.
    """
    rows = [(full.size.rows, pilot_rows(full.backend)) for full in fulls]
    if not is_long(fulls) or sum(map(min, rows)) > _PILOT_ROWS * sum(own for own, _ in rows):
        return []
    found = (pilot_of(full.backend, seed) for full in fulls)
    pilots = [pilot for pilot in found if pilot and (pilot.quadratic or not approximate)]
    seconds = sum(full.backend.cost.ordering_seconds for full in fulls)
    pays = sum(pilot.ordering_seconds for pilot in pilots) <= _PILOT_COST * seconds
    return pilots if pays and len(pilots) == len(fulls) else []


def first_pairs(players: int, approximate: bool) -> int:
    """How many pairs of orderings are fitted to all rows at first, beside a pilot."""
    if not approximate:
        return _UNCONTROLLED_PAIRS
    return 2 if players >= _MANY_PLAYERS else BLOCK_PAIRS
