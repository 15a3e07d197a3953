"""The coefficients' covariance: the model's own, robust, clustered or Taylor-linearised."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from shapdist.config.schema import Config
from shapdist.drivers.fit import Fit, Rows
from shapdist.drivers.matrices import Block, dense, row_blocks, scaled
from shapdist.games.parts import Part


def is_sandwich(config: Config) -> bool:
    return bool(config.robust_se or config.sampling_weights)


def kind_of_errors(config: Config) -> str:
    if config.sampling_weights:
        return "linearised"
    return "clustered" if config.robust_se and config.cluster else config.robust_se or "model"


def clusters_of(part: Part, config: Config) -> np.ndarray | None:
    return part.sample.cluster if is_sandwich(config) else None


def _inflation(count: float, used: float) -> float:
    return count / (count - used) if count > used else np.nan


def cluster_products(scores: Callable[[Rows], Block], size: int, clusters: np.ndarray) -> np.ndarray:
    """G / (G - 1) times the cross products of the clusters' summed scores."""
    order = np.argsort(clusters, kind="stable")
    products, unfinished, latest = np.zeros((size, size)), np.zeros(size), -1
    for block in row_blocks(len(order), size):
        rows = order[block]
        codes = clusters[rows].astype(np.int64)
        # Place 0 belongs to the cluster that the block before ended in.
        places = np.cumsum(np.diff(codes, prepend=latest) > 0)
        sums = dense(sparse.csr_array((np.ones(len(rows)), (places, np.arange(len(rows))))) @ scores(rows))
        sums[0] += unfinished
        products += sums[:-1].T @ sums[:-1]
        unfinished, latest = sums[-1], codes[-1]
    count = int(np.count_nonzero(np.bincount(clusters)))
    return (products + np.outer(unfinished, unfinished)) * _inflation(count, 1)


def row_products(fit: Fit, config: Config, observations: float, rank: int) -> np.ndarray:
    """The sum of c u u' over independent rows, in a model of so many observations and coefficients."""
    sample, kind = fit.part.sample, kind_of_errors(config)
    used = {"linearised": 1, "hc0": 0}.get(kind, rank)
    factors = np.full(sample.rows, _inflation(observations, used))
    if power := {"hc2": 1, "hc3": 2}.get(kind):
        np.power(1 - fit.leverage, -power, out=factors, where=fit.leverage < 1)
    roots = np.sqrt(factors if sample.frequency is None else factors / sample.frequency)
    products = np.zeros((fit.size, fit.size))
    for rows in row_blocks(sample.rows, fit.size if fit.model.classes else fit.columns.cells_a_row):
        block = scaled(fit.scores(rows), roots[rows])
        products += dense(block.T @ block)
    return products


def covariance_of(fit: Fit, config: Config) -> np.ndarray:
    """NaN throughout where the fit leaves nothing to estimate errors from."""
    if fit.at_edge or np.isnan(fit.dispersion):
        return np.full_like(fit.inverse, np.nan)
    if not is_sandwich(config):
        return fit.dispersion * fit.inverse
    if (clusters := clusters_of(fit.part, config)) is not None:
        products = cluster_products(fit.scores, fit.size, clusters)
    else:
        products = row_products(fit, config, fit.observations, fit.full.solver.rank)
    return fit.inverse @ products @ fit.inverse


def variance_of_mean(z: np.ndarray, part: Part, config: Config) -> float:
    """The linearised variance of a weighted mean."""
    weights, frequency = part.model.weights, part.sample.frequency
    shares = weights * (z - np.average(z, weights=weights)) / weights.sum()
    if (clusters := clusters_of(part, config)) is not None:
        return float(cluster_products(lambda rows: shares[rows, None], 1, clusters)[0, 0])
    if frequency is None:
        return float(shares @ shares) * _inflation(len(z), 1)
    return float(shares @ (shares / frequency)) * _inflation(float(frequency.sum()), 1)
