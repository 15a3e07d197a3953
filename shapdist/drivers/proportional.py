"""Grambsch and Therneau's test of proportional hazards: does a coefficient change with time?

It is the score test for adding each column times g(t), which is one less the Kaplan-Meier curve. Under a
sandwich g(t) is the rank of t among the events, which rests less on the few rows that are at risk late on.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import special

from shapdist.config.driver_spec import DriverSpec, ErrorsSpec
from shapdist.config.wording import listed
from shapdist.data.sample import Sample
from shapdist.drivers.covariance import Covariance, covariance_of_sums
from shapdist.drivers.cox import CoxCoding
from shapdist.drivers.estimates import JointTest, adjusted_p, pooled_test
from shapdist.drivers.matrices import independent, inverted
from shapdist.drivers.model import Imputations
from shapdist.drivers.regression import Regression
from shapdist.families.model import Model
from shapdist.families.survival.hazards import Hazards
from shapdist.families.survival.risk_sets import RiskSets
from shapdist.schema.diagnostics import ProportionalHazards, ScoreTest

# A change with time cannot be seen in a column that keeps less than this share of its information for it.
_NO_INFORMATION = 1e-9
# Under a sandwich, the last quarter of the events count as one time.
_HIGHEST_RANK = 0.75
_MOST_LEVERAGE = 0.9
# A test is withheld where ties would raise its false alarms from the level to more than this, unless the
# root of its statistic is significant even without so many times what the ties may add.
_LEVEL, _MOST_ALARMS, _MARGIN = 0.05, 0.07, 2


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


def _rank_among_events(sets: RiskSets) -> np.ndarray:
    """By denominator, the share of all events that come before its time, up to a limit."""
    places = np.unique(sets.times[sets.sets], return_inverse=True)[1]
    events = np.bincount(places, sets.weights)
    return np.minimum((np.cumsum(events) - events) / events.sum(), _HIGHEST_RANK)[places]


def _attenuations(model: Model, hazards: Hazards) -> np.ndarray:
    """By denominator, about the largest share of a log hazard ratio that is lost to tied events."""
    assert model.follow_up
    tied = hazards.tied_shares(hazards.weights if model.follow_up.is_counted else 1.0)
    # Breslow's rule takes an event's chance, 1 - exp(-h), for its hazard h. Efron's is right to first order.
    lost = 1 + special.xlog1py(1 - tied, -tied) / np.maximum(tied, 1e-300)
    # Those who are censored between two visits can double the loss.
    return np.where(tied > 0, 2 * lost, 0.0) * (tied if model.follow_up.ties == "efron" else 1.0)


def _effective_degrees(scores: np.ndarray, sample: Sample) -> float:
    """Satterthwaite's degrees of freedom of the scores' cross products: few where a few units hold most."""
    counts, size = sample.weights.frequencies, scores.shape[1]
    if sample.cluster is not None:
        scores = np.column_stack([np.bincount(sample.cluster, each) for each in scores.T])
        counts = np.ones(len(scores))
    roots = scores / np.sqrt(np.reshape(counts, (-1, 1)))
    shares = np.einsum("uc,uc->u", roots @ inverted(roots.T @ roots)[1], roots)
    return size * (size + 1) / max(float(shares @ (shares / counts)), 1e-300)


def _may_come_from_ties(test: JointTest, of_ties: float) -> bool:
    """``of_ties`` is the statistic that the ties alone may give."""
    critical = special.chdtri(test.df, _LEVEL)
    raises_alarms = 1 - special.chndtr(critical, test.df, of_ties) > _MOST_ALARMS
    return bool(raises_alarms and test.statistic**0.5 < critical**0.5 + _MARGIN * of_ties**0.5)


def _tests(fit: Regression, players: list[int], errors: ErrorsSpec) -> Iterator[tuple[JointTest, bool]]:
    """The test of each player's columns, then that of all columns; and whether the ties may decide it."""
    coding = fit.coding
    assert isinstance(coding, CoxCoding)
    hazards, sets = coding.hazards, coding.hazards.sets
    g = (
        _rank_among_events(sets)
        if errors.is_sandwich
        else _share_with_event(fit.model, sets.times[sets.sets])
    )
    g -= np.average(g, weights=sets.weights)
    mixed, own = coding.covariances(g), coding.covariances(g * g)
    # What the refitted constant coefficients would take over is no evidence of a change.
    taken = fit.inverse @ mixed
    information = own - mixed @ taken
    gradient = coding.by_column(lambda columns: hazards.scores(columns, g).sum(axis=1, keepdims=True))[0]
    of_ties = np.zeros(fit.size)
    if (lost := _attenuations(fit.model, hazards)).any():
        of_ties = (coding.covariances(g * lost) - taken.T @ coding.covariances(lost)) @ fit.beta
    covariance, scores = Covariance(information, np.inf), np.empty(0)
    if errors.is_sandwich:
        scores = coding.in_all_rows(coding.by_column(lambda columns: hazards.scores(columns, g)))
        scores -= fit.scores(slice(None)) @ taken
        # A heavy row pulls the fit towards itself, which hides its own score.
        scores /= 1 - coding.leverage(fit.inverse, fit.full).clip(0, _MOST_LEVERAGE)[:, None]
        covariance = covariance_of_sums(scores.__getitem__, fit)
    is_seen = fit.identified & (information.diagonal() > _NO_INFORMATION * fit.information.diagonal())
    is_seen &= fit.ridge == 0
    for columns in [*map(fit.columns_of, players), range(fit.size)]:
        places = np.array([column for column in columns if is_seen[column]], np.intp)
        places = places[independent(information[np.ix_(places, places)], _NO_INFORMATION)[0]]
        used, contrasts = covariance, np.eye(fit.size)[places]
        if errors.is_sandwich and len(places):
            df = min(covariance.df, _effective_degrees(scores[:, places], fit.part.sample))
            used = replace(covariance, df=df, is_clustered=True)
        test = used.wald_test(contrasts, gradient[places])
        yield test, _may_come_from_ties(test, used.wald_test(contrasts, of_ties[places]).statistic)


