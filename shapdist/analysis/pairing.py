"""The keys of a result with `id`, by which a later run is compared with it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from shapdist.analysis.reducing import FinishedGame
from shapdist.analysis.values import Attribution
from shapdist.analysis.verdicts import Verdicts, membership
from shapdist.data.sample import Sample
from shapdist.games.resampling import DEVIATIONS
from shapdist.gaps.quantities import Quantities
from shapdist.plan.game import REPLICATES, shard_name
from shapdist.schema.pairing import COMMONEST_ROWS, Feeds, Pairing, Replicates

if TYPE_CHECKING:
    from shapdist.gaps.intervals import Spread


def _by_name(names: Iterable[str], deviations: np.ndarray, unshared: np.ndarray) -> dict[str, Replicates]:
    """``unshared`` holds the variances that no other run shares."""
    return dict(zip(names, map(Replicates.of, deviations, np.sqrt(unshared).tolist()), strict=True))


def pairing_of(verdicts: Verdicts, players: list[str], groups: dict[str, list[int]], seed: int) -> Pairing:
    """The replicates of the players' and the groups' values."""
    values, found = verdicts.values, verdicts.found
    # The chance gain of a sparse term comes from shuffled copies, and no two runs shuffle alike.
    of_chance = np.zeros(len(players))
    if values.noise:
        of_chance = (values.slopes**2 * values.noise.error)[verdicts.attributor.own]

    def unshared(sampling_error: np.ndarray | None) -> np.ndarray:
        return of_chance if sampling_error is None else of_chance + sampling_error**2

    pairing = Pairing(seed=seed, players=_by_name(players, verdicts.deviations, unshared(found.error)))
    if not groups:
        return pairing
    members, owen = membership(groups, len(players)), verdicts.of_replicates(values.deviations, owen=True)
    return pairing.replace(groups=_by_name(groups, members @ owen, members @ unshared(found.owen_error)))


def pairing_of_gap(game: FinishedGame, found: Attribution, spread: "Spread") -> Pairing | None:
    """The same for a gap, with its unexplained part. None where its shards have no paired replicates."""
    plan, of = game.game_plan, Quantities.of(game.game_plan)
    names = [shard_name(fit, index) for fit in plan.fits for index in range(fit.replicate_shards)]
    if DEVIATIONS not in game.read(REPLICATES, names[0]).column_names:
        return None
    cells = (game.read(REPLICATES, name)[DEVIATIONS].combine_chunks().flatten().to_numpy() for name in names)
    deviations = np.reshape(sum(each.astype(float) for each in cells), (len(spread.estimates), -1))

    def by_name(
        keys: Iterable[str], weights: np.ndarray, sampled: np.ndarray | float
    ) -> dict[str, Replicates]:
        # Of the variance between m imputations, this much is that of their mean.
        imputed = np.square(weights @ spread.between).sum(axis=1) / (len(plan.fits) + 1)
        return _by_name(keys, weights @ deviations, imputed + sampled)

    (left,) = by_name([""], of.observed - of.total, 0.0).values()
    players = by_name(plan.players, of.shapley, 0.0 if found.error is None else found.error**2)
    pairing = Pairing(seed=plan.seed, players=players, unexplained=left)
    if not plan.groups:
        return pairing
    members = membership(plan.groups, len(plan.players))
    sampled = 0.0 if found.owen_error is None else members @ found.owen_error**2
    return pairing.replace(groups=by_name(plan.groups, members @ of.owen, sampled))


def feeds_of(sample: Sample) -> Feeds:
    """``sample`` has all rows, or a simple random sample of them."""
    rows: slice | np.ndarray = slice(None)
    if sample.rows > COMMONEST_ROWS:
        rows = np.random.default_rng(0).choice(sample.rows, COMMONEST_ROWS, replace=False)
    commonest = {}
    for term in sample.terms:
        if term.values and term.codes is None and len(term.players) < 2:
            numbers = (term.values[0] if term.along is None else term.along)[rows]
            commonest[term.name] = float(np.unique(numbers, return_counts=True)[1].max() / len(numbers))
    return Feeds(missing=sample.missing_shares, commonest=commonest)
