"""The penalty of a model's credibility terms: their variances by Laplace's approximation, and the dispersion.

With b the levels' effects, Z their indicators and W the rows' curvatures, the estimate minimises

    (D + b'Λb) / φ + log det(Z'WZ + Λ) - log det Λ,   where Λ = φ/σ² for each level.

Each round fits the model under one penalty, and takes a step of Fisher's scoring to the next. It works on the
ratios σ²/φ, the reciprocals of Λ, with φ from the latest fit.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from shapdist.config.wording import counted, quoted
from shapdist.errors import InputError
from shapdist.families.penalty import Penalty
from shapdist.model.compiled.glm import CompiledGlm
from shapdist.model.compiled.tables import Table
from shapdist.model.interface import Convergence, SubsetModel
from shapdist.model.shrinkage import VANISHING, Shrinkage, System, typical_size

Backend = TypeVar("Backend", bound=CompiledGlm)
# The most for a ratio times a level's information. The least is `VANISHING`.
_UNSHRUNK = 1e9
# The last step's size, as a change in the log of a level's whole variance: its effect's plus its noise's.
# Where all variances are given, only the dispersion moves, and the values are to be right to 1e-8.
_SETTLED, _SETTLED_DISPERSION = 2e-4, 1e-7
# A test's null model needs fewer digits.
_SETTLED_AGAIN = 0.01
_MOST_ROUNDS = 40
# No round multiplies that variance by more, and none goes more than so many times as far as its own step.
_MOST_GROWTH, _MOST_STRETCH = 30.0, 4.0
# The residuals must keep this many degrees of freedom for each level, if they are to tell the dispersion.
_LEAST_WITHIN = 0.05


def _dispersion(fit: CompiledGlm, whole: System, observations: float) -> float:
    """Pearson's χ² over n less the effective rank, where the family does not fix it."""
    if not fit.model.family.free_dispersion:
        return 1.0
    pearson = fit.tables.total(partial(Table.pearson, beta=fit.coefficients))
    residual_degrees = max(observations - fit.rank - whole.degrees().sum(), 1.0)
    return max(pearson, 1e-20 * fit.null_deviance) / residual_degrees


def _effects_and_slopes(
    fit: CompiledGlm, shrinkage: Shrinkage, whole: System, dispersion: float
) -> tuple[np.ndarray, np.ndarray]:
    """By level, its effect, and its part of the determinants' slope in the log of its term's variance.

    W follows the fit. That adds to the slope, and moves the best coefficients from those of the penalised
    fit. Both are taken to first order, where a curvature has a smooth slope.
    """
    model, beta, levels = fit.model, fit.coefficients, shrinkage.system(shrinkage.ridge > 0)
    degrees = levels.degrees()
    if model.is_linear or model.follow_up or not (model.is_convex and model.is_unitless) or model.is_bounded:
        return beta, degrees

    def per_size(values: np.ndarray) -> np.ndarray:
        return np.divide(values, shrinkage.sizes, out=np.zeros(len(values)), where=shrinkage.sizes > 0)

    gradient = fit.tables.total(partial(Table.curvature_slopes, beta=beta, factors=per_size(degrees)))
    of_levels = levels.solve(gradient)
    beta = beta - dispersion / 2 * (whole.solve(gradient) - of_levels)
    growth = per_size(fit.tables.total(partial(Table.level_curvatures, beta=beta))).clip(0.1, 10)
    degrees = degrees * growth / (1 + degrees.clip(0, 1) * (growth - 1))
    return beta, degrees + of_levels * shrinkage.ridge * beta


def _scoring_step(
    fit: CompiledGlm, shrinkage: Shrinkage, whole: System, dispersion: float, names: Sequence[str]
) -> np.ndarray:
    """The factor on each of those terms' ratios, which is 0 where the step would take it below that.

    The information is the average of the observed and the expected one, which needs no trace, scaled back to
    what it would be had the effects their expected size.
    """
    beta, slopes = _effects_and_slopes(fit, shrinkage, whole, dispersion)
    has_level = np.zeros((len(beta), len(names)))
    for term, name in enumerate(names):
        has_level[shrinkage.levels[name], term] = 1
    effects = has_level * beta[:, None]
    pulls = effects * shrinkage.ridge[:, None] / dispersion
    observed, expected = (pulls * effects).sum(axis=0), np.maximum(slopes @ has_level, 1e-150)
    scales = np.sqrt(expected / np.maximum(observed, 1e-12 * expected))
    information = pulls.T @ whole.solve(shrinkage.information @ effects) * scales * scales[:, None]
    information = (information + information.T) / 2 + np.diag(0.01 * expected**2 / has_level.sum(axis=0))

    step, is_free = np.full(len(names), -1.0), np.ones(len(names), bool)
    while is_free.any():
        right = observed - expected + information[:, ~is_free].sum(axis=1)
        step[is_free] = np.linalg.solve(information[np.ix_(is_free, is_free)], right[is_free])
        if step.min() >= -1:
            break
        lowest = step.argmin()
        step[lowest], is_free[lowest] = -1.0, False
    return 1 + step


