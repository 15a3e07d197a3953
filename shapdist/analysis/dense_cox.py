"""A Cox model on a dense matrix, with statsmodels' partial likelihood: `verify`'s second opinion."""

import numpy as np
from statsmodels.duration.hazard_regression import PHReg

from shapdist.analysis.dense import Refit, minimised
from shapdist.families.model import Model

# statsmodels takes a turn of a Python loop for each time with an event.
_MOST_TIMES = 3000
# Running sums that lose rows lose their digits too, once a log hazard lies this far above an event's.
_WIDEST = 16.0


def _ranks(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first and last time at risk, as ranks that run through one stratum after another."""
    assert model.follow_up
    exit, entry, strata = model.follow_up.exit, model.follow_up.entry, model.follow_up.strata
    times = np.unique(exit)
    base = np.zeros(len(exit), np.int64) if strata is None else strata.astype(np.int64) * len(times)
    last = base + np.searchsorted(times, exit)
    first = base if entry is None else base + np.searchsorted(times, entry, "right")
    return np.searchsorted(np.unique(last), first), np.searchsorted(np.unique(last), last)


class _Weighted:
    """PHReg's two methods, by plain running sums, for rows that it cannot take: it has no weights."""

    def __init__(self, model: Model, x: np.ndarray) -> None:
        assert model.follow_up
        self._model, self._x, (self._first, self._last) = model, x, _ranks(model)
        self._events = model.weights * model.response
        died = np.bincount(self._last, self._events)
        ties = np.rint(died) if model.follow_up.is_counted else np.bincount(self._last, model.response)
        ties = (ties if model.follow_up.ties == "efron" else died > 0).astype(np.intp)
        self._time = np.repeat(np.arange(len(ties)), ties)
        self._fractions = (np.arange(len(self._time)) - (np.cumsum(ties) - ties)[self._time]) / ties[
            self._time
        ]
        self._weights, self._count = died[self._time] / ties[self._time], len(ties) + 1

    def _totals(self, values: np.ndarray) -> np.ndarray:
        steps = np.bincount(self._last + 1, values, self._count) - np.bincount(
            self._first, values, self._count
        )
        at_risk = np.cumsum(steps[::-1], dtype=np.longdouble)[::-1][1:].astype(float)
        tied = np.bincount(self._last, values * self._model.response)
        return at_risk[self._time] - self._fractions * tied[self._time]

    def _eta(self, beta: np.ndarray) -> np.ndarray:
        return self._x @ beta + (0 if self._model.offset is None else self._model.offset)

    def loglike(self, beta: np.ndarray) -> float:
        eta = self._eta(beta)
        return float(
            self._events @ eta - self._weights @ np.log(self._totals(self._model.weights * np.exp(eta)))
        )

    def score(self, beta: np.ndarray) -> np.ndarray:
        risks = self._model.weights * np.exp(self._eta(beta))
        steps = self._weights / self._totals(risks)
        return self._events @ self._x - [steps @ self._totals(risks * column) for column in self._x.T]


def _likelihood(model: Model, basis: np.ndarray, shares: np.ndarray) -> PHReg | _Weighted:
    """The partial likelihood of those shares of the rows."""
    rows = np.flatnonzero(shares > 0)
    own, x = model.take(rows), basis[rows]
    own.weights[:] *= shares[rows]
    assert own.follow_up
    first, last = _ranks(own)
    if np.any(own.weights != 1) or len(np.unique(last[own.response > 0])) > _MOST_TIMES:
        return _Weighted(own, x)
    # statsmodels counts a row as at risk at the time of its entry too.
    return PHReg(last, x, own.response, first, own.follow_up.strata, own.offset, own.follow_up.ties)


def refit(model: Model, basis: np.ndarray, test: np.ndarray | None) -> Refit:
    """With ``test``, the share of each row that is held out, the deviance is that of those shares."""
    fitted = _likelihood(model, basis, np.ones(len(basis)) if test is None else 1 - test)
    scored, events = (
        fitted if test is None else _likelihood(model, basis, test),
        model.weights @ model.response,
    )
    with np.errstate(all="ignore"):
        start = np.zeros(basis.shape[1])
        null = fitted.loglike(start)
        beta, converged = minimised(
            lambda beta: (null - fitted.loglike(beta)) / events,
            lambda beta: -fitted.score(beta) / events,
            start,
        )
        eta, follow_up = basis @ beta, model.follow_up
        subtracts = follow_up and (follow_up.entry is not None or follow_up.strata is not None)
        if subtracts and eta.max() - eta[model.response > 0].min() > _WIDEST:
            return Refit(np.nan, False)
        return Refit(-2 * float(scored.loglike(beta)), converged)
