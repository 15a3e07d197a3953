"""A family and a link, compiled as a small C function over a tile of rows.

The walk is compiled once and calls these by address, so a further family costs a fraction of a second.
"""

import threading
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from shapdist.families.base import RowLoss
from shapdist.families.catalog import FAMILIES
from shapdist.jit.decorators import callback
from shapdist.kernel.compiling import DIGEST
from shapdist.kernel.lanes import LANES, VECTOR, align_stack, intrinsic
from shapdist.kernel.layout import TILE
from shapdist.kernel.tracing import Traced, shuffle, spread

# Not a family: a row's score is its response and its curvature its weight, which gives X'Wy and X'WX.
CROSS_PRODUCTS = "cross_products"
# Rows in one vector: a single row's exp is one long chain of steps, which would leave the core idle.
_ROWS = 4
_POINTER = types.CPointer(types.float64)
SIGNATURE = types.void(types.int64, types.int64, *[_POINTER] * 6)


def _cross_products(y: Any, count: int) -> RowLoss:
    return 0.0, [y] * count, [float(a == b) for a in range(count) for b in range(a + 1)]


def _write_loop(builder: Any, name: str, arguments: list[Any], in_full: bool) -> None:
    family, link, predictor_count = name.split("__")
    rows, _, responses, weights, settings, predictors, curvatures, losses = arguments
    # Many classes are chains enough, and their code is slow to compile.
    at_once = _ROWS if int(predictor_count) <= _ROWS else 1
    width = at_once * LANES
    wide = ir.VectorType(ir.DoubleType(), width)
    nuisance, barrier, centre = (
        spread(builder, builder.load(builder.gep(settings, [rows.type(index)])), width) for index in range(3)
    )
    total = cgutils.alloca_once_value(builder, wide([0.0] * width))

    with cgutils.for_range_slice(builder, rows.type(0), rows, rows.type(at_once)) as (row, _):

        def of_rows(numbers: Any) -> Any:
            place = builder.bitcast(
                builder.gep(numbers, [row]), ir.VectorType(wide.element, at_once).as_pointer()
            )
            picks = [lane // LANES for lane in range(width)]
            return Traced(builder, shuffle(builder, builder.load(place, align=8), picks))

        def place(tile: Any, index: int) -> Any:
            position = builder.mul(builder.add(row, rows.type(index * TILE)), rows.type(LANES))
            return builder.bitcast(builder.gep(tile, [position]), wide.as_pointer())

        y, weight = of_rows(responses), of_rows(weights)
        if family != CROSS_PRODUCTS and link in FAMILIES[family].domain.edge_links:
            # A response drawn a little towards the mean is a log barrier that keeps the fit off the edge.
            y = y + barrier * (centre - y)
        etas = [
            Traced(builder, builder.load(place(predictors, c), align=64)) for c in range(int(predictor_count))
        ]
        if family == CROSS_PRODUCTS:
            loss, scores, triangle = _cross_products(y, len(etas))
        else:
            loss, scores, triangle = FAMILIES[family].row_loss(link, y, etas, nuisance)
        outputs = [(predictors, scores), (curvatures, triangle), (losses, [loss])]
        for tile, items in outputs if in_full else outputs[:1]:
            for index, item in enumerate(items):
                builder.store((weight * item).value, place(tile, index), align=64)
        builder.store((Traced(builder, builder.load(total)) + weight * loss).value, total)

    each_row = [list(range(row * LANES, (row + 1) * LANES)) for row in range(at_once)]
    summed: Any = sum(Traced(builder, shuffle(builder, builder.load(total), picks)) for picks in each_row)
    end = builder.gep(losses, [rows.type(TILE * LANES)])
    builder.store(summed.value, builder.bitcast(end, VECTOR.as_pointer()))


@intrinsic(prefer_literal=True)
def _evaluate(typing: Any, name: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        align_stack(builder)
        items = cgutils.unpack_tuple(builder, values[1])
        with builder.if_else(cgutils.is_true(builder, items[1])) as branches:
            for in_full, branch in zip((True, False), branches, strict=True):
                with branch:
                    _write_loop(builder, name.literal_value, items, in_full)
        return context.get_dummy_value()

    return types.void(name, arguments), generate


_compiled: dict[str, Any] = {}
_compiling = threading.Lock()


def loss_address(family: str, link: str, predictor_count: int) -> int:
    """The address of a function that turns a tile's linear predictors into weighted scores, in place.

    It writes the tile's loss after the ``TILE`` row losses; ``in_full`` adds those and the curvatures.
    """
    name = f"{family}__{link}__{predictor_count}"

    def tile(
        rows: int, in_full: int, y: Any, weights: Any, settings: Any, etas: Any, curvatures: Any, losses: Any
    ) -> None:
        _evaluate(name, (rows, in_full, y, weights, settings, etas, curvatures, losses))

    with _compiling:
        if name not in _compiled:
            _compiled[name] = callback(tile, SIGNATURE, name, DIGEST)
    return _compiled[name].address