def proportional_hazards(
    fits: Imputations, players: list[int], spec: DriverSpec
) -> tuple[ProportionalHazards, list[str]]:
    """The tests, pooled over the imputations, and a warning if some are withheld.

    The correction for multiple comparisons covers the players.
    """
    each = list(zip(*(_tests(fit, players, spec.errors) for fit, _ in fits), strict=True))
    statistics, dfs, p = np.array([pooled_test([test for test, _ in own]) for own in each]).T
    is_withheld = np.array([any(is_doubtful for _, is_doubtful in own) for own in each])
    statistics[is_withheld] = p[is_withheld] = np.nan
    p[:-1] = adjusted_p(p[:-1], spec.correction)
    *tests, overall = (
        ScoreTest(statistic=statistic, df=round(df), p=own)
        for statistic, df, own in zip(statistics, dfs, p, strict=True)
    )
    names = [fits[0][0].part.sample.players[player] for player in players]
    found = ProportionalHazards(players=dict(zip(names, tests, strict=True)), overall=overall)
    return found, [_why_withheld(fits[0][0].model, names, is_withheld)] if is_withheld.any() else []


def _why_withheld(model: Model, names: list[str], is_withheld: np.ndarray) -> str:
    assert model.follow_up
    own = list(compress(names, is_withheld))
    what = [listed(own)] * bool(own) + ["all columns together"] * bool(is_withheld[-1])
    fix = "Give finer times" + (", or use ties: efron." if model.follow_up.ties == "breslow" else ".")
    return (
        f"There is no test of proportional hazards for {', nor for '.join(what)}. So many events share a "
        f"time that a constant hazard ratio would seem to change. {fix}"
    )
