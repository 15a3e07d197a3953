"""Reading and checking a survey's replicate weights."""

from collections.abc import Iterator, Sequence

import numpy as np

from shapdist.chunks import chunks
from shapdist.config.survey import ReplicateColumns
from shapdist.config.wording import counted, quoted
from shapdist.data.column import Column
from shapdist.data.design import ReplicateWeights
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError

MOST_REPLICATES = 2048
# More changes than this are held in single precision.
_MOST_DOUBLES = 2**22
# Enough rows to tell what kind of numbers the columns hold.
_SOME_ROWS = 5000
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

    def given() -> Iterator[np.ndarray]:
        """One replicate at a time, since all together may be many times the rest of the data."""
        for term in terms:
            own = Rows(rows.names, {p: columns[p].take(rows.position) for p in term.columns}, rows.position)
            values = own.numbers(term, own.value(term))
            if values.has_gaps:
                raise term.refusal(
                    f"is missing {own.where(values.gaps())}, though the sampling weight is not. Fill it in, "
                    "with 0 where the replicate leaves the row out, or leave those rows out with filter."
                )
            yield values.values

    some = slice(None, None, len(weights) // _SOME_ROWS + 1)
    base, shift = _unit_of(spec, np.array([values[some].copy() for values in given()]).T, weights, some)
    keys = np.zeros(len(weights), np.uint64)
    for values in given():
        keys = hashed(keys, (values / base).astype(np.float32).view(np.uint32))
    firsts, patterns = in_order_of_appearance(keys)
    changes = np.empty(
        (len(firsts), len(terms)), float if len(firsts) * len(terms) <= _MOST_DOUBLES else "f4"
    )
    for index, values in enumerate(given()):
        changes[:, index] = values[firsts] / base[firsts] + (shift - 1)
    design = ReplicateWeights(patterns, changes, scales, spec.df)
    _check_multiplier(spec, design, rows)
    return design


def hashed(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows' hashes, with one more whole number of each mixed in."""
    keys = (keys ^ values) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return keys ^ (keys >> np.uint64(29))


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

    base = min(weights, np.ones(len(weights)), key=misfit)
    if misfit(base) > max(0.5, 3 / given.shape[1]):
        raise InputError(
            "replicate_weights: a row's replicate weights do not average its sampling weight, so they "
            "replicate another one. Check that sampling_weights is the weight that belongs to them."
        )
    mean = float((given / base[some, None]).mean())
    return base if abs(mean - 1) < 0.1 else base * mean, 0.0


def _check_multiplier(spec: ReplicateColumns, design: ReplicateWeights, rows: Rows) -> None:
    """Warn where the method is hardly the one that made the replicates."""
    count = len(design.patterns)
    variances = np.concatenate(
        [np.square(design.contrasts(some)).sum(axis=1) for some in chunks(count, 8192)]
    )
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
