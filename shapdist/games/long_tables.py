"""What a game does differently where a pass over its rows is dear. It follows from the game's size alone."""

from collections.abc import Sequence

from shapdist.model.fitted import FittedModel
from shapdist.model.pilot import Pilot, pilot_of, pilot_rows

_LONG_ROWS = 50_000
# Rows times subsets. Past this, only some orderings' subsets have replicates.
_MOST_SUMMED_IN_FULL = 2**30
# A pilot must have at most this part of the rows, and of their cost.
_PILOT_ROWS, _PILOT_COST = 1 / 4, 1 / 6
# The more players there are, the less one's gain hangs on any other, and the more they tell of each other's
# sampling errors. So the fewer orderings do for a start.
_FEW_PLAYERS, _MANY_PLAYERS = 20, 80
# Without a quadratic approximation, a weak player has no control variate.
_UNCONTROLLED_PAIRS = 16
# Without a pilot, a few orderings are worth their wider errors from this cost of each, and with this many
# players they settle the approximation's curve.
_DEAR_SECONDS, _ENOUGH_PLAYERS = 0.004, 12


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


def first_pairs(fulls: Sequence[FittedModel], has_pilots: bool, approximate: bool) -> int:
    """How many pairs of orderings are fitted to all rows at first; 0 where many are cheap, or are needed."""
    players = fulls[0].backend.players
    if has_pilots and approximate:
        return 8 if players < _FEW_PLAYERS else 4 if players < _MANY_PLAYERS else 2
    if has_pilots:
        return _UNCONTROLLED_PAIRS
    is_dear = sum(full.backend.cost.ordering_seconds for full in fulls) >= _DEAR_SECONDS
    return 8 if approximate and is_dear and players >= _ENOUGH_PLAYERS else 0
