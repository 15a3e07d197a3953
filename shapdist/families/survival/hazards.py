"""What one fit says of each risk set and each row: hazards, expected events, means and residuals."""

from functools import cached_property

import numpy as np

from shapdist.families.survival.risk_sets import RiskSets


def _running_sums(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums of the first 0, 1, 2... values along the last axis, and what rounding has taken from them.

    With both, the difference of two sums keeps its digits even after values that were far larger.
    """
    sums, errors = np.zeros((2, *values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    before, after = sums[..., :-1], sums[..., 1:]
    part = after - before
    np.cumsum((before - (after - part)) + (values - part), axis=-1, out=errors[..., 1:])
    return sums, errors


def _difference(
    plus: tuple[np.ndarray, np.ndarray],
    at: np.ndarray,
    minus: tuple[np.ndarray, np.ndarray],
    less: np.ndarray,
) -> np.ndarray:
    sums, errors = (a.take(at, -1) - b.take(less, -1) for a, b in zip(plus, minus, strict=True))
    return sums + errors


class Hazards:
    """A fit's linear predictors on some risk sets. Arrays by row follow the sets' ``rows``, on the last axis.

    Attributes
    ----------
    events, risks : each row's w δ, and its w exp(η) up to a factor that it shares with its risk sets.
    denominators : those of the partial likelihood, with the same factor.
    """

    def __init__(self, sets: RiskSets, eta: np.ndarray, events: np.ndarray, weights: np.ndarray) -> None:
        self.sets, self.events, self.weights = sets, events * weights, weights
        openings, run = np.flatnonzero(sets.opens), (np.cumsum(sets.opens) - 1)[sets.joins]
        self._leaves = np.minimum(sets.leaves, np.append(openings[1:], len(sets))[run])
        self._leavers = np.argsort(self._leaves, kind="stable")
        self._joined, self._left = (
            np.cumsum(np.bincount(each, minlength=len(sets) + 1))[:-1] for each in (sets.joins, self._leaves)
        )
        self._firsts = np.searchsorted(sets.sets, np.arange(len(sets) + 1))
        self._highest = np.maximum.reduceat(eta, np.searchsorted(sets.joins, openings))[run]
        self.risks = weights * np.exp(eta - self._highest)
        self.denominators = np.maximum(self._totals(self.risks), 1e-150)

    def _totals(self, by_row: np.ndarray) -> np.ndarray:
        """The sum over each denominator's rows, in which a tied event counts in part."""
        sets, left = self.sets, _running_sums(by_row.take(self._leavers[: self._left[-1]], -1))
        totals = _difference(_running_sums(by_row), self._joined, left, self._left)
        own, rest = totals.take(sets.sets, -1), totals.take(sets.sets - 1, -1) * ~sets.opens[sets.sets]
        return (1 - sets.fractions) * own + sets.fractions * rest

    def _by_set(self, by_denominator: np.ndarray) -> np.ndarray:
        sums, is_used = np.zeros((*by_denominator.shape[:-1], len(self.sets))), np.diff(self._firsts) > 0
        sums[..., is_used] = np.add.reduceat(by_denominator, self._firsts[:-1][is_used], axis=-1)
        return sums

    def while_at_risk(self, by_denominator: np.ndarray, power: int = 1) -> np.ndarray:
        """For each row, the sum over the denominators that hold it, times its part in each to that power."""
        sets, parts = self.sets, (1 - self.sets.fractions) ** power
        steps = self._by_set(by_denominator * parts)
        steps[..., :-1] += (self._by_set(by_denominator * (1 - parts)) * ~sets.opens)[..., 1:]
        forwards = _running_sums(steps[..., ::-1])
        return _difference(forwards, len(sets) - sets.joins, forwards, len(sets) - self._leaves)

    def at_events(self, by_denominator: np.ndarray) -> np.ndarray:
        """For each row with an event, the mean over the denominators of its time."""
        weights = self.sets.weights
        means = self._by_set(by_denominator * weights) / np.maximum(self._by_set(weights), 1e-300)
        return means.take(self.sets.joins, -1)

    @cached_property
    def increments(self) -> np.ndarray:
        """The baseline hazard's step at each denominator."""
        return self.sets.weights / self.denominators

    @cached_property
    def expected(self) -> np.ndarray:
        """Each row's expected events, w exp(η) Λ. Its events less these are its martingale residual."""
        return self.risks * self.while_at_risk(self.increments).clip(0)

    def curvatures(self, counts: np.ndarray | float) -> np.ndarray:
        """The loss's second derivative in each observation's η, summed over the ``counts`` in a row."""
        own = self.risks**2 / counts * self.while_at_risk(self.increments / self.denominators, power=2)
        return (self.expected - own).clip(0, self.expected)

    def means(self, columns: np.ndarray) -> np.ndarray:
        """The columns' means in each denominator, weighted by risk."""
        return self._totals(columns * self.risks) / self.denominators

    def scores(self, columns: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
        """Each row's part of the loss's gradient in the columns' coefficients: minus its score residuals.

        With ``factors`` by denominator, the columns are multiplied by that function of time.
        """
        means, increments, expected, events = self.means(columns), self.increments, self.expected, self.events
        if factors is not None:
            increments, events = increments * factors, events * self.at_events(factors)
            expected = self.risks * self.while_at_risk(increments)
        at_risk = expected * columns - self.risks * self.while_at_risk(means * increments)
        return at_risk - events * (columns - self.at_events(means))
