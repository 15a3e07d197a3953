"""What `id` gives the rows: a hash that is the same in any run, on either route, and in any order."""

import numpy as np
import pandas as pd
import pyarrow as pa

from shapdist.data.column import Column, looked_up
from shapdist.data.read.keys import name_keys, number_keys
from shapdist.data.sample import Sample
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.roles import Roles
from shapdist.data.terms.rows import Rows
from shapdist.partitions.hashing import scrambled

# Rows with one id are resampled together. If more pairs of rows than this share one, too few units are left.
_MOST_SHARED = 1 / 1000


def hashes_of(column: Column) -> np.ndarray:
    """Sixteen bits for each row, which follow from its value alone."""
    if column.exact is not None and column.exact.dtype == object:
        column = Column(np.arange(len(column.values)), "text", list(map(str, column.exact)))
    if not column.is_factor:
        return _hashed(number_keys(column))
    if column.kind != "text" and column.numbers is not None:
        keys = number_keys(Column(column.numbers))
    else:
        keys = name_keys(pa.array(column.levels, pa.large_string()))
    return looked_up(column.values, _hashed(keys), 0)


def _hashed(keys: np.ndarray) -> np.ndarray:
    return (scrambled(keys) >> np.uint64(48)).astype(np.uint16)


def unit_term(roles: Roles, sample: Sample) -> Expression | None:
    """The term that names what the bootstrap resamples, or None without `id`."""
    single = roles.single
    if "id" not in single:
        return None
    # A Cox model's small strata serve as its clusters.
    return single["id"] if sample.cluster is None else single.get("cluster") or single["strata"]


def unit_hashes(roles: Roles, rows: Rows, sample: Sample) -> np.ndarray | None:
    """Each row's hash, which rows that belong together share. None without `id`."""
    if (term := unit_term(roles, sample)) is None:
        return None
    column = rows.value(term)
    if sample.cluster is not None:
        return hashes_of(column)
    if sample.stacked_from is not None:
        column = column.take(np.unique(sample.stacked_from, return_index=True)[1])
    _refuse_shared(term, column)
    return hashes_of(column) if sample.stacked_from is None else hashes_of(column)[sample.stacked_from]


def _refuse_shared(term: Expression, column: Column) -> None:
    counts = np.bincount(pd.factorize(column.values if column.exact is None else column.exact)[0])
    rows = int(counts.sum())
    if counts @ (counts - 1) > _MOST_SHARED * rows * (rows - 1):
        raise term.refusal(
            "has the same value in too many rows to tell them apart. Name a column with a value for each "
            "row. If rows with one value belong together, give this column as cluster too."
        )
