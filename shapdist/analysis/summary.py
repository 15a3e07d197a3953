"""From an attribution's arrays to the records of a result."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from shapdist.analysis.values import Attribution
from shapdist.attribution import dominance
from shapdist.schema.base import ByPair, Record
from shapdist.schema.dominance import Dominance, Level
from shapdist.schema.game import Decomposition
from shapdist.schema.importance import Group, Importance

# Arrays under the names of a record's keys, with an entry for each player or group.
Columns = dict[str, np.ndarray]
Row = TypeVar("Row", bound=Record)


def _rows(columns: Columns) -> Iterator[dict[str, float]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in rows)


def records(kind: type[Row], columns: Columns) -> list[Row]:
    return [kind(**row) for row in _rows(columns)]


def with_columns(rows: dict[str, Row], columns: Columns) -> dict[str, Row]:
    """Copies of the records, with the columns' keys added."""
    return {name: row.replace(**more) for (name, row), more in zip(rows.items(), _rows(columns), strict=True)}


def by_pair(
    players: Sequence[str], matrix: np.ndarray | list[list], kept: np.ndarray | None = None
) -> ByPair:
    """A square matrix by the players' names. A's row holds every other player, or those that are ``kept``."""
    kept = ~np.eye(len(players), dtype=bool) if kept is None else kept
    rows = matrix.tolist() if isinstance(matrix, np.ndarray) else matrix
    pairs = {
        a: {b: value for b, value, keep in zip(players, row, keeps, strict=True) if keep}
        for a, row, keeps in zip(players, rows, kept.tolist(), strict=True)
    }
    return {a: row for a, row in pairs.items() if row}


def own_groups(groups: dict[str, list[int]], own: list[int]) -> dict[str, list[int]]:
    """The groups among a part's own players, by position among those."""
    kept = {
        name: [own.index(player) for player in members if player in own] for name, members in groups.items()
    }
    return {name: members for name, members in kept.items() if members}


def strongest_levels(
    players: Sequence[str], complete: np.ndarray, conditional: np.ndarray, general: np.ndarray
) -> ByPair[Level]:
    """From whether a dominates b at each level, to the strongest level at which it does."""
    strongest = np.where(complete, "complete", np.where(conditional, "conditional", "general"))
    return by_pair(players, strongest, complete | conditional | general)


def _dominance(players: Sequence[str], found: Attribution, sign: int) -> Dominance:
    general = dominance.leads(found.shapley, found.tolerance)
    if found.wins is None or found.conditional is None:
        assert found.difference_error is not None
        sure = general & dominance.leads_surely(found.shapley, found.difference_error)
        return Dominance(general=by_pair(players, sure, sure))
    conditional = dominance.dominates_conditionally(found.conditional, found.tolerance)
    complete = dominance.beats_everywhere(found.wins)
    return Dominance(
        conditional=dict(zip(players, (sign * found.conditional).tolist(), strict=True)),
        complete=by_pair(players, 0.5 + (found.wins - found.wins.T) / 2 ** (len(players) - 1)),
        strongest=strongest_levels(players, complete, conditional, general),
    )


def summarise(
    players: list[str], groups: dict[str, list[int]], found: Attribution, sign: int = 1
) -> Decomposition:
    """The raw figures. ``sign`` is -1 where smaller values are better, and were negated to be attributed."""
    figures = figures_of(players, groups, found, sign, ranks=dominance.ranks(found.shapley, found.tolerance))
    return figures.replace(dominance=_dominance(players, found, sign))


def figures_of(
    players: list[str],
    groups: dict[str, list[int]],
    found: Attribution,
    sign: int = 1,
    *,
    ranks: np.ndarray,
    with_shares: bool = True,
) -> Decomposition:
    """Those of each player and group, without dominance."""
    explained = found.total - found.baseline

    def shown(values: np.ndarray) -> np.ndarray:
        # A player that changes nothing gets 0, and not the rounding error of the fits.
        return np.where(np.abs(values) > found.tolerance / 10, sign * values, 0.0)

    columns = {"shapley": shown(found.shapley)}
    has_shares = with_shares and abs(explained) > found.tolerance
    if has_shares:
        columns["share"] = sign * columns["shapley"] / explained
    columns |= {
        "rank": ranks,
        "first": shown(found.first),
        "last": shown(found.last),
    }
    optional = {
        "sampling_error": found.error,
        "owen": None if found.owen is None else shown(found.owen),
        "owen_sampling_error": found.owen_error,
    }
    columns |= {name: values for name, values in optional.items() if values is not None}
    of_groups = None
    if found.owen is not None:
        of_groups = {}
        for name, members in groups.items():
            value = float(found.owen[members].sum())
            group = Group(shapley=sign * value, players=[players[player] for player in members])
            if (values := found.values) is not None:
                mask = sum(1 << player for player in members)
                first, last = shown(np.array([values[mask] - values[0], values[-1] - values[-1 - mask]]))
                group = group.replace(first=first, last=last)
            of_groups[name] = group.replace(share=value / explained) if has_shares else group
    return Decomposition(
        players=players,
        total=sign * found.total,
        baseline=sign * found.baseline if abs(found.baseline) > found.tolerance else 0.0,
        importance=dict(zip(players, records(Importance, columns), strict=True)),
        groups=of_groups,
    )
