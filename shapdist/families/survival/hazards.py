"""What one fit says of each risk set and each row: expected events, means and residuals."""

from functools import cached_property

import numpy as np
from scipy import special

from shapdist.families.survival.risk_sets import WIDEST_LOG_RATIO, RiskSets

# Sums of the first 0, 1, 2... values, and what rounding has taken from them.
_Sums = tuple[np.ndarray, np.ndarray]


def _running_sums(values: np.ndarray) -> _Sums:
    """Along the last axis. With the errors, a difference keeps its digits even after far larger values."""
    sums, errors = np.zeros((2, *values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    before, after = sums[..., :-1], sums[..., 1:]
    part = after - before
    np.cumsum((before - (after - part)) + (values - part), axis=-1, out=errors[..., 1:])
    return sums, errors


def _difference(plus: _Sums, at: np.ndarray, minus: _Sums, less: np.ndarray) -> np.ndarray:
    sums, errors = (a.take(at, -1) - b.take(less, -1) for a, b in zip(plus, minus, strict=True))
    return sums + errors


def _by_set(sets: RiskSets, by_denominator: np.ndarray) -> np.ndarray:
    sums, firsts = np.zeros((*by_denominator.shape[:-1], len(sets))), np.diff(sets.sets, prepend=-1) > 0
    sums[..., sets.sets[firsts]] = np.add.reduceat(by_denominator, np.flatnonzero(firsts), axis=-1)
    return sums


class _RunningChances:
    """Each row's share of each denominator, as a matrix that is only ever multiplied, by running sums."""

    def __init__(self, sets: RiskSets, risks: np.ndarray, leaves: np.ndarray) -> None:
        self._sets, self._risks, self._leaves = sets, risks, leaves
        self._joined, self._left = (
            np.cumsum(np.bincount(each, minlength=len(sets) + 1))[:-1] for each in (sets.joins, leaves)
        )
        self._leavers = np.argsort(leaves, kind="stable")[: self._left[-1]]
        self.denominators = np.maximum(self._totals(risks), 1e-150)

    def _totals(self, by_row: np.ndarray) -> np.ndarray:
        sets, left = self._sets, _running_sums(by_row.take(self._leavers, -1))
        totals = _difference(_running_sums(by_row), self._joined, left, self._left)
        own, rest = totals.take(sets.sets, -1), totals.take(sets.sets - 1, -1) * ~sets.opens[sets.sets]
        return (1 - sets.fractions) * own + sets.fractions * rest

    def over_rows(self, by_row: np.ndarray) -> np.ndarray:
        return self._totals(by_row * self._risks) / self.denominators

    def over_denominators(self, values: np.ndarray, power: int) -> np.ndarray:
        """With the shares raised to that power."""
        sets, parts = self._sets, (1 - self._sets.fractions) ** power
        values = values / self.denominators**power
        steps = _by_set(sets, values * parts)
        steps[..., :-1] += (_by_set(sets, values * (1 - parts)) * ~sets.opens)[..., 1:]
        sums = _running_sums(steps[..., ::-1])
        return self._risks**power * _difference(sums, len(sets) - sets.joins, sums, len(sets) - self._leaves)


class _WrittenChances:
    """The same matrix written out, for hazards that lie too far apart for running sums."""

    def __init__(self, sets: RiskSets, log_risks: np.ndarray, leaves: np.ndarray) -> None:
        own = sets.sets[:, None]
        parts = (sets.joins <= own) * (own < leaves) * (1 - sets.fractions[:, None] * (sets.joins == own))
        with np.errstate(divide="ignore"):
            self._matrix = special.softmax(log_risks + np.log(parts), axis=1)

    def over_rows(self, by_row: np.ndarray) -> np.ndarray:
        return by_row @ self._matrix.T

    def over_denominators(self, values: np.ndarray, power: int) -> np.ndarray:
        return values @ self._matrix**power


class Hazards:
    """A fit's linear predictors on some risk sets. Arrays by row follow the sets' ``rows``, on the last axis.

    Attributes
    ----------
    events : each row's weight where it has an event, and else 0.
    """

    def __init__(self, sets: RiskSets, eta: np.ndarray, events: np.ndarray, weights: np.ndarray) -> None:
        self.sets, self.events, self.weights = sets, events * weights, weights
        openings, run = np.flatnonzero(sets.opens), (np.cumsum(sets.opens) - 1)[sets.joins]
        leaves = np.minimum(sets.leaves, np.append(openings[1:], len(sets))[run])
        eta = eta - np.maximum.reduceat(eta, np.searchsorted(sets.joins, openings))[run]
        self._eta, self._leaves = eta, leaves
        self._chances = (
            _WrittenChances(sets, eta + np.log(weights), leaves)
            if sets.are_few and eta[self.events > 0].min() < -WIDEST_LOG_RATIO / 2
            else _RunningChances(sets, weights * np.exp(eta), leaves)
        )

    def means(self, columns: np.ndarray) -> np.ndarray:
        """The columns' means in each denominator, weighted by w exp(η)."""
        return self._chances.over_rows(columns)

    def expect(self, by_denominator: np.ndarray | float) -> np.ndarray:
        """For each row, the sum of those values over time, weighted by the events expected of it then."""
        return self._chances.over_denominators(by_denominator * self.sets.weights, 1)

    @cached_property
    def expected(self) -> np.ndarray:
        """Each row's expected events, w exp(η) Λ. Its events less these are its martingale residual."""
        return self.expect(1.0).clip(0)

    def curvatures(self, counts: np.ndarray | float) -> np.ndarray:
        """The loss's second derivative in each observation's η, summed over the ``counts`` in a row."""
        own = self._chances.over_denominators(self.sets.weights, 2) / counts
        return (self.expected - own).clip(0, self.expected)

    def tied_shares(self, counts: np.ndarray | float) -> np.ndarray:
        """By denominator, the share of the hazard at risk that the events of its time hold, all but one.

        A row stands for so many ``counts`` of equal rows.
        """
        sets, risks = self.sets, np.exp(self._eta)
        held, ties = (
            np.bincount(sets.joins, each, len(sets))[sets.sets]
            for each in (self.events * risks, (self.events > 0) * counts)
        )
        rest = _RunningChances(sets, self.weights * risks, self._leaves).denominators
        return (held / (rest + sets.fractions * held) * (1 - 1 / ties)).clip(0, 1)

    def _at_events(self, by_denominator: np.ndarray) -> np.ndarray:
        """For each row with an event, the mean over the denominators of its time."""
        sets = self.sets
        means = _by_set(sets, by_denominator * sets.weights) / np.maximum(_by_set(sets, sets.weights), 1e-300)
        return means.take(sets.joins, -1)

    def scores(self, columns: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
        """Each row's part of the loss's gradient in the columns' coefficients: minus its score residuals.

        With ``factors`` by denominator, the columns are multiplied by that function of time.
        """
        means = self.means(columns)
        observed = self.events * (columns - self._at_events(means))
        if factors is None:
            return self.expected * columns - self.expect(means) - observed
        expected = self.expect(factors) * columns - self.expect(means * factors)
        return expected - observed * self._at_events(factors)
