"""`dominance`: Shapley values and dominance of any function of a list of players."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from shapdist.analysis.direct import play
from shapdist.analysis.reducing import subsets_of
from shapdist.analysis.summary import summarise
from shapdist.data.terms.roles import MAX_PLAYERS
from shapdist.errors import InputError
from shapdist.games.function import Function
from shapdist.plan.scoring import GIVEN, GIVEN_REVERSED, Scoring
from shapdist.results.result import Result
from shapdist.schema.game import FunctionResult


def _as_list(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def dominance(
    value: Callable[[list[Any]], float],
    players: Iterable[Any] | Mapping[str, object],
    *,
    always: Sequence[Any] = (),
    empty: float | None = None,
    smaller_is_better: bool = False,
    groups: Mapping[str, Sequence[str]] | None = None,
    method: str = "auto",
    tolerance: float = 0.001,
    seed: int = 0,
    client: Any = None,
) -> Result:
    """Split any measure of fit among players.

    Parameters
    ----------
    value : callable
        A function from a list of names to a number. It is called for each subset of the players.
    players : list or dict
        The names; or a mapping from each player to a name, or to several names that enter together.
    always : list
        Names that are in every list. Their value alone is the baseline.
    empty : float
        The value of the empty list, for a function that cannot be called with it.
    smaller_is_better : bool
        Set this for an error or an information criterion. Shapley values keep the function's sign, so a
        helpful player's is negative. Shares, ranks and dominance then favour the largest fall.
    groups : dict
        A mapping from each group's name to its players.
    method : {"auto", "exact", "sampled"}
        Whether to evaluate every subset, or to sample orderings. "auto" is exact up to 15 players.
    tolerance : float
        When sampling, the largest standard error of a share.
    seed : int
        The seed of the sampling.
    client : dask.distributed.Client
        The cluster whose workers call the function. Without one, every call is made on this thread.

    Returns
    -------
    Result
        Each player's Shapley value is in its ``importance``.
    """
    pairs = (
        list(players.items())
        if isinstance(players, Mapping)
        else [(name, [name]) for name in _as_list(players)]
    )
    names = [str(name) for name, _ in pairs]
    always = [] if always is None else _as_list(always)
    sets = [_as_list(members) for _, members in pairs]
    checks = {
        "value must be a function from a list of players to a number.": callable(value),
        f"players must hold from 1 to {MAX_PLAYERS} players.": 0 < len(names) <= MAX_PLAYERS,
        "players names a player twice. Give each once.": len(set(names)) == len(names),
        "A player has no name that is not also under always, so it could add nothing. Remove it.": all(
            any(name not in always for name in members) for members in sets
        ),
        "groups must be a mapping from each group's name to its players.": isinstance(groups or {}, Mapping),
        'method must be "auto", "exact" or "sampled".': method in ("auto", "exact", "sampled"),
        "tolerance must lie between 0 and 1.": isinstance(tolerance, Real) and 0 < tolerance < 1,
        "seed must be a whole number from 0.": isinstance(seed, Integral) and seed >= 0,
        "empty must be a finite number.": empty is None or (isinstance(empty, Real) and math.isfinite(empty)),
    }
    if problems := [message for message, holds in checks.items() if not holds]:
        raise InputError("\n".join(problems))

    game = play(
        Function(value, sets, always, None if empty is None else float(empty)),
        names,
        Scoring(1.0, 1.0),
        column="value",
        groups={
            str(group): [str(name) for name in _as_list(members)] for group, members in (groups or {}).items()
        },
        method=method,
        tolerance=float(tolerance),
        seed=int(seed),
        client=client,
        serial=True,
    )
    found = game.attribute(GIVEN_REVERSED if smaller_is_better else GIVEN)
    record = FunctionResult(
        **game.evaluation().given(),
        **summarise(names, game.game_plan.groups, found, -1 if smaller_is_better else 1).given(),
        measure=GIVEN,
        smaller_is_better=smaller_is_better,
        controls=[str(name) for name in always] or None,
    )
    return Result(record, subsets_of([game]))
