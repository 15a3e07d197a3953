"""Comparing segments: each against all other rows, and all at once against the pooled model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from shapdist.config.driver_spec import DriverSpec
from shapdist.drivers.clusters import SandwichRows
from shapdist.drivers.columns import TooWide, check_width, layout_of
from shapdist.drivers.covariance import (
    Covariance,
    clustered,
    clusters_of,
    of_design,
    row_meat,
    sandwich_rows,
)
from shapdist.drivers.estimates import (
    Estimates,
    JointTest,
    Name,
    adjusted_p,
    hypothesis_test,
    pooled_test,
    table_of,
    two_sided,
)
from shapdist.drivers.grouped import grouped_rows
from shapdist.drivers.matrices import Block, dense
from shapdist.drivers.model import Parameter, by_class, by_column
from shapdist.drivers.regression import Regression
from shapdist.drivers.rows import Rows
from shapdist.drivers.scores import SHARES
from shapdist.errors import NeedsAllRows
from shapdist.model.fitted import FittedModel, fit_full_model
from shapdist.model.parts import NothingToExplain, Part
from shapdist.schema.drivers import HypothesisTest, ScoreTable, SegmentComparison, SegmentDifference

# By segment, its coefficients and those of its complement.
CoefficientPairs = dict[str, tuple[Estimates[Parameter], Estimates[Parameter]]]
# For each segment, the full model of its own game; None where it has no game.
OwnModels = Sequence[FittedModel | None]
_NO_TEST = JointTest(np.nan, np.nan, np.nan)


def signed_scores(name: str, table: ScoreTable, observations: float) -> Estimates[str]:
    """The score ``name`` of a segment or of its complement, as it is compared: raw, and with its sign."""
    raw, sign, se = np.array([(row.raw, row.sign, row.se) for row in table.values()], float).T
    return Estimates(list(table), raw * sign if name in SHARES else raw, se**2, observations - 1)


def differences(
    pairs: Mapping[str, tuple[Estimates[Name], Estimates[Name]]], correction: str
) -> dict[str, dict[Name, SegmentDifference]]:
    """Welch's test of each segment's estimates against its complement's, corrected over all at once.

    ``pairs`` has both by segment. A segment without estimates is left out.
    """
    names, found = [], []
    for level, (first, complement) in pairs.items():
        second = complement.reindex(first.names)
        variance, difference = first.variance + second.variance, first.value - second.value
        df = variance**2 / (first.variance**2 / first.df + second.variance**2 / second.df)
        names += [(level, name) for name in first.names]
        found.append([difference, t := difference / np.sqrt(variance), two_sided(t, df)])
    if not found:
        return {}
    difference, t, p = np.concatenate(found, axis=1)
    table = table_of(SegmentDifference, names, difference=difference, t=t, p=adjusted_p(p, correction))
    return {
        level: {name: table[level, name] for name in first.names}
        for level, (first, _) in pairs.items()
        if first.names
    }


def _segment_fits(
    pooled: FittedModel, spec: DriverSpec
) -> Iterator[tuple[np.ndarray, Part, FittedModel | None]]:
    """For each segment: its rows, its part, and its own fit at the pooled nuisance parameter.

    The fit is None where the segment's rows leave nothing for a player to explain.
    """
    part = pooled.part
    for code in range(len(part.sample.segments)):
        if not len(rows := np.flatnonzero(part.sample.segment == code)):
            continue
        model = part.model.take(rows)
        if model.classes:
            present, codes = np.unique(model.response, return_inverse=True)
            model = replace(model, response=codes.astype(float), classes=len(present))
        own = replace(part, sample=part.sample.take(rows), model=model)
        try:
            yield rows, own, None if model.is_constant else fit_full_model(own, spec.model).refined()
        except NothingToExplain:
            yield rows, own, None


def _with_own_baselines(pooled: FittedModel, spec: DriverSpec) -> FittedModel:
    """A Cox model with a baseline hazard for each segment, as the segments' own models have; or any other."""
    part, follow_up = pooled.part, pooled.part.model.follow_up
    if follow_up is None:
        return pooled
    assert part.sample.segment is not None
    strata = part.sample.segment.astype(np.int64)
    if follow_up.strata is not None:
        strata += follow_up.strata.astype(np.int64) * len(part.sample.segments)
    model = replace(part.model, follow_up=replace(follow_up, strata=strata))
    return fit_full_model(replace(part, model=model), spec.model)


def _games_fits(
    pooled: FittedModel, games: OwnModels
) -> Iterator[tuple[np.ndarray, Part, FittedModel | None]]:
    """As `_segment_fits`, for rows in partitions, from the models of the segments' own games."""
    nuisance = pooled.part.model.nuisance
    for full in games:
        if full is None and pooled.part.name:
            raise NothingToExplain("A segment lacks one part of the hurdle, and so a fit of the other.")
        if full is not None:
            full = (full if full.part.model.nuisance == nuisance else full.at_nuisance(nuisance)).refined()
        yield np.arange(0), (full or pooled).outline, full


def _fits(
    pooled: FittedModel, spec: DriverSpec, games: OwnModels
) -> Iterator[tuple[np.ndarray, Part, FittedModel | None]]:
    return _segment_fits(pooled, spec) if pooled.has_all_rows else _games_fits(pooled, games)


