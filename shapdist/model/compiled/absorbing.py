"""Weighted regressions of any columns on some large factors alone."""

from collections.abc import Sequence

import numpy as np

from shapdist.data.sample import Term
from shapdist.families.model import Model
from shapdist.kernel.design import Design, RowTable
from shapdist.kernel.sparse.matrix import SparseProducts

_SHARE = 1e-20


def level_effects(
    factors: Sequence[Term], weights: np.ndarray, sums: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Each factor's effects on the columns, (levels, columns), with a weighted mean of 0.

    ``sums`` holds the columns' weighted sums by the levels of each factor, in that shape too.
    """
    design = Design(factors, Model("gaussian", "identity", weights, weights), mergeable=False, is_sparse=True)
    gram = SparseProducts.gram(design, RowTable(weights, weights, design.table_columns), weights)
    spans = [block.span for block in sorted(design.large, key=lambda block: block.term)]
    right = np.empty((design.columns, sums[0].shape[1]))
    right[design.intercepts] = sums[0].sum(axis=0)
    for span, own in zip(spans, sums, strict=True):
        right[span] = own
    effects = gram.solve(np.ones(design.columns, bool), right, _SHARE)
    return [effects[span] for span in spans]