def _secant(points: Sequence[np.ndarray], steps: Sequence[np.ndarray]) -> np.ndarray:
    """Where the step would be 0, were it linear in the last few points. This is Anderson's acceleration."""
    plain, depth = points[-1] + steps[-1], min(len(steps[-1]), len(steps) - 1)
    if not depth:
        return plain
    moves, changes = (np.diff(each[-depth - 1 :], axis=0).T for each in (points, steps))
    further = (moves + changes) @ np.linalg.lstsq(changes, steps[-1], rcond=1e-3)[0]
    return plain - further if np.abs(further).max() <= _MOST_STRETCH * np.abs(steps[-1]).max() else plain


def _check_levels(shrinkage: Shrinkage, names: Sequence[str], observations: float) -> None:
    for name in names:
        if observations - (levels := len(shrinkage.levels[name])) < _LEAST_WITHIN * levels:
            raise InputError(
                f"{quoted(name)} has {counted(levels, 'level')} in {counted(round(observations))}, so its "
                "variance cannot be told from the rows' own dispersion. Give it, as in variance=0.09, or use "
                "a coarser column."
            )


def _settle(
    fit: Backend, observations: float, given: Mapping[str, float], settled: float
) -> tuple[Backend, Penalty]:
    """The last round's fit, and the penalty that it calls for. A ``given`` variance of 0 is estimated."""
    names, variances = list(given), np.array(list(given.values()))
    is_estimated, has_dispersion = variances == 0, fit.model.family.free_dispersion
    estimated, shrinkage = [name for name in names if not given[name]], fit.shrinkage()
    _check_levels(shrinkage, estimated if has_dispersion else (), observations)
    noise = np.array([1 / typical_size(shrinkage.sizes[shrinkage.levels[name]]) for name in names])
    least, most = VANISHING * noise, _UNSHRUNK * noise
    points, steps = [], []
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        whole = shrinkage.system()
        dispersion = _dispersion(fit, whole, observations)
        ratios = np.array([1 / shrinkage.ridge[shrinkage.spans[name].start] for name in names])
        wanted = variances / dispersion
        if estimated:
            factors = _scoring_step(fit, shrinkage, whole, dispersion, estimated)
            wanted[is_estimated] = ratios[is_estimated] * factors
            highest = np.minimum(_MOST_GROWTH * (ratios + noise), most)
            wanted = np.where(is_estimated, wanted.clip(least, highest), wanted)
        points.append(np.log(ratios + noise))
        steps.append(np.log(wanted.clip(max=most) + noise) - points[-1])
        if np.abs(steps[-1]).max() < settled or not rounds_left:
            break
        ahead = np.where(wanted > least, (np.exp(_secant(points, steps)) - noise).clip(least, most), wanted)
        fit = fit.under(Penalty(dict(zip(names, ahead.tolist(), strict=True))))
        fit.check_converged(fit.full)
        shrinkage = fit.shrinkage()
    found = dict(zip(names, np.where(is_estimated, wanted * dispersion, variances).tolist(), strict=True))
    vanishing = tuple(np.array(names)[is_estimated & (wanted <= least)].tolist())
    return fit, Penalty(found, dispersion, vanishing)


def _off_the_edge(fit: Backend) -> Backend:
    """A mean on the edge of its range has an endless curvature, which would pass for information."""
    if fit.status == Convergence.AT_EDGE:
        name = next(term.name for term in fit.terms if term.is_shrunk)
        raise InputError(
            f"link: under the {fit.model.link} link the best fit puts some means on the edge of their range, "
            f"where the levels of {quoted(name)} cannot be judged. Use the default link, or lump(…)."
        )
    return fit


def with_variances(fit: Backend, observations: float) -> Backend:
    """The model under the penalty that its rows call for. They count as so many ``observations``."""
    given = {term.name: term.variance for term in fit.terms if term.variance is not None}
    penalty, are_given = Penalty(given), all(given.values())
    if fit.model.family.free_dispersion or not are_given:
        settled = _SETTLED_DISPERSION if are_given else _SETTLED
        fit, penalty = _settle(_off_the_edge(fit), observations, given, settled)
    fit = fit if fit.model.penalty == penalty else fit.under(penalty)
    fit.check_converged(fit.full)
    return _off_the_edge(fit)


def estimated_again(fit: SubsetModel, observations: float, names: Sequence[str]) -> SubsetModel:
    """The model in which those terms' variances are estimated anew, and all others stay as it has them."""
    assert isinstance(fit, CompiledGlm)
    assert fit.model.penalty
    return _settle(
        fit, observations, {**fit.model.penalty.variances, **dict.fromkeys(names, 0)}, _SETTLED_AGAIN
    )[0]
