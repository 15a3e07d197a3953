"""NumPy arithmetic that writes LLVM vector instructions, so that a family is written once.

The C library's exp and log take one number at a time. Those here are polynomials, and run in every lane at
once. In double precision they are right to about 1e-13. In single precision they round, but their bias, which
a sum over many rows would keep, is under 1e-9.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

# Fused multiply-adds are allowed; the assumption that nothing is NaN is not.
_FLAGS = ("contract",)


class _Precision(NamedTuple):
    """A floating-point format, and how the functions are computed in it.

    Attributes
    ----------
    exponents : where exp stops falling, so that no product of two of its values is a slow subnormal number,
        and where it is infinite.
    degrees : those of the polynomials for exp, log and log1p.
    """

    dtype: type[np.floating]
    exponents: tuple[float, float]
    degrees: tuple[int, int, int]

    @property
    def width(self) -> int:
        return np.finfo(self.dtype).bits

    @property
    def digits(self) -> int:
        return np.finfo(self.dtype).nmant

    @property
    def exponent_bias(self) -> int:
        return np.finfo(self.dtype).maxexp - 1

    @property
    def rest_of_log_2(self) -> float:
        """What log 2 loses in this format."""
        return math.log(2) - float(self.dtype(math.log(2)))

    def bits(self, number: float) -> int:
        return int(np.array(number, self.dtype).view(f"i{self.width // 8}"))


_DOUBLE = _Precision(np.float64, (-300.0, 710.0), (8, 6, 7))
_SINGLE = _Precision(np.float32, (-30.0, 88.8), (6, 4, 5))


class Traced(NDArrayOperatorsMixin):
    """A vector of numbers in the function being built. A comparison gives 1 or 0 in each lane."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    @property
    def precision(self) -> _Precision:
        return _SINGLE if isinstance(self.value.type.element, ir.FloatType) else _DOUBLE

    def like(self, other: Any) -> "Traced":
        """That vector itself, or a number in every lane."""
        if isinstance(other, Traced):
            return other
        return Traced(self.builder, self.value.type([float(other)] * self.value.type.count))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Any:
        return _UFUNCS[ufunc](*map(self.like, inputs))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _select(*map(self.like, args)) if function is np.where else NotImplemented


