"""Reading a game's shards, and attributing their values: exactly, or from sampled orderings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from shapdist.attribution import dominance, shapley
from shapdist.chunks import chunks
from shapdist.games.job import Read
from shapdist.games.sampling import Sampler
from shapdist.plan.game import FREE, GROUPED, SUBSETS, FitPlan, FitsByImputation, GamePlan, shard_name
from shapdist.plan.scoring import USES_RANK, Scoring
from shapdist.threads import for_each

# Values that differ by less than this share of the null deviance are tied: it is the fits' accuracy.
TIE = 1e-8
# Subsets whose temporary arrays stay in the cache.
_SCORED_AT_ONCE = 2**14


def on_all_cores(work: Callable[[int], None], items: Iterable[int]) -> None:
    for_each(work, items, brief=True)


@dataclass(frozen=True)
class Attribution:
    """What a game's values say of each player. Sampling cannot give ``conditional`` and ``wins``.

    Attributes
    ----------
    tolerance : the least difference that is not a tie.
    error : the standard error of ``shapley`` from sampling; ``difference_error``, of a less b.
    values : in an exact run, those of all subsets, by mask.
    spreads, owen_spreads : by player, what its replicates' deviations are multiplied by, where those come
        from only a few orderings.
    """

    shapley: np.ndarray
    total: float
    baseline: float
    first: np.ndarray
    last: np.ndarray
    tolerance: float
    owen: np.ndarray | None = None
    conditional: np.ndarray | None = None
    wins: np.ndarray | None = None
    error: np.ndarray | None = None
    difference_error: np.ndarray | None = None
    owen_error: np.ndarray | None = None
    spreads: np.ndarray | None = None
    owen_spreads: np.ndarray | None = None
    values: np.ndarray | None = None


def scoring_of(fits: list[FitPlan]) -> Scoring:
    return Scoring.together([fit.scoring for fit in fits])


def score(
    game_plan: GamePlan,
    measure: str,
    imputed_fits: FitsByImputation,
    get: Callable[[FitPlan, str], np.ndarray],
) -> np.ndarray:
    """The measure on the added deviances of the fits, averaged over the imputations."""
    values = []
    for fits in imputed_fits:
        deviance = sum(get(fit, game_plan.column) / fit.dispersion for fit in fits)
        rank = sum(get(fit, "rank") for fit in fits) if measure in USES_RANK else 0
        values.append(scoring_of(fits).value(measure, deviance, rank))
    return values[0] if len(values) == 1 else np.mean(values, axis=0)


def _tolerance(game_plan: GamePlan, measure: str, imputed_fits: FitsByImputation, ends: np.ndarray) -> float:
    if game_plan.column != "deviance":
        return 1e-12 * float(np.abs(ends).max())
    scoring = scoring_of(imputed_fits[0])
    near, at = (scoring.value(measure, scoring.null_deviance * share, 0) for share in (1 - TIE, 1))
    return abs(float(near - at))


def _part_of(columns: dict[str, np.ndarray], rows: slice, fit: FitPlan, name: str) -> np.ndarray:
    return columns[name][rows]


def exact_values(game_plan: GamePlan, measure: str, imputed_fits: FitsByImputation, read: Read) -> np.ndarray:
    """Every subset's value, by mask. Shards are read one at a time."""
    fits, size = [fit for fits in imputed_fits for fit in fits], 1 << len(game_plan.players)
    values = np.empty(size)

    def scatter(fit: FitPlan, into: dict[str, np.ndarray], index: int) -> None:
        table = read(SUBSETS, shard_name(fit, index))
        masks = table["mask"].to_numpy()
        columns = {name: table[name].to_numpy() for name in names}
        for some in chunks(len(masks) if len(fits) == 1 else 0, _SCORED_AT_ONCE):
            values[masks[some]] = score(game_plan, measure, imputed_fits, partial(_part_of, columns, some))
        for name, column in into.items():
            column[masks] += columns[name] / (fit.dispersion if name == game_plan.column else 1)

    def scatter_all(fit: FitPlan, into: dict[str, np.ndarray]) -> None:
        if size > 2**16:
            return on_all_cores(partial(scatter, fit, into), range(fit.shards))
        for index in range(fit.shards):
            scatter(fit, into, index)
        return None

    names = [game_plan.column, "rank"] if measure in USES_RANK else [game_plan.column]
    if len(fits) == 1:
        scatter_all(fits[0], {})
        return values
    values[:] = 0
    for together in imputed_fits:
        sums = {name: np.zeros(size) for name in names}
        for fit in together:
            scatter_all(fit, sums)
        values += scoring_of(together).value(measure, sums[game_plan.column], sums.get("rank", 0)) / len(
            imputed_fits
        )
    return values