def _likelihood_ratio(pooled: FittedModel, spec: DriverSpec, games: OwnModels) -> JointTest:
    """The likelihood-ratio test of the pooled model against a separate model for each segment."""
    pooled = _with_own_baselines(pooled, spec)
    model, deviance, pearson, rank = pooled.part.model, 0.0, 0.0, 0
    for _, part, full in _fits(pooled, spec, games):
        if full is None and model.follow_up:
            continue
        if full is None or part.model.classes < model.classes:
            # The coefficients that a segment cannot vary are at their limits, and count all the same.
            columns = len(layout_of(part.sample.terms, part.model.weights).columns)
            rank += model.family.coefficient_count(columns, model.classes)
        else:
            rank += full.rank
        if full is not None:
            deviance += full.deviance
            pearson += full.dispersion * max(full.size.total_count - full.rank, 1)
    statistic = np.maximum(pooled.refined().deviance - deviance, 0.0)
    if not model.family.free_dispersion:
        return JointTest(statistic, rank - pooled.rank, np.inf)
    residual_df = pooled.size.observations - rank
    statistic = statistic * residual_df / pearson if residual_df > 0 and pearson > 0 else np.nan
    return JointTest(statistic, rank - pooled.rank, residual_df)


def _whitening(fits: Sequence[Regression]) -> np.ndarray:
    return linalg.block_diag(*(sandwich_rows(fit).whitening for fit in fits))


def _block_diagonal(fits: Sequence[Regression], members: Sequence[np.ndarray]) -> SandwichRows:
    """The segments' fits as one model of all rows, in which each segment has its own coefficients.

    ``members`` has the positions of each segment's rows.
    """
    size, channels = fits[0].size, fits[0].model.predictor_count
    segment, place = np.empty((2, sum(map(len, members))), np.intp)
    for index, rows in enumerate(members):
        segment[rows], place[rows] = index, np.arange(len(rows))

    def spread(of_fit: Callable[[Regression, Rows], Block], depth: int, rows: Rows) -> np.ndarray:
        count = len(segment[rows])
        block = np.zeros((count, depth, len(fits), size))
        for index in np.unique(segment[rows]):
            own = segment[rows] == index
            block[own, :, index] = dense(of_fit(fits[index], place[rows][own])).reshape(-1, depth, size)
        return block.reshape(count * depth, -1)

    return SandwichRows(
        partial(spread, Regression.scores, 1),
        partial(spread, Regression.information_roots, channels),
        channels,
        _whitening(fits),
    )


def _wald(pooled: FittedModel, spec: DriverSpec, games: OwnModels) -> JointTest:
    """Wald's test, under a sandwich covariance, that all segments share one vector of coefficients."""
    part, found = pooled.outline, list(_fits(pooled, spec, games))
    layout = layout_of(part.sample.terms, part.model.weights, pooled.pieces)
    check_width(len(found) * pooled.rank)
    fits = [
        Regression(full, layout) for _, own, full in found if full and own.model.classes == part.model.classes
    ]
    if len(fits) < len(found) or any(fit.at_edge for fit in fits):
        return _NO_TEST
    observations, rank = pooled.size.observations, sum(fit.full.rank for fit in fits)
    members = [rows for rows, _, _ in found]
    if part.sample.design:
        covariance = of_design(_block_diagonal(fits, members), part.sample, spec.errors)
    elif (clusters := clusters_of(part.sample, spec.errors)) is not None:
        if pooled.has_all_rows:
            rows = _block_diagonal(fits, members)
        else:
            rows, clusters = grouped_rows(fits, _whitening(fits), pooled.cluster_sizes, spec.errors.uses_cr2)
        covariance = clustered(rows, clusters, spec.errors)
    else:
        blocks = (fit.inverse @ row_meat(fit, spec.errors, observations, rank) @ fit.inverse for fit in fits)
        df = observations - rank if np.isfinite(fits[0].df) else np.inf
        covariance = Covariance(linalg.block_diag(*blocks), df)
    # What each segment would estimate if all shared one vector, and the contrasts that are then 0.
    shared = np.concatenate([fit.inverse[fit.identified] @ fit.information for fit in fits])
    added = linalg.null_space(shared.T, rcond=1e-8).T
    contrasts = np.zeros((len(added), len(covariance.matrix)))
    contrasts[:, np.concatenate([fit.identified for fit in fits])] = added
    return covariance.wald_test(contrasts, contrasts @ np.concatenate([fit.beta for fit in fits]))


def _segments_test(fulls: Sequence[FittedModel], spec: DriverSpec, games: OwnModels) -> HypothesisTest:
    """Test the pooled model, given for each imputation, against one whose coefficients differ by segment."""
    if fulls[0].part.model.penalty:
        return hypothesis_test(np.nan, np.nan, np.nan, spec.errors.is_sandwich)
    test = _wald if spec.errors.is_sandwich else _likelihood_ratio
    try:
        statistic, df, p = pooled_test([test(full, spec, games) for full in fulls])
    except (TooWide, NothingToExplain, NeedsAllRows):
        statistic = df = p = np.nan
    return hypothesis_test(statistic, df, p, spec.errors.is_sandwich)


def compare_segments(
    fulls: Sequence[FittedModel], pairs: CoefficientPairs, spec: DriverSpec, games: OwnModels
) -> SegmentComparison:
    """The test of all segments at once, and each segment's coefficients against those of its complement."""
    tables = differences(pairs, spec.correction)
    return SegmentComparison(
        test=_segments_test(fulls, spec, games),
        coefficients={level: rows for level, table in tables.items() if (rows := by_column(table))} or None,
        classes={level: classes for level, table in tables.items() if (classes := by_class(table))} or None,
    )
