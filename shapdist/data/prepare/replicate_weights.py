"""Reading and checking a survey's replicate weights."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from shapdist.chunks import chunks
from shapdist.config.survey import ReplicateColumns
from shapdist.config.wording import counted, quoted
from shapdist.data.column import Column
from shapdist.data.design import ReplicateWeights
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError
from shapdist.partitions.hashing import scrambled

MOST_REPLICATES = 2048
# More changes than this are held in single precision.
_MOST_DOUBLES = 2**22
# Enough rows to tell what kind of numbers the columns hold.
_SOME_ROWS = 5000
_BLOCK_ROWS = 1024
# With the right multiplier, the squared changes of a row's weight add up to about 1.
_LEAST_VARIANCE, _MOST_VARIANCE = 0.7, 1.4


def replicate_weights_of(
    spec: ReplicateColumns,
    terms: Sequence[Expression],
    columns: dict[int, Column],
    weights: np.ndarray,
    rows: Rows,
) -> ReplicateWeights:
    """The design of the rows that are left. ``columns`` hold all rows of the data, and ``weights`` these."""
    scales = _scales(spec, len(terms))
    given = [_numbers(term, columns, rows) for term in terms]
    some = slice(None, None, len(weights) // _SOME_ROWS + 1)
    base, shift = _unit_of(spec, np.array([values[some] for values in given]).T, weights, some)

    def changes_in(chosen: np.ndarray | slice) -> np.ndarray:
        found = np.array([values[chosen] for values in given], float)
        found /= base[chosen]
        found += shift - 1
        return found

    firsts = patterns = np.arange(len(weights), dtype=np.int32)
    if len(np.unique(keys := _keys(changes_in(some)))) < 0.9 * len(keys):
        keys = np.concatenate([_keys(changes_in(block)) for block in chunks(len(weights), 4 * _BLOCK_ROWS)])
        firsts, patterns = in_order_of_appearance(keys)
    is_small = len(firsts) * len(terms) <= _MOST_DOUBLES
    changes = np.empty((len(firsts), len(terms)), np.float64 if is_small else np.float32)
    for block in chunks(len(firsts), _BLOCK_ROWS):
        changes[block] = changes_in(block if len(firsts) == len(weights) else firsts[block]).T
    design = ReplicateWeights(patterns, changes, scales, spec.df)
    _check_multiplier(spec, design.contrasts(some), rows)
    return design


def _numbers(term: Expression, columns: dict[int, Column], rows: Rows) -> np.ndarray:
    own = Rows(rows.names, {p: columns[p].take(rows.position) for p in term.columns}, rows.position)
    found = own.numbers(term, own.value(term))
    if found.has_gaps:
        raise term.refusal(
            f"is missing {own.where(found.gaps())}, though the sampling weight is not. Fill it in, with 0 "
            "where the replicate leaves the row out, or leave those rows out with filter."
        )
    return found.values


def _keys(changes: np.ndarray) -> np.ndarray:
    """A hash of each row's changes, (replicates, rows), without the last digits that a division leaves."""
    return hashed((changes + 2).astype(np.float32).view(np.uint32))


def hashed(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A hash of each row of these columns of whole numbers."""
    return reduce(lambda keys, column: scrambled(column, keys), columns, np.zeros(1, np.uint64))


def in_order_of_appearance(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct key, and each row's position among those."""
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order).astype(np.int32)[codes]


def _scales(spec: ReplicateColumns, count: int) -> np.ndarray:
    if not 2 <= count <= MOST_REPLICATES:
        raise InputError(
            f"replicate_weights: names {counted(count, 'column')}, and needs from 2 to {MOST_REPLICATES:,}. "
            'Give them as a list, or as a pattern such as "rep*".'
        )
    if len(scales := spec.scales(count)) != count:
        raise InputError(
            f"replicate_weights: scale has {counted(len(scales), 'number')} for {counted(count, 'column')}. "
            "Give one for all, or one for each."
        )
    return np.array(scales)


def _unit_of(
    spec: ReplicateColumns, given: np.ndarray, weights: np.ndarray, some: slice
) -> tuple[np.ndarray, float]:
    """What to divide the columns by, and then add, to get the factors on the sampling weights.

    ``given`` holds ``some`` rows of them. They are whole weights, on any scale; or factors; or flags of half
    samples. A row's factors average 1, which tells these apart.
    """
    if (given == given[:, :1]).all():
        raise InputError(
            "replicate_weights: the columns are all the same. Check that they are the right ones."
        )
    if spec.method in ("brr", "fay") and np.isin(given, (0, 1)).all():
        return np.full(len(weights), 0.5 / (1 - (spec.rho or 0))), spec.rho or 0.0

    def misfit(base: np.ndarray) -> float:
        """The share of the factors' variance that lies between the rows' means."""
        factors = given / base[some, None]
        return float(factors.mean(axis=1).var() / factors.var()) if factors.mean() > 0 else np.inf

    base = min(weights, np.ones(len(weights)), key=misfit) if abs(given.mean() - 1) < 0.1 else weights
    if misfit(base) > max(0.1, 3 / given.shape[1]):
        raise InputError(
            "replicate_weights: a row's replicate weights do not average its sampling weight, so they "
            "replicate another one. Check that sampling_weights is the weight that belongs to them."
        )
    mean = float((given / base[some, None]).mean())
    return base if abs(mean - 1) < 0.1 else base * mean, 0.0


def _check_multiplier(spec: ReplicateColumns, contrasts: np.ndarray, rows: Rows) -> None:
    """Warn where the method is hardly the one that made the replicates."""
    variances = np.square(contrasts).sum(axis=1)
    # Units that were drawn with certainty rightly have no variance.
    variance = float(np.median(variances[variances > 0.01 * variances.mean()]))
    if not _LEAST_VARIANCE < variance < _MOST_VARIANCE:
        name = "This scale" if spec.scale is not None else f"The method {quoted(str(spec.method))}"
        rows.warnings.append(
            f"{name} gives a typical row {variance:.2g} times its variance, so the standard errors may be "
            f"{variance**0.5:.2g} times what they should be. Check method, rho and scale under "
            "replicate_weights against the survey's documentation. A jackknife within strata of n units "
            "needs scale: (n − 1)/n."
        )
