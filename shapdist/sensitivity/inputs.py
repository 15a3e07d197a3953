"""The ways to say how the inputs are distributed, checked and turned into one joint distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from shapdist.errors import InputError
from shapdist.sensitivity.joint import Gaussian, Independent, Joint, Normal
from shapdist.sensitivity.truncated import Truncated

# How far a correlation matrix may be from symmetric, or its diagonal from 1: single precision's rounding.
ROUNDING = 1e-6
# Conditioning loses about as many digits as the smallest eigenvalue has zeros.
SMALLEST_EIGENVALUE = 1e-10


@dataclass(frozen=True, eq=False)
class TruncatedNormal:
    """A multivariate normal distribution, cut to the box from ``lower`` to ``upper``.

    Parameters
    ----------
    mean, cov : array
        The mean and the covariance matrix before the cut.
    lower, upper : float or array
        One bound for each input, or one for all. Bounds may be infinite.
    names : list of str
        The inputs' names. By default they are x1, x2 and so on.
    """

    mean: ArrayLike
    cov: ArrayLike
    lower: ArrayLike = -np.inf
    upper: ArrayLike = np.inf
    names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        _normal(self)


def joint_distribution(inputs: Any, correlation: ArrayLike | None = None) -> Joint:
    """Check what a user gave as ``inputs`` and ``correlation``."""
    if isinstance(inputs, type(stats.multivariate_normal())):
        inputs = TruncatedNormal(inputs.mean, inputs.cov)
    if isinstance(inputs, TruncatedNormal):
        if correlation is not None:
            raise InputError("correlation: a multivariate normal has its own, in cov. Leave correlation out.")
        return _normal(inputs)
    if isinstance(inputs, Mapping):
        names, marginals = _names(list(inputs), len(inputs)), tuple(inputs.values())
        if isinstance(correlation, pd.DataFrame):
            correlation = _in_order(correlation, list(inputs))
    elif isinstance(inputs, list | tuple):
        names, marginals = _names(None, len(inputs)), tuple(inputs)
    else:
        raise InputError(
            "inputs: give a list or dict of scipy.stats distributions, a stats.multivariate_normal(mean, cov)"
            f" or a shapdist.TruncatedNormal, not a {type(inputs).__name__}."
        )
    for name, marginal in zip(names, marginals, strict=True):
        _check_marginal(name, marginal)
    if correlation is None:
        return Independent(names, marginals)
    matrix = _correlation("correlation", _square("correlation", correlation, len(names)), names)
    correlated = np.count_nonzero(matrix, axis=1) > 1
    for i in np.flatnonzero(correlated):
        # A score says more than the value that it rounds to, so its worth is not the input's.
        if hasattr(marginals[i], "pmf"):
            raise InputError(
                f'correlation: input "{names[i]}" is discrete, and only continuous inputs can be correlated.'
                " Set its correlations to 0, or give it a continuous distribution and round it in the model."
            )
    return Gaussian(names, marginals, matrix) if correlated.any() else Independent(names, marginals)


def _normal(given: TruncatedNormal) -> Joint:
    mean = np.atleast_1d(_numbers("mean", given.mean))
    if mean.ndim != 1 or not np.isfinite(mean).all():
        raise InputError("mean: give one finite number for each input.")
    names = _names(given.names, len(mean))
    cov = _square("cov", given.cov, len(names))
    for name, variance in zip(names, np.diag(cov), strict=True):
        if variance <= 0:
            raise InputError(f'cov: the variance of "{name}" is {variance:g}, but it must be above 0.')
    scale = np.sqrt(np.diag(cov))
    correlation = _correlation("cov", cov / np.outer(scale, scale), names)
    lower, upper = (_bound(key, getattr(given, key), len(names)) for key in ("lower", "upper"))
    for name, low, high in zip(names, lower, upper, strict=True):
        if not low < high:
            raise InputError(f'lower: the bound of "{name}" is {low:g}, but must be below upper, {high:g}.')
    lower, upper = (lower - mean) / scale, (upper - mean) / scale
    is_cut = np.isfinite([lower, upper]).any()
    marginals = tuple(
        map(stats.truncnorm, lower, upper, mean, scale) if is_cut else map(stats.norm, mean, scale)
    )
    if np.count_nonzero(correlation) == len(names):
        return Independent(names, marginals)
    if is_cut:
        return Truncated(names, marginals, correlation, mean, scale, lower, upper)
    return Normal(names, marginals, correlation, mean, scale)


def _names(given: Sequence[Any] | None, count: int) -> tuple[str, ...]:
    if not count:
        raise InputError("inputs: there are none. Give each of the model's inputs a distribution.")
    names = tuple(f"x{i + 1}" for i in range(count)) if given is None else tuple(map(str, given))
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"names: give {count} different names, one for each input, not {list(names)}.")
    return names


def _check_marginal(name: str, marginal: Any) -> None:
    try:
        with np.errstate(all="ignore"):
            median = np.asarray(marginal.ppf(0.5))
    except (AttributeError, TypeError) as error:
        raise InputError(
            f'inputs: "{name}" must be a scipy.stats distribution with its parameters, such as'
            f" stats.norm(0, 1) or stats.uniform(4, 2), not a {type(marginal).__name__}."
        ) from error
    if median.ndim or not np.isfinite(median):
        raise InputError(
            f'inputs: the distribution of "{name}" has parameters that it does not allow. Each must be'
            " one number, and a scale must be above 0; put a constant in the model itself."
        )


def _in_order(correlation: pd.DataFrame, names: list[Any]) -> pd.DataFrame:
    """A labelled matrix, such as ``frame.corr()``, need not list the inputs as their dict does."""
    if isinstance(correlation.columns, pd.RangeIndex):
        return correlation
    if isinstance(correlation.index, pd.RangeIndex) and len(correlation) == correlation.shape[1]:
        correlation = correlation.set_axis(correlation.columns)
    for name in names:
        if name not in correlation.index or name not in correlation.columns:
            raise InputError(f'correlation: it has no row and column for "{name}". Label them as the inputs.')
    return correlation.loc[names, names]


def _numbers(key: str, given: Any) -> np.ndarray:
    try:
        return np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{key}: it must hold only numbers, and any rows must be of one length.") from error


def _bound(key: str, given: ArrayLike, count: int) -> np.ndarray:
    bound = _numbers(key, given)
    if bound.shape not in ((), (count,)) or np.isnan(bound).any():
        raise InputError(f"{key}: give one number for each of the {count} inputs; infinity means no bound.")
    return np.broadcast_to(bound, count)


def _square(key: str, given: ArrayLike, count: int) -> np.ndarray:
    matrix = np.atleast_2d(_numbers(key, given))
    if matrix.shape != (count, count):
        shape = " × ".join(map(str, matrix.shape))
        raise InputError(f"{key}: {count} inputs need a {count} × {count} matrix, but it is {shape}.")
    if not np.isfinite(matrix).all():
        raise InputError(f"{key}: every entry must be a finite number.")
    return matrix


def _correlation(key: str, matrix: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    for name, own in zip(names, np.diag(matrix), strict=True):
        if abs(own - 1) > ROUNDING:
            raise InputError(
                f'{key}: the diagonal must be 1, but it is {own:g} for "{name}".'
                " Give correlations, not covariances."
            )
    for faulty, fault in (
        (abs(matrix - matrix.T) > ROUNDING, "differ, but the matrix must be symmetric"),
        (abs(matrix) > 1 + ROUNDING, "give a correlation that is not between -1 and 1"),
    ):
        if faulty.any():
            i, j = np.argwhere(faulty)[0]
            raise InputError(f'{key}: the two entries for "{names[i]}" and "{names[j]}" {fault}.')
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, 1)
    eigenvalues, vectors = np.linalg.eigh(matrix)
    if eigenvalues[0] < SMALLEST_EIGENVALUE:
        loadings = abs(vectors[:, 0])
        involved = ", ".join(f'"{names[i]}"' for i in np.flatnonzero(loadings > loadings.max() / 3))
        raise InputError(
            f"{key}: the matrix is not positive definite (its smallest eigenvalue is {eigenvalues[0]:.2g})."
            f" The correlations of {involved} contradict each other, or make one a function of the rest:"
            " weaken them, or leave that input out."
        )
    return matrix
