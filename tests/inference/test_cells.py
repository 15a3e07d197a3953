"""Telling a grid from a sample among many columns."""

import numpy as np
import pytest

from shapdist.data.sample import Sample, Term
from shapdist.families.weights import Weights
from shapdist.inference.cells import _axes


@pytest.mark.parametrize(("is_grid", "axes"), [(True, {0, 1, 2}), (False, None)])
def test_the_axes_are_found_beside_columns_that_only_describe_the_cells(is_grid, axes):
    rng, shape = np.random.default_rng(0), (15, 20, 25)
    spanning = (
        np.indices(shape).reshape(3, -1) if is_grid else [rng.integers(size, size=7500) for size in shape]
    )
    columns = [*spanning, *rng.integers(6, size=(12, 7500))]
    terms = tuple(
        Term("f", (player,), codes=codes, levels=("",) * 25) for player, codes in enumerate(columns)
    )
    assert _axes(Sample(("f",) * len(terms), terms, np.zeros(7500), Weights(7500))) == axes
