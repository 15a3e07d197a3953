"""Which rows are each fold's test rows."""

import numpy as np

from shapdist.config.model_spec import FoldSpec
from shapdist.data.sample import Sample
from shapdist.partitions.hashing import uniform

_FOLD_STREAM = 1
# With fewer rows or clusters than this for each fold, their hashes might leave a fold empty.
_LEAST_HASHED = 10


def fold_shares(sample: Sample, spec: FoldSpec, clusters: np.ndarray | None = None) -> list[np.ndarray]:
    """For each fold, the share of each row that is a test row: 0 or 1, unless it stands for several.

    Where the sample has only some of the rows, ``clusters`` are the codes of all rows' clusters, in order.
    """
    if sample.test is not None:
        return [sample.test.astype(float)]
    rng, folds = np.random.default_rng([spec.seed, _FOLD_STREAM]), spec.folds
    units = sample.cluster if sample.cluster is not None else sample.stacked_from
    if units is not None and clusters is None:
        clusters = np.unique(units)
    if clusters is None:
        are_many = spec.by_position or sample.rows >= _LEAST_HASHED * folds
    else:
        are_many = len(clusters) >= _LEAST_HASHED * folds
    if sample.unit_hash is not None and are_many:
        # A row keeps its fold from run to run, since new folds alone would move the values.
        fold = _fold_by_key(sample.unit_hash, spec)
    elif units is not None and clusters is not None:
        fold = rng.permutation(len(clusters))[np.searchsorted(clusters, units)] % folds
    elif spec.by_position:
        return _shares_by_position(sample, spec)
    elif sample.weights.frequency is not None and not np.any(sample.weights.frequency % 1):
        return list(
            rng.multinomial(sample.weights.frequency.astype(np.int64), [1 / folds] * folds).T
            / sample.weights.frequency
        )
    else:
        # Dealing the rows out class by class leaves no fold's training rows without a rare class.
        kind = sample.response if sample.classes else sample.response > 0
        kind = kind if sample.event is None else sample.event
        fold = np.empty(sample.rows, np.intp)
        fold[np.lexsort((rng.random(sample.rows), kind))] = np.arange(sample.rows) % folds
    return [(fold == index).astype(float) for index in range(folds)]


def _fold_by_key(keys: np.ndarray, spec: FoldSpec) -> np.ndarray:
    return (uniform(keys, spec.seed, _FOLD_STREAM) * spec.folds).astype(np.intp)


def _shares_by_position(sample: Sample, spec: FoldSpec) -> list[np.ndarray]:
    position = np.arange(sample.rows) if sample.position is None else sample.position
    if (frequency := sample.weights.frequency) is None:
        fold = _fold_by_key(position, spec)
        return [(fold == index).astype(float) for index in range(spec.folds)]
    from scipy import stats

    # A multinomial draw: each fold takes its binomial share of the observations that are left.
    shares, left = [], frequency
    for index in range(spec.folds):
        draws = uniform(position, spec.seed, _FOLD_STREAM, index)
        taken = stats.binom.ppf(draws, left, 1 / (spec.folds - index)).clip(0)
        shares.append(taken / frequency)
        left = left - taken
    return shares
