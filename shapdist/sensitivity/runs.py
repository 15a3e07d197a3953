"""Runs of a model as a surrogate needs them: numbers, with each input mapped to [0, 1]."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from shapdist.config.wording import suggestion
from shapdist.data.sample import Sample
from shapdist.errors import InputError
from shapdist.sensitivity.expansion import Range, to_unit
from shapdist.sensitivity.joint import Joint

MIN_ROWS = 10
# A file's values are rounded, so they may pass a bound by this share of their range.
ROUNDING = 1e-3


@dataclass(frozen=True, eq=False)
class Runs:
    """``unit``, of shape (rows, d), holds each input's values under the ``cdf`` of its marginal."""

    names: tuple[str, ...]
    marginals: tuple[Any, ...]
    unit: np.ndarray
    response: np.ndarray

    @property
    def constant(self) -> np.ndarray:
        return np.ptp(self.unit, axis=0) == 0

    def not_uniform(self) -> list[str]:
        """The inputs whose Kolmogorov distance from uniform is neither small nor chance (p under 0.001)."""
        rows = len(self.unit)
        distances = abs(np.sort(self.unit, axis=0).T - (np.arange(rows) + 0.5) / rows).max(axis=1)
        plain = (distances > max(0.05, 2 / rows**0.5)) & ~self.constant
        return [self.names[i] for i in np.flatnonzero(plain)]

    def dependent_pair(self) -> tuple[str, str] | None:
        """The most dependent inputs, where that is neither slight nor chance. Squares show a curved link."""
        varying = np.flatnonzero(~self.constant)
        ranks = stats.rankdata(self.unit[:, varying], axis=0) - (len(self.unit) + 1) / 2
        owners = np.tile(varying, 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            strength = np.nan_to_num(abs(np.corrcoef(np.hstack([ranks, ranks**2]).T)))
        strength[owners[:, None] >= owners] = 0
        i, j = np.unravel_index(strength.argmax(), strength.shape)
        plain = strength[i, j] > max(0.1, 4.5 / len(ranks) ** 0.5)
        return (self.names[owners[i]], self.names[owners[j]]) if plain else None


def map_runs(sample: Sample, bounds: dict[str, tuple[float, float]], joint: Joint | None) -> Runs:
    """Map each input by its bounds, else by its marginal, else by the widened range of its values."""
    names = sample.players
    for term in sample.terms:
        if term.codes is not None or len(term.values) != 1:
            raise InputError(
                f'surrogate: "{term.name}" is not a column of numbers, as each input must be.'
                " Code it as numbers, or list it under exclude."
            )
    if sample.rows < MIN_ROWS:
        raise InputError(
            f"surrogate: it needs at least {MIN_ROWS} complete runs, but there are {sample.rows}."
        )
    if joint and len(joint.names) != len(names):
        raise InputError(
            f"inputs: there are {len(joint.names)} distributions, but the data have {len(names)} inputs:"
            f" {', '.join(names)}. Give the distributions by name, or list other columns under exclude."
        )
    for name in sorted(bounds.keys() - set(names)):
        raise InputError(f'bounds: "{name}" is not an input. {suggestion(name, names)}')
    columns = [term.values[0] for term in sample.terms]
    given = joint.marginals if joint else [None] * len(names)
    marginals = tuple(map(_marginal, names, columns, map(bounds.get, names), given))
    runs = Runs(names, marginals, to_unit(marginals, np.stack(columns).T).clip(0, 1), sample.response)
    if runs.constant.all():
        raise InputError("surrogate: no input varies in the data. Give runs at different inputs.")
    return runs


def _marginal(name: str, column: np.ndarray, bounds: tuple[float, float] | None, given: Any) -> Any:
    least, most = float(column.min()), float(column.max())
    if bounds is not None:
        marginal, (low, high), key, fix = Range(*bounds), bounds, "bounds", "Widen them"
        if not -np.inf < low < high < np.inf:
            raise InputError(
                f'bounds: "{name}" needs two finite numbers, the lower first, not {list(bounds)}.'
            )
    elif given is not None:
        marginal, (low, high), key, fix = given, given.support(), "inputs", "Give the runs' range as bounds"
    else:
        # The gap that a uniform sample is expected to leave at each end.
        gap = (most - least) / (len(column) - 1) or abs(most) or 1
        return Range(least - gap, most + gap, margin=1 / (len(column) + 1))
    if max(low - least, most - high) > ROUNDING * (most - least):
        raise InputError(
            f'{key}: "{name}" runs from {least:g} to {most:g} in the data, which is not within {low:g} to'
            f" {high:g}. {fix}, or leave those runs out."
        )
    return marginal
