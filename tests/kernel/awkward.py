"""Random models of long tables, with what single precision and early stops find hardest."""

import numpy as np
from scipy import special

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel import schedule
from shapdist.kernel.solver import Solver
from shapdist.model.subsets import Subtree

MODELS = [
    ("binomial", "logit"),
    ("poisson", "log"),
    ("gamma", "log"),
    ("binomial", "cloglog"),
    ("tweedie", "log"),
    ("negative_binomial", "log"),
]


def _player(rng, common, earlier):
    """A column, its number of levels if it is a factor, and its effect, which its term may fit badly."""
    kind, latent = rng.integers(7), rng.uniform(0, 1.5) * common + rng.normal(size=len(common))
    if kind == 0:
        return latent, 0, latent
    if kind == 1:
        flag = latent > np.quantile(latent, rng.choice([0.5, 0.9, 0.995]))
        return (
            flag * 1.0,
            0,
            flag * 2.0 * (1 if earlier is None else np.sign(earlier - np.median(earlier) - 0.1)),
        )
    if kind == 2:
        whole = np.clip(np.round(latent * rng.choice([1, 3])), -7, 7)
        return (whole + rng.choice([0, 20, 2000])) / 10, 0, (whole / whole.std()) ** 2 / 2
    if kind == 3:
        return np.exp(latent), 0, latent
    if kind == 4 and earlier is not None:
        return earlier + latent * 10.0 ** -rng.integers(1, 4), 0, latent
    levels = int(rng.choice([2, 3, 6, 25]))
    cuts = np.sort(rng.uniform(0.002, 0.998, levels - 1) ** rng.choice([1, 2]))
    codes = np.unique(np.digitize(latent, np.quantile(latent, cuts)), return_inverse=True)[1]
    return codes, codes.max() + 1, rng.normal(size=levels)[codes]


def _response(rng, family, eta):
    if family == "binomial":
        return rng.binomial(1, special.expit(eta + rng.choice([-4, -1, 0, 3])))
    mean = np.exp(np.clip(eta, -6, 6))
    if family == "gamma":
        return rng.gamma(rng.choice([0.5, 2, 20]), mean * rng.choice([1e-3, 1, 5e4]))
    counts = rng.poisson(mean * rng.choice([0.02, 0.2, 3]))
    return counts * rng.gamma(2, 100, len(eta)) if family == "tweedie" else counts


def awkward_solver(seed, rows, players):
    rng = np.random.default_rng(seed)
    family, link = MODELS[seed % 3 if seed % 4 else 3 + seed % 3]
    common, eta, columns = rng.normal(size=rows), np.zeros(rows), []
    for _ in range(players):
        column, levels, effect = _player(rng, common, columns[-1][0] if columns else None)
        columns.append((column, levels))
        eta += effect * rng.choice([0, 0.03, 0.1, 0.3, 0.7]) * rng.choice([-1, 1])
    y = _response(rng, family, eta - eta.mean()) * 1.0
    order = np.argsort(y, kind="stable") if rng.random() < 0.3 else np.arange(rows)
    weights = [np.ones(rows), np.full(rows, 1 / 3), rng.lognormal(size=rows)][rng.integers(3)]
    offset = np.log(rng.integers(1, 13, rows) / 12) if rng.random() < 0.4 else None
    terms = [
        Term("f", (player,), codes=column[order], levels=("",) * levels)
        if levels
        else Term("x", (player,), (column[order],))
        for player, (column, levels) in enumerate(columns)
    ]
    nuisance = {"tweedie": 1.37, "negative_binomial": 2.3}.get(family, 0.0)
    return Solver(terms, Model(family, link, y[order], weights, offset, nuisance), players)


def all_deviances(solver, tolerance):
    """Every subset's deviance over the null deviance, and the sweeps that its batch took."""
    everything = Subtree(list(range(solver.players)), solver.players, 0)
    fits = solver.walk(schedule.subtree(everything.members), tolerance)
    return fits.deviance / solver.null_deviance, fits.sweeps