def attribute_exactly(
    game_plan: GamePlan, measure: str, imputed_fits: FitsByImputation, own: list[int], read: Read
) -> Attribution:
    values = exact_values(game_plan, measure, imputed_fits, read)
    tolerance = _tolerance(game_plan, measure, imputed_fits, values[[0, -1]])
    owen = shapley.owen_values(values, list(game_plan.groups.values()))[own] if game_plan.groups else None
    if len(own) < len(game_plan.players):
        values = values[shapley.unions([1 << player for player in own])]
    gains = shapley.conditional_gains(values)
    wins = dominance.wins(values, tolerance, on_all_cores) if game_plan.observed_gap is None else None
    ends = float(values[-1]), float(values[0])
    return Attribution(
        gains.mean(axis=1), *ends, gains[:, 0], gains[:, -1], tolerance, owen, gains, wins, values=values
    )


def attribute_sample(
    sampler: Sampler,
    game_plan: GamePlan,
    measure: str,
    imputed_fits: FitsByImputation,
    own: list[int],
    read: Read,
) -> Attribution:
    scored = partial(score, game_plan, measure)
    ends = scored(imputed_fits, lambda fit, column: read(SUBSETS, shard_name(fit, "ends"))[column].to_numpy())
    alone, without = ends[2:].reshape(2, -1)[:, own]
    estimate = sampler.estimate(imputed_fits, FREE, scored)
    grouped = sampler.estimate(imputed_fits, GROUPED, scored) if game_plan.groups else None
    covariance = estimate.covariance[np.ix_(own, own)]
    variance = covariance.diagonal()
    return Attribution(
        estimate.mean[own],
        float(ends[1]),
        float(ends[0]),
        alone - ends[0],
        ends[1] - without,
        _tolerance(game_plan, measure, imputed_fits, ends),
        owen=grouped.mean[own] if grouped else None,
        error=np.sqrt(variance),
        difference_error=np.sqrt(np.maximum(variance[:, None] + variance - 2 * covariance, 0)),
        owen_error=np.sqrt(grouped.covariance.diagonal()[own]) if grouped else None,
        spreads=None if estimate.spreads is None else estimate.spreads[own],
        owen_spreads=grouped.spreads[own] if grouped and grouped.spreads is not None else None,
    )


def subset_shards(game_plan: GamePlan, sampler: Sampler | None) -> Iterator[str]:
    """The names of a game's shards in the table of subsets."""
    for fit in game_plan.fits:
        if sampler is None:
            yield from (shard_name(fit, index) for index in range(fit.shards))
        else:
            yield shard_name(fit, "ends")
            yield from (draw.name(fit) for draw in sampler.draws if draw.table == SUBSETS)


def full_deviance(game_plan: GamePlan, fit: FitPlan, read: Read) -> float:
    if game_plan.method == "sampled":
        return read(SUBSETS, shard_name(fit, "ends"))["deviance"][1].as_py()
    table = read(SUBSETS, shard_name(fit, fit.shards - 1))
    return table["deviance"][int(table["mask"].to_numpy().argmax())].as_py()
