"""The coefficients' covariance: the model's own, robust, clustered or Taylor-linearised."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from shapdist.config.driver_spec import ErrorsSpec
from shapdist.data.design import ReplicateWeights
from shapdist.data.sample import Sample
from shapdist.drivers.absorbing import levels_across, lies_within
from shapdist.drivers.clusters import Leverages, SandwichRows, corrected_covariance
from shapdist.drivers.estimates import JointTest
from shapdist.drivers.grouped import grouped_rows
from shapdist.drivers.matrices import Block, dense, independent, inverted, row_blocks, scaled, wald
from shapdist.drivers.regression import Regression
from shapdist.drivers.rows import Coding, Rows
from shapdist.drivers.survey import design_meat, refitted_covariance, summed_products
from shapdist.errors import InputError
from shapdist.inference.survey import fits_the_strata, unit_count
from shapdist.model.fitted import FittedModel
from shapdist.model.parts import Part


@dataclass(frozen=True)
class Covariance:
    """The coefficients' estimated covariance matrix, with the degrees of freedom of its tests.

    Attributes
    ----------
    df : those of t statistics, infinite where they are normal. Under CR2 it is an upper bound.
    leverages, whitening : under CR2, what each test's Satterthwaite degrees of freedom are found from.
    """

    matrix: np.ndarray
    df: float
    is_clustered: bool = False
    leverages: Leverages | None = None
    whitening: np.ndarray | None = None

    def _degrees_of_freedom(self, contrasts: np.ndarray) -> float:
        if self.leverages is None or self.whitening is None:
            return self.df
        whitened = (contrasts @ self.whitening).T
        if not (np.isfinite(whitened).all() and whitened.any()):
            return np.nan
        return float(np.minimum(self.leverages.degrees_of_freedom(whitened), self.df))

    def variances(self, contrasts: Block) -> tuple[np.ndarray, np.ndarray]:
        """The variance of each contrast, which is a row of ``contrasts``, and its degrees of freedom."""
        variance = dense(contrasts * (contrasts @ self.matrix)).sum(axis=1)
        if self.leverages is None:
            return variance, np.full(len(variance), self.df)
        df = np.array([self._degrees_of_freedom(row[None]) for row in dense(contrasts)])
        return np.where(np.isnan(df), np.nan, variance), df

    def wald_test(self, contrasts: Block, values: np.ndarray) -> JointTest:
        """Wald's test that the contrasts, whose estimates are ``values``, are all 0."""
        statistic, count = wald(values, contrasts @ (contrasts @ self.matrix).T), len(values)
        if not self.is_clustered or np.isnan(statistic):
            return JointTest(statistic, count, self.df)
        # Hotelling's T-squared allows for a covariance that is estimated from few clusters.
        df = self._degrees_of_freedom(dense(contrasts))
        if not df - count + 1 > 0:
            return JointTest(np.nan, count, np.nan)
        return JointTest(statistic, count, df - count + 1, (df - count + 1) / df)


def clusters_of(sample: Sample, errors: ErrorsSpec) -> np.ndarray | None:
    """Each row's cluster, or None if the rows count as independent.

    Where no cluster is named, a sandwich keeps together the rows that were stacked from one wide row.
    """
    if sample.cluster is not None:
        return sample.cluster
    return sample.stacked_from if errors.is_sandwich else None


def independent_units(part: Part, errors: ErrorsSpec) -> float:
    """The number of clusters, or else of observations. A design counts as its degrees of freedom and 1."""
    if part.sample.design:
        return part.sample.design.degrees(part.sample.cluster) + 1
    clusters = clusters_of(part.sample, errors)
    return part.weights.observations if clusters is None else _count(clusters)


def units_of(full: FittedModel, errors: ErrorsSpec) -> float:
    """The `independent_units` of all of a model's rows."""
    if full.has_all_rows:
        return independent_units(full.part, errors)
    return (
        full.size.observations
        if full.part.sample.cluster is None
        else int(np.count_nonzero(full.cluster_sizes))
    )


def _count(clusters: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(clusters)))


def _small_sample_factor(count: float, used: float) -> float:
    """n / (n - k) for n units and k estimates, or NaN where no degree of freedom is left."""
    return count / (count - used) if count > used else np.nan


