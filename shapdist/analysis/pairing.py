"""The keys of a result with `id`, by which a later run is compared with it."""

import numpy as np

from shapdist.analysis.verdicts import Verdicts, membership
from shapdist.data.sample import Sample
from shapdist.schema.pairing import COMMONEST_ROWS, Feeds, Pairing, Replicates


def pairing_of(verdicts: Verdicts, players: list[str], groups: dict[str, list[int]], seed: int) -> Pairing:
    """The replicates of the players' and the groups' values."""
    values, found = verdicts.values, verdicts.found
    # The chance gain of a sparse term comes from shuffled copies, and no two runs shuffle alike.
    of_chance = np.zeros(len(players))
    if values.noise:
        of_chance = (values.slopes**2 * values.noise.error)[verdicts.attributor.own]

    def unshared(sampling_error: np.ndarray | None) -> np.ndarray:
        return of_chance if sampling_error is None else of_chance + sampling_error**2

    def by_name(names: list[str], deviations: np.ndarray, variances: np.ndarray) -> dict[str, Replicates]:
        return dict(zip(names, map(Replicates.of, deviations, np.sqrt(variances).tolist()), strict=True))

    pairing = Pairing(seed=seed, players=by_name(players, verdicts.deviations, unshared(found.error)))
    if not groups:
        return pairing
    members, owen = membership(groups, len(players)), verdicts.of_replicates(values.deviations, owen=True)
    return pairing.replace(groups=by_name(list(groups), members @ owen, members @ unshared(found.owen_error)))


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
