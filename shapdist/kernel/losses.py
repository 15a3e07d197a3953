"""A family and a link, compiled as a small C function over a tile of rows.

The walk is compiled once and calls these by address, so a further family costs a fraction of a second.
"""

import threading
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from shapdist.families.base import RowLoss
from shapdist.families.catalog import FAMILIES
from shapdist.jit.decorators import callback
from shapdist.kernel.compiling import DIGEST
from shapdist.kernel.lanes import LANES, VECTOR, align_stack, intrinsic
from shapdist.kernel.layout import TILE
from shapdist.kernel.tracing import Traced, fused, shuffle, spread

# Not a family: a row's score is y + η and its curvature 1, which gives X'W(y + Xβ) and X'WX.
CROSS_PRODUCTS = "cross_products"
# Rows in one vector: a single row's exp is one long chain of steps, which would leave the core idle.
_ROWS = 4
_EXACT, _SINGLE = "exact", "single"
_POINTER = types.CPointer(types.float64)
SIGNATURE = types.void(types.int64, types.int64, *[_POINTER] * 6)


def _cross_products(y: Any, etas: list[Any]) -> RowLoss:
    count = len(etas)
    return 0.0, [y + eta for eta in etas], [float(a == b) for a in range(count) for b in range(a + 1)]


@dataclass(frozen=True)
class _Rows:
    """Some rows of a tile, from ``first`` on, as one vector of all their lanes."""

    builder: Any
    first: Any
    kind: Any

    def _place(self, tile: Any, index: int) -> Any:
        builder, integer = self.builder, self.first.type
        lanes = builder.bitcast(tile, ir.VectorType(self.kind.element, LANES).as_pointer())
        place = builder.gep(lanes, [builder.add(self.first, integer(index * TILE))])
        return builder.bitcast(place, self.kind.as_pointer())

    def load(self, tile: Any, index: int = 0) -> Any:
        return Traced(self.builder, self.builder.load(self._place(tile, index), align=32))

    def store(self, value: Any, tile: Any, index: int = 0) -> None:
        self.builder.store(value.value, self._place(tile, index), align=32)

    def numbers(self, column: Any) -> Any:
        """Each row's number, in all its lanes."""
        builder, element = self.builder, self.kind.element
        place = builder.gep(builder.bitcast(column, element.as_pointer()), [self.first])
        place = builder.bitcast(place, ir.VectorType(element, self.kind.count // LANES).as_pointer())
        picks = [lane // LANES for lane in range(self.kind.count)]
        return Traced(builder, shuffle(builder, builder.load(place, align=4), picks))


def _sum_of_rows(builder: Any, vector: Any) -> Any:
    """By lane, in double precision."""
    each_row = np.arange(vector.type.count).reshape(-1, LANES).tolist()
    rows = [shuffle(builder, vector, picks) for picks in each_row]
    return reduce(
        add, (Traced(builder, row if row.type == VECTOR else builder.fpext(row, VECTOR)) for row in rows)
    )


def _write_loop(builder: Any, name: str, arguments: list[Any], in_full: bool) -> None:
    family, link, predictor_count, precision = name.split("__")
    count, _, responses, weights, settings, predictors, curvatures, losses = arguments
    element = ir.FloatType() if precision == _SINGLE else ir.DoubleType()
    # Many classes are chains enough, and their code is slow to compile.
    at_once = _ROWS if precision == _SINGLE else _ROWS // 2 if int(predictor_count) <= _ROWS else 1
    kind = ir.VectorType(element, at_once * LANES)
    given = [builder.load(builder.gep(settings, [count.type(index)])) for index in range(3)]
    nuisance, barrier, centre = (
        spread(builder, builder.fptrunc(each, element) if precision == _SINGLE else each, kind.count)
        for each in given
    )
    sums = [cgutils.alloca_once_value(builder, kind([0.0] * kind.count)) for _ in range(2)]

    with cgutils.for_range_slice(builder, count.type(0), count, count.type(at_once)) as (first, _):
        rows = _Rows(builder, first, kind)
        y, weight = rows.numbers(responses), rows.numbers(weights)
        if family != CROSS_PRODUCTS and link in FAMILIES[family].domain.edge_links:
            # A response drawn a little towards the mean is a log barrier that keeps the fit off the edge.
            y = y + barrier * (centre - y)
        etas = [rows.load(predictors, index) for index in range(int(predictor_count))]
        if family == CROSS_PRODUCTS:
            loss, scores, triangle = _cross_products(y, etas)
        else:
            loss, scores, triangle = FAMILIES[family].row_loss(link, y, etas, nuisance)
        before, lost = (Traced(builder, builder.load(each)) for each in sums)
        after = fused(weight, before.like(loss), before)
        builder.store(after.value, sums[0])
        if precision == _SINGLE:
            # Back from the dithered linear predictor to the true one, to the second order.
            dither, dithered = rows.numbers(curvatures), scores[0]
            scores = [dithered - triangle[0] * dither]
            # That and the sum's rounding error are too small for the sum itself. Twice both go to their own.
            lost = 2 * fused(weight, loss, before - after) + lost
            builder.store((lost - dither * (weight * dithered + weight * scores[0])).value, sums[1])
        outputs = [(predictors, scores), (curvatures, triangle), (losses, [loss])]
        for tile, items in outputs if in_full else outputs[:1]:
            for index, item in enumerate(items):
                rows.store(weight * item, tile, index)

    total, lost = (_sum_of_rows(builder, builder.load(each)) for each in sums)
    end = builder.gep(losses, [count.type(TILE * LANES)])
    builder.store((total + 0.5 * lost).value, builder.bitcast(end, VECTOR.as_pointer()))


@intrinsic(prefer_literal=True)
def _evaluate(typing: Any, name: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        align_stack(builder)
        items = cgutils.unpack_tuple(builder, values[1])
        if name.literal_value.endswith(_SINGLE):
            _write_loop(builder, name.literal_value, items, in_full=False)
            return context.get_dummy_value()
        with builder.if_else(cgutils.is_true(builder, items[1])) as branches:
            for in_full, branch in zip((True, False), branches, strict=True):
                with branch:
                    _write_loop(builder, name.literal_value, items, in_full)
        return context.get_dummy_value()

    return types.void(name, arguments), generate


_compiled: dict[str, Any] = {}
_compiling = threading.Lock()


def loss_address(family: str, link: str, predictor_count: int, single: bool = False) -> int:
    """The address of a function that turns a tile's linear predictors into weighted scores, in place.

    It writes the tile's loss after the ``TILE`` row losses; ``in_full`` adds those and the curvatures.
    A ``single`` one has its rows in single precision, and reads their dithers in the place of the curvatures.
    """
    name = f"{family}__{link}__{predictor_count}__{_SINGLE if single else _EXACT}"

    def tile(
        rows: int, in_full: int, y: Any, weights: Any, settings: Any, etas: Any, curvatures: Any, losses: Any
    ) -> None:
        _evaluate(name, (rows, in_full, y, weights, settings, etas, curvatures, losses))

    with _compiling:
        if name not in _compiled:
            _compiled[name] = callback(tile, SIGNATURE, name, DIGEST)
    return _compiled[name].address
