"""Grambsch and Therneau's test of proportional hazards: does a coefficient change with time?

It is the score test for adding each column times g(t), which is one less the Kaplan-Meier curve.
"""

from collections.abc import Iterator

import numpy as np

from shapdist.config.driver_spec import DriverSpec, ErrorsSpec
from shapdist.drivers.covariance import Covariance, covariance_of_sums
from shapdist.drivers.cox import CoxCoding
from shapdist.drivers.estimates import JointTest, adjusted_p, pooled_test
from shapdist.drivers.matrices import independent
from shapdist.drivers.model import Imputations
from shapdist.drivers.regression import Regression
from shapdist.families.model import Model
from shapdist.schema.diagnostics import ProportionalHazards, ScoreTest

# A change with time cannot be seen in a column that keeps less than this share of its information for it.
_NO_INFORMATION = 1e-9


def _share_with_event(model: Model, times: np.ndarray) -> np.ndarray:
    """One less the Kaplan-Meier curve of all strata together, just before each of those times."""
    assert model.follow_up
    exit, entry, weights = model.follow_up.exit, model.follow_up.entry, model.weights
    distinct = np.unique(exit[model.response > 0])

    def reached(ends: np.ndarray, values: np.ndarray) -> np.ndarray:
        """By distinct time, the sum of the values whose end is at or after it."""
        sums = np.bincount(np.searchsorted(distinct, ends, "right"), values, len(distinct) + 1)
        return np.cumsum(sums[:0:-1])[::-1]

    at_risk = reached(exit, weights) - (0 if entry is None else reached(entry, weights))
    events = -np.diff(reached(exit, weights * model.response), append=0)
    surviving = np.cumprod(np.append(1.0, (1 - events / at_risk).clip(0)))
    return 1 - surviving[np.searchsorted(distinct, times)]


def _tests(fit: Regression, players: list[int], errors: ErrorsSpec) -> Iterator[JointTest]:
    """The test of each player's columns, and then that of all columns."""
    coding = fit.coding
    assert isinstance(coding, CoxCoding)
    hazards, sets = coding.hazards, coding.hazards.sets
    g = _share_with_event(fit.model, sets.times[sets.sets])
    g -= np.average(g, weights=sets.weights)
    mixed, own = coding.covariances(g), coding.covariances(g * g)
    # What the refitted constant coefficients would take over is no evidence of a change.
    taken = fit.inverse @ mixed
    information = own - mixed @ taken
    gradient = coding.by_column(lambda columns: hazards.scores(columns, g).sum(axis=1, keepdims=True))[0]
    covariance = Covariance(information, np.inf)
    if errors.is_sandwich:
        scores = coding.in_all_rows(coding.by_column(lambda columns: hazards.scores(columns, g)))
        covariance = covariance_of_sums(lambda rows: scores[rows] - fit.scores(rows) @ taken, fit)
    is_seen = fit.identified & (information.diagonal() > _NO_INFORMATION * fit.information.diagonal())
    is_seen &= fit.ridge == 0
    for columns in [*map(fit.columns_of, players), range(fit.size)]:
        places = np.array([column for column in columns if is_seen[column]], np.intp)
        places = places[independent(information[np.ix_(places, places)], _NO_INFORMATION)[0]]
        yield covariance.wald_test(np.eye(fit.size)[places], gradient[places])


def proportional_hazards(fits: Imputations, players: list[int], spec: DriverSpec) -> ProportionalHazards:
    """The tests, pooled over the imputations. The correction for multiple comparisons covers the players."""
    each = [_tests(fit, players, spec.errors) for fit, _ in fits]
    statistics, dfs, p = np.array([pooled_test(tests) for tests in zip(*each, strict=True)]).T
    p[:-1] = adjusted_p(p[:-1], spec.correction)
    *tests, overall = (
        ScoreTest(statistic=statistic, df=round(df), p=own)
        for statistic, df, own in zip(statistics, dfs, p, strict=True)
    )
    names = [fits[0][0].part.sample.players[player] for player in players]
    return ProportionalHazards(players=dict(zip(names, tests, strict=True)), overall=overall)