def cluster_meat(scores: Callable[[Rows], Block], size: int, clusters: np.ndarray) -> np.ndarray:
    """A sandwich's meat for G clusters: G / (G - 1) times the cross products of their summed scores."""
    return summed_products(scores, size, clusters) * _small_sample_factor(_count(clusters), 1)


def row_meat(fit: Regression, errors: ErrorsSpec, observations: float, rank: float) -> np.ndarray:
    """A sandwich's meat for independent rows: the sum of c u u', with u a row's score.

    The factor c is that of HC0 to HC3 or of linearisation, in a model of so many ``observations`` and with
    ``rank`` coefficients.
    """
    factor = _small_sample_factor(observations, {"linearised": 1, "hc0": 0}.get(errors.kind, rank))
    power = {"hc2": 1, "hc3": 2}.get(errors.kind, 0)
    if power and len(fit.layout.absorbed) > 1:
        raise InputError(
            f"robust_se: {errors.kind} needs each row's leverage, which a model with several factors of so "
            "many levels does not give. Use robust_se: hc1."
        )
    return fit.pieces.total(partial(_meat_of, fit.coding, fit.inverse, factor, power))


@np.errstate(all="ignore")
def _meat_of(
    coding: Coding, inverse: np.ndarray, factor: float, power: int, piece: FittedModel
) -> np.ndarray:
    """With a ``power``, c is that of 1 / (1 - h), wherever the leverage h is under 1."""
    sample = piece.part.sample
    factors = np.full(sample.rows, factor)
    if power:
        leverage = coding.leverage(inverse, piece)
        np.power(1 - leverage, -power, out=factors, where=leverage < 1)
    roots = np.sqrt(sample.weights.per_observation(factors))
    meat = np.zeros((coding.size, coding.size))
    for rows in row_blocks(
        sample.rows, coding.size if piece.part.model.classes else coding.columns.cells_a_row
    ):
        block = scaled(coding.scores(piece, rows), roots[rows])
        meat += dense(block.T @ block)
    return meat


def sandwich_rows(fit: Regression) -> SandwichRows:
    """A fit's rows as a sandwich needs them, whitened by the Cholesky factor of its information."""
    whitening = np.zeros((fit.size, int(fit.identified.sum())))
    root = independent(fit.information[np.ix_(fit.identified, fit.identified)], 0.0)[1]
    whitening[fit.identified] = linalg.solve_triangular(root, np.eye(len(root)), lower=True).T
    inflation, clusters = 1.0, fit.part.sample.cluster
    if fit.layout.absorbed and clusters is not None:
        across = levels_across(fit.part, fit.layout.absorbed, fit.full.rank - len(root), clusters)
        inflation = _small_sample_factor(fit.observations, across)
    return SandwichRows(fit.scores, fit.information_roots, fit.model.predictor_count, whitening, inflation)


def clustered(model: SandwichRows, clusters: np.ndarray, errors: ErrorsSpec) -> Covariance:
    """The cluster-robust covariance: CR2, or the plain sandwich of survey and other software."""
    (size, rank), df = model.whitening.shape, _count(clusters) - 1.0
    if not (df and rank):
        return Covariance(np.full((size, size), np.nan), np.nan)
    if not errors.uses_cr2:
        inverse = model.whitening @ model.whitening.T
        return Covariance(inverse @ cluster_meat(model.scores, size, clusters) @ inverse, df, True)
    matrix, leverages = corrected_covariance(model, clusters)
    return Covariance(matrix * model.inflation, df, True, leverages, model.whitening)


def of_design(model: SandwichRows, sample: Sample, errors: ErrorsSpec) -> Covariance:
    """The Taylor-linearised covariance under the sample's survey design."""
    design, clusters = sample.design, sample.cluster
    assert design
    if clusters is not None and fits_the_strata(sample):
        return clustered(model, clusters, replace(errors, uses_cr2=True))
    inverse = model.whitening @ model.whitening.T
    if unit_count(sample) < 2:
        return Covariance(np.full_like(inverse, np.nan), np.nan)
    meat = design_meat(model.scores, len(inverse), design, clusters)
    return Covariance(inverse @ meat @ inverse, design.degrees(clusters), True)


