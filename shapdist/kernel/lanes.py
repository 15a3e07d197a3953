"""numba types for eight doubles or singles that are worked on together, and pointers to reach them.

Each lane belongs to another subset. A factor's coefficient is then one vector load for eight models, where
vectors along the rows would need a gather. Comparisons give 1 or 0 in each lane, so ``*`` is "and".
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from shapdist.kernel.tracing import Traced, spread

LANES = 8
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
SINGLE_VECTOR = ir.VectorType(ir.FloatType(), LANES)

# An intrinsic is called without its first parameter, which a type checker cannot know.
intrinsic: Any = extending.intrinsic

# For annotations of compiled code: a vector, and a pointer to vectors or numbers.
Lanes = Any
Pointer = Any


class _LanesType(types.Type):
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(name=f"Lanes({number})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR if kind.number == types.float64 else SINGLE_VECTOR)


DOUBLE_LANES, SINGLE_LANES = _LanesType(types.float64), _LanesType(types.float32)


def aligned(*shape: int) -> np.ndarray:
    """An uninitialised array of vectors, of shape (*shape, LANES), on a vector's boundary."""
    size = math.prod(shape) * LANES
    block = np.empty(size + LANES)
    start = -block.__array_interface__["data"][0] // 8 % LANES
    return block[start : start + size].reshape(*shape, LANES)


def align_stack(builder: Any) -> None:
    """Else a vector that the function keeps on its stack may straddle two cache lines, or two pages."""
    builder.function.attributes.alignstack = 8 * LANES
    builder.function.attributes.add("nounwind")  # llvmlite writes the alignment only beside an attribute.


def _define(name: Any, operation: Callable[..., Any], arity: int, always: bool = False) -> None:
    """Let compiled code call ``name`` on vectors, and on numbers beside them."""

    def result_type(*kinds: Any) -> Any:
        result = SINGLE_LANES if SINGLE_LANES in kinds or kinds == (types.float32,) else DOUBLE_LANES
        fits = all(kind == result or isinstance(kind, types.Number | types.Boolean) for kind in kinds)
        return result if fits and (always or result in kinds) else None

    typers: dict[int, Callable[..., Any]] = {
        1: lambda a: result_type(a),
        2: lambda a, b: result_type(a, b),
        3: lambda a, b, c: result_type(a, b, c),
    }
    type_callable(name)(lambda _: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = signature.return_type
        vectors = [
            Traced(builder, value)
            if kind == result
            else spread(builder, context.cast(builder, value, kind, result.number), LANES)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return operation(*vectors).value

    if always:
        lower_builtin(name, *[types.Any] * arity)(lower)
        return
    lower_builtin(name, *[_LanesType] * arity)(lower)
    if arity == 2:
        lower_builtin(name, _LanesType, types.Number)(lower)
        lower_builtin(name, types.Number, _LanesType)(lower)


def _compiled_only(name: str) -> Callable[..., Lanes]:
    def function(*_: Any) -> Lanes:
        raise TypeError(f"{name} exists in compiled code only")

    return function


splat, where, larger, smaller = map(_compiled_only, ("splat", "where", "larger", "smaller"))
_define(splat, lambda x: x, 1, always=True)
_define(where, np.where, 3, always=True)
_define(larger, np.maximum, 2)
_define(smaller, np.minimum, 2)
_define(abs, np.abs, 1)
_define(np.exp, np.exp, 1)
_define(np.log, np.log, 1)
_define(operator.neg, operator.neg, 1)
for _name in ("add", "sub", "mul", "truediv"):
    _define(getattr(operator, _name), getattr(operator, _name), 2)
    _define(getattr(operator, "i" + _name), getattr(operator, _name), 2)
for _comparison in (operator.lt, operator.le, operator.gt):
    _define(_comparison, _comparison, 2)


@intrinsic
def any_lane(typing: Any, flags: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        holds = builder.fcmp_ordered("!=", values[0], VECTOR([0.0] * LANES))
        return builder.icmp_unsigned("!=", builder.bitcast(holds, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(DOUBLE_LANES), generate


def _pointer_maker(item: Any) -> Callable[[Any], Pointer]:
    """A function from an array, an address or another pointer to a pointer to such items."""
    target = types.CPointer(item)

    @intrinsic
    def point(typing: Any, source: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = values[0]
            if isinstance(source, types.Integer):
                return builder.inttoptr(value, context.get_value_type(target))
            if isinstance(source, types.Array):
                value = context.make_array(source)(context, builder, value).data
            return builder.bitcast(value, context.get_value_type(target))

        return target(source), generate

    return point


vectors = _pointer_maker(DOUBLE_LANES)
single_vectors = _pointer_maker(SINGLE_LANES)
doubles = _pointer_maker(types.float64)
singles = _pointer_maker(types.float32)
integers = _pointer_maker(types.int64)
halves = _pointer_maker(types.uint32)
codes = _pointer_maker(types.uint16)


@intrinsic
def numbers_like(typing: Any, like: Any, address: Any) -> Any:
    """A pointer to numbers of the same precision as the vectors that ``like`` points to."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[1], context.get_value_type(signature.return_type))

    return types.CPointer(like.dtype.number)(like, types.int64), generate


@intrinsic
def shift(typing: Any, pointer: Any, count: Any) -> Any:
    """The pointer that is ``count`` items further on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return pointer(pointer, types.int64), generate


@intrinsic
def load(typing: Any, pointer: Any) -> Any:
    """The next eight doubles, which need not lie on a vector's boundary."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.bitcast(values[0], VECTOR.as_pointer()), align=8)

    return DOUBLE_LANES(pointer), generate


@intrinsic
def join_codes(typing: Any, joint: Any, low: Any, high: Any, radix: Any) -> Any:
    """Write ``low + radix * high`` to ``joint``, for the next eight codes at those addresses."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.VectorType(ir.IntType(16), LANES)
        joint, low, high = (builder.inttoptr(value, kind.as_pointer()) for value in values[:3])
        radix = spread(builder, builder.trunc(values[3], kind.element), LANES).value
        scaled = builder.mul(builder.load(high, align=2), radix)
        builder.store(builder.add(builder.load(low, align=2), scaled), joint, align=2)
        return context.get_dummy_value()

    return types.void(*[types.int64] * 4), generate


@intrinsic(prefer_literal=True)
def registers(typing: Any, count: Any, like: Any) -> Any:
    """Room for some vectors like those at ``like``. They stay in registers if only short loops index them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if "+avx512f" not in context.codegen().magic_tuple()[2]:  # Narrower registers do not hold them all.
            align_stack(builder)
        room = cgutils.alloca_once(
            builder, ir.ArrayType(context.get_value_type(like.dtype), count.literal_value)
        )
        return builder.bitcast(room, context.get_value_type(like))

    return like(count, like), generate


@intrinsic
def prefetch(typing: Any, pointer: Any) -> Any:
    """Have memory brought into the cache, without waiting for it. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To read, into the nearest cache, as data.
        builder.call(function, [builder.bitcast(values[0], address), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(pointer), generate


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address, with a tuple of arguments."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        kind = ir.FunctionType(ir.VoidType(), [item.type for item in items])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), items)
        return context.get_dummy_value()

    return types.void(types.int64, arguments), generate
