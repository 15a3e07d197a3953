"""The full model's tables: coefficients, thresholds and the analysis of deviance."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shapdist.config.driver_spec import DriverSpec
from shapdist.drivers.columns import INTERCEPT
from shapdist.drivers.covariance import Covariance
from shapdist.drivers.credibility import shrunk_test
from shapdist.drivers.estimates import (
    Estimates,
    JointTest,
    Row,
    adjusted_p,
    hypothesis_test,
    pooled,
    pooled_test,
    table_of,
    two_sided,
)
from shapdist.drivers.regression import Regression
from shapdist.model.interface import Convergence
from shapdist.schema.drivers import Coefficient, Estimate, FullModel, HypothesisTest

# A fit and its coefficients' covariance, for each imputation.
Imputations = Sequence[tuple[Regression, Covariance]]


class Parameter(NamedTuple):
    """Names a coefficient by its column, and in a multinomial model by its class too; or a threshold."""

    name: str
    of_class: str | None = None
    is_threshold: bool = False


def coefficients_of(fit: Regression, covariance: Covariance) -> Estimates[Parameter]:
    """The coefficients and thresholds, in the data's own units."""
    slopes, classes = fit.columns.each[1:], fit.part.sample.classes
    units = np.array([1.0] * fit.intercepts + [column.unit for column in slopes])
    centres = np.array([0.0] * fit.intercepts + [column.centre for column in slopes]) / units
    unscale = sparse.diags_array(1 / units).tolil()
    for first in range(fit.intercepts):
        # A threshold is what is left of it less x'b, so it moves the other way than an intercept.
        unscale[first] = (centres if fit.is_ordered else -centres) + (np.arange(fit.width) == first)
    matrix = sparse.block_diag([unscale] * (fit.size // fit.width), format="csr")

    outcomes: Sequence[str | None] = fit.model.family.equation_names(classes) or [None]
    names, listed = (
        [Parameter(column.name, outcome) for outcome in outcomes for column in columns[fit.is_ordered :]]
        for columns in (fit.columns.each, fit.layout.listed)
    )
    if fit.model.follow_up:
        listed = listed[1:]  # The baseline hazard stands in the intercept's place.
    cuts = [Parameter(name, is_threshold=True) for name in fit.model.family.threshold_names(classes)]
    return Estimates([*cuts, *names], fit.contrasts(matrix), *covariance.variances(matrix)).reindex(
        [*listed, *cuts]
    )


def by_column(table: Mapping[Parameter, Row]) -> dict[str, Row]:
    """The coefficients' rows by column, without the thresholds. It is empty for a multinomial model."""
    return {key.name: row for key, row in table.items() if key.of_class is None and not key.is_threshold}


def by_class(table: Mapping[Parameter, Row]) -> dict[str, dict[str, Row]]:
    """A multinomial model's rows by class and column. It is empty for any other model."""
    classes: dict[str, dict[str, Row]] = {}
    for key, row in table.items():
        if key.of_class is not None:
            classes.setdefault(key.of_class, {})[key.name] = row
    return classes


def _tested(found: Estimates[Parameter], correction: str) -> dict[Parameter, Coefficient]:
    """Each estimate with its test against 0. The correction covers the slopes alone."""
    t = found.value / found.se
    p = two_sided(t, found.df)
    slopes = np.array([not key.is_threshold and key.name != INTERCEPT for key in found.names])
    p[slopes] = adjusted_p(p[slopes], correction)
    return table_of(Coefficient, found.names, estimate=found.value, se=found.se, t=t, p=p)


def _with_hazard_ratios(
    table: dict[Parameter, Coefficient], found: Estimates[Parameter]
) -> dict[Parameter, Coefficient]:
    """A Cox model's coefficients, with their exponentials and the 95% intervals of those."""
    ratios = np.exp(found.value), *np.exp(found.bounds())
    return {
        name: table[name].replace(hazard_ratio=ratio, hazard_ratio_lower=lower, hazard_ratio_upper=upper)
        for name, ratio, lower, upper in zip(found.names, *ratios, strict=True)
    }


def _drop_one_tests(
    fit: Regression, covariance: Covariance, players: list[int], by_wald: bool
) -> Iterator[JointTest]:
    """For each player, the likelihood-ratio or Wald test of the full model against that without it."""
    full = fit.full
    fits = full.fit_subsets(~np.eye(len(fit.part.sample.players), dtype=bool)[players])
    identity = sparse.eye_array(fit.size, format="csr")
    beta = fit.contrasts(identity)
    found = zip(players, fits.deviance, fits.rank, fits.status, strict=True)
    for player, deviance, rank, status in found:
        df, own = full.rank - int(rank), fit.places(fit.columns_of(player))
        if any(term.is_shrunk and term.players == (player,) for term in full.part.sample.terms):
            others = covariance.wald_test(identity[own], beta[own]) if len(own) else None
            yield shrunk_test(fit, player, max(deviance - full.deviance, 0.0), others)
        # Where later columns are aliased with its own, dropping the player does not set those to 0.
        elif by_wald and df == len(own) > 0:
            yield covariance.wald_test(identity[own], beta[own])
        elif by_wald or status == Convergence.FAILED:
            yield JointTest(np.nan, df, fit.df)
        else:
            yield JointTest(max(deviance - full.deviance, 0.0) / fit.dispersion, df, fit.df)


def _anova(fits: Imputations, players: list[int], spec: DriverSpec) -> dict[str, HypothesisTest]:
    """The analysis of deviance: each player's test on top of all others, pooled over the imputations."""
    first, by_wald = fits[0][0], spec.errors.is_sandwich or fits[0][0].is_nearly_exact
    by_player = zip(*(_drop_one_tests(*pair, players, by_wald) for pair in fits), strict=True)
    statistics, dfs, p_values = np.array([pooled_test(tests) for tests in by_player]).T
    tests = zip(players, statistics, dfs, adjusted_p(p_values, spec.correction), strict=True)
    return {
        first.part.sample.players[player]: hypothesis_test(statistic, df, p, by_wald)
        for player, statistic, df, p in tests
    }


def model_tables(fits: Imputations, players: list[int], spec: DriverSpec) -> FullModel:
    """The coefficients and the players' tests, pooled over the imputations."""
    found = pooled([coefficients_of(*pair) for pair in fits])
    table = _tested(found, spec.correction)
    if fits[0][0].model.follow_up:
        table = _with_hazard_ratios(table, found)
    thresholds = {
        key.name: Estimate(estimate=row.estimate, se=row.se) for key, row in table.items() if key.is_threshold
    }
    return FullModel(
        coefficients=by_column(table) or None,
        classes=by_class(table) or None,
        thresholds=thresholds or None,
        anova=_anova(fits, players, spec),
        errors=spec.errors.kind,
        dispersion=float(np.mean([fit.dispersion for fit, _ in fits])),
        residual_df=fits[0][0].residual_df,
    )