def covariance_of(fit: Regression, errors: ErrorsSpec) -> Covariance:
    """The covariance of a fit's coefficients. It is all NaN for a perfect fit, or one on the edge."""
    if fit.at_edge or np.isnan(fit.dispersion):
        return Covariance(np.full_like(fit.inverse, np.nan), fit.df)
    if not errors.is_sandwich:
        return Covariance(fit.dispersion * fit.inverse, fit.df)
    found = _sandwich(fit, errors)
    return replace(found, matrix=_with_levels(fit, errors, found.matrix)) if fit.model.penalty else found


def _with_levels(fit: Regression, errors: ErrorsSpec, sandwich: np.ndarray) -> np.ndarray:
    """The covariance of a model with credibility terms, whose levels are a sample too.

    Their effects add to the sandwich of the other coefficients, as the scores of the penalty. Given those
    coefficients, the levels have the model's own covariance.
    """
    assert fit.model.penalty
    terms, clusters = fit.part.sample.terms, clusters_of(fit.part.sample, errors)
    plain = np.flatnonzero((fit.ridge == 0) & fit.identified)
    cells, rows = np.ix_(plain, plain), fit.inverse[plain]
    counted = rows.copy()
    if clusters is not None and not errors.uses_cr2:
        # In a cluster that holds a level, the penalty's score cancels the rows'. CR2 has undone that.
        is_held = [term.is_shrunk and lies_within(term, clusters) for term in terms]
        counted[:, fit.intercepts :] *= [not is_held[column.term] for column in fit.columns.each[1:]]
    influence = counted @ fit.information
    excess = influence @ sandwich @ influence.T - fit.dispersion * fit.inverse[cells]
    excess += fit.model.penalty.dispersion * (counted * fit.ridge) @ counted.T
    slopes = inverted(fit.inverse[cells])[1] @ rows
    return fit.dispersion * fit.inverse + slopes.T @ excess @ slopes


def _sandwich(fit: Regression, errors: ErrorsSpec) -> Covariance:
    if (sample := fit.part.sample).design:
        found = of_design(sandwich_rows(fit), sample, errors)
        if isinstance(sample.design, ReplicateWeights) and found.is_clustered and found.leverages is None:
            return replace(found, matrix=refitted_covariance(fit, sample.design))
        return found
    if (clusters := clusters_of(fit.part.sample, errors)) is not None:
        rows = sandwich_rows(fit)
        if not fit.full.has_all_rows:
            rows, clusters = grouped_rows([fit], rows.whitening, fit.full.cluster_sizes, errors.uses_cr2)
        return clustered(rows, clusters, errors)
    meat = row_meat(fit, errors, fit.observations, fit.full.backend.effective_rank)
    return Covariance(fit.inverse @ meat @ fit.inverse, fit.df)


def covariance_of_sums(scores: Callable[[Rows], Block], fit: Regression) -> Covariance:
    """The sandwich's meat alone: the covariance of the sums of any scores that the fit's rows have."""
    sample = fit.part.sample
    clusters = sample.cluster if sample.cluster is not None else sample.stacked_from
    if (design := sample.design) and not (clusters is not None and fits_the_strata(sample)):
        meat = design_meat(scores, fit.size, design, sample.cluster)
        return Covariance(meat, design.degrees(sample.cluster), True)
    if clusters is not None:
        return Covariance(cluster_meat(scores, fit.size, clusters), _count(clusters) - 1.0, True)
    roots, meat = 1 / np.sqrt(sample.weights.frequencies), np.zeros((fit.size, fit.size))
    for rows in row_blocks(sample.rows, fit.size):
        block = scaled(scores(rows), roots[rows])
        meat += dense(block.T @ block)
    return Covariance(meat, fit.df)


def variance_of_mean(z: np.ndarray, part: Part, errors: ErrorsSpec) -> float:
    """The Taylor-linearised variance of the weighted mean of ``z``, which has a value for each row."""
    weights, frequency = part.model.weights, part.sample.weights.frequency
    shares = weights * (z - np.average(z, weights=weights)) / weights.sum()
    if design := part.sample.design:
        return float(design_meat(lambda rows: shares[rows, None], 1, design, part.sample.cluster)[0, 0])
    if (clusters := clusters_of(part.sample, errors)) is not None:
        return float(cluster_meat(lambda rows: shares[rows, None], 1, clusters)[0, 0])
    if frequency is None:
        return float(shares @ shares) * _small_sample_factor(len(z), 1)
    return float(shares @ (shares / frequency)) * _small_sample_factor(float(frequency.sum()), 1)