def spread(builder: ir.IRBuilder, scalar: ir.Value, width: int) -> Traced:
    """A number in each of ``width`` lanes."""
    empty = ir.VectorType(scalar.type, width)(ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return Traced(builder, shuffle(builder, first, [0] * width))


def shuffle(builder: ir.IRBuilder, vector: ir.Value, picks: list[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(picks))(picks))


def _arithmetic(instruction: str) -> Callable[[Traced, Traced], Traced]:
    return lambda a, b: Traced(a.builder, getattr(a.builder, instruction)(a.value, b.value, flags=_FLAGS))


def _comparison(sign: str) -> Callable[[Traced, Traced], Traced]:
    def compare(a: Traced, b: Traced) -> Traced:
        holds = a.builder.fcmp_ordered(sign, a.value, b.value)
        return Traced(a.builder, a.builder.select(holds, a.like(1).value, a.like(0).value))

    return compare


def _select(condition: Traced, yes: Traced, no: Traced) -> Traced:
    holds = condition.builder.fcmp_ordered("!=", condition.value, condition.like(0).value)
    return Traced(yes.builder, yes.builder.select(holds, yes.value, no.value))


def _intrinsic(name: str) -> Callable[..., Traced]:
    def call(*vectors: Traced) -> Traced:
        builder, kind = vectors[0].builder, vectors[0].value.type
        signature = ir.FunctionType(kind, [kind] * len(vectors))
        full_name = f"llvm.{name}.v{kind.count}f{vectors[0].precision.width}"
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return Traced(builder, builder.call(function, [vector.value for vector in vectors]))

    return call


_abs = _intrinsic("fabs")
# a b + c, rounded once where the processor can. A tiny c would be lost beside a product that is rounded.
fused = _intrinsic("fmuladd")


def _on_bits(x: Traced, *steps: tuple[str, int]) -> Any:
    """Apply integer instructions, each with a constant, to the bits of the numbers."""
    integers = ir.VectorType(ir.IntType(x.precision.width), x.value.type.count)
    bits = x.builder.bitcast(x.value, integers)
    for instruction, constant in steps:
        bits = getattr(x.builder, instruction)(bits, integers([constant] * integers.count))
    return Traced(x.builder, x.builder.bitcast(bits, x.value.type))


def _horner(x: Any, coefficients: np.ndarray) -> Any:
    total = float(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + float(coefficient)
    return total


def _polynomial(x: Any, coefficients: np.ndarray) -> Any:
    """It takes the even and the odd powers apart, which halves the chain of dependent steps."""
    return _horner(x * x, coefficients[0::2]) + x * _horner(x * x, coefficients[1::2])


def _economised(series: list[float], domain: tuple[float, float], degree: int, dtype: Any) -> np.ndarray:
    """The polynomial of that degree that is nearest to a long power series all over the domain.

    Its coefficients are rounded to the type from the lowest up, and the higher ones make up for that.
    """
    result = Polynomial(series).convert(domain, Chebyshev).cutdeg(degree).convert(kind=Polynomial).coef
    result = result.astype(float)
    powers = np.vander(np.linspace(*domain, 64), degree + 1, increasing=True)
    for k in range(degree):
        if lost := result[k] - float(dtype(result[k])):
            result[k + 1 :] = result[k + 1 :] + lost * np.linalg.lstsq(powers[:, k + 1 :], powers[:, k])[0]
    return result


@cache
def _coefficients(function: str, precision: _Precision) -> np.ndarray:
    of_exp, of_log, of_log1p = precision.degrees
    if function == "exp":
        series = [1 / math.factorial(k + 1) for k in range(18)]
        return _economised(series, (-0.3466, 0.3466), of_exp, precision.dtype)
    if function == "log":
        return _economised([2 / (2 * k + 1) for k in range(14)], (0, 0.02944), of_log, precision.dtype)
    if function == "log1p":
        return _economised([2 / (2 * k + 1) for k in range(20)], (0, 1 / 9), of_log1p, precision.dtype)

    def tamed(u: np.ndarray) -> np.ndarray:
        x = 4 * (1 + u) / (1 - u)
        return (1 + 2 * x) * special.erfcx(x)

    return Chebyshev.interpolate(tamed, 21).convert(kind=Polynomial).coef


def _exp_parts(x: Any) -> tuple[Any, Any]:
    """Return 2**n and exp(r) - 1, where x = n log 2 + r."""
    precision = x.precision
    rest = np.minimum(np.maximum(x, precision.exponents[0]), precision.exponents[1])
    # Adding this leaves the rounded exponent, with its bias, in the lowest bits.
    rounder = 1.5 * 2.0**precision.digits + precision.exponent_bias
    shifted = rest * (1 / math.log(2)) + rounder
    rest = rest - (shifted - rounder) * math.log(2)
    power, series = (
        _on_bits(shifted, ("shl", precision.digits)),
        _polynomial(rest, _coefficients("exp", precision)),
    )
    if not precision.rest_of_log_2:
        return power, rest * series
    missed = (shifted - rounder) * -precision.rest_of_log_2
    return power, fused(rest, series, missed * rest + missed)


def _exp(x: Any) -> Any:
    power, rest = _exp_parts(x)
    return power * rest + power


def _expm1(x: Any) -> Any:
    power, rest = _exp_parts(x)
    return power * rest + (power - 1)


def _log(x: Any) -> Any:
    """Outside (0, infinity) it is NaN, which makes the solver turn back."""
    precision = x.precision
    bits, digits = precision.bits, precision.digits
    recentre = ("add", bits(1.0) - bits(math.sqrt(0.5)))
    exponent = _on_bits(x, recentre, ("lshr", digits), ("or_", bits(2.0**digits)))
    exponent = exponent - (2.0**digits + precision.exponent_bias)
    mantissa = _on_bits(x, recentre, ("and_", 2**digits - 1), ("add", bits(math.sqrt(0.5))))
    ratio = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(ratio * ratio, _coefficients("log", precision))
    value = exponent * math.log(2) + fused(ratio, series, exponent * precision.rest_of_log_2)
    return np.where(x > 0, np.where(x < np.inf, value, np.nan), np.nan)


def _log1p(x: Any) -> Any:
    """The last factor undoes the rounding of 1 + x."""
    total = 1 + x
    return np.where(total == 1, x, _log(total) * (x / (total - 1)))


def _logaddexp(a: Any, b: Any) -> Any:
    """The log is of a number from 1 to 2, which needs no exponent taken out, nor a check."""
    tail = _exp(-_abs(a - b))
    ratio = tail / (2 + tail)
    return np.maximum(a, b) + ratio * _polynomial(ratio * ratio, _coefficients("log1p", a.precision))


def _erfcx(x: Any) -> Any:
    """For x >= 0. Times 1 + 2x, it is a smooth function of (x - 4) / (x + 4) between -1 and 1."""
    return _polynomial((x - 4) / (x + 4), _coefficients("erfcx", x.precision)) / (1 + 2 * x)


_UFUNCS: dict[Any, Callable[..., Any]] = {
    np.add: _arithmetic("fadd"),
    np.subtract: _arithmetic("fsub"),
    np.multiply: _arithmetic("fmul"),
    np.divide: _arithmetic("fdiv"),
    np.negative: lambda x: Traced(x.builder, x.builder.fneg(x.value)),
    np.less: _comparison("<"),
    np.less_equal: _comparison("<="),
    np.greater: _comparison(">"),
    np.equal: _comparison("=="),
    np.absolute: _abs,
    # Both keep a NaN in their first argument.
    np.maximum: lambda a, b: _select(b > a, b, a),
    np.minimum: lambda a, b: _select(b < a, b, a),
    np.exp: _exp,
    np.expm1: _expm1,
    np.log: _log,
    np.log1p: _log1p,
    np.logaddexp: _logaddexp,
    special.erfcx: _erfcx,
}
