"""The value of a term or a condition in each row."""

import ast
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from shapdist.config.wording import listed, nearest, quoted
from shapdist.data.column import (
    Column,
    code_type,
    date_column,
    date_labels,
    flag_column,
    looked_up,
    number_label,
    was_single,
)
from shapdist.data.read.reader import tidy
from shapdist.data.terms.months import is_month, months_of, sortable
from shapdist.errors import InputError

_OPERATORS: dict[type, Callable] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.FloorDiv: np.floor_divide,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_MATH = {"log": np.log, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
# The functions that make a factor which only a model can use, each with an example.
WHOLE_FACTORS = {"lump": "lump(x, least=50)", "credibility": "credibility(x)"}

Value = Column | float | str | list


def as_flags(value: Value) -> np.ndarray:
    """1 for true, 0 for false and -1 where that is unknown."""
    if isinstance(value, Column) and value.kind == "flag":
        return value.values
    if isinstance(value, Column):
        factor = value.as_factor()
        truths = {"0": 0, "false": 0, "no": 0, "1": 1, "true": 1, "yes": 1}
        found = [truths.get(level.lower(), -1) for level in factor.levels[:100]]
        if -1 not in found:
            return looked_up(factor.values, np.array(found, np.int8), -1)
    raise InputError('must be true or false in each row, as x > 0 or set == "test" is.')


def function_of(call: ast.Call) -> str:
    return getattr(call.func, "id", "")


def _day(text: str) -> float:
    try:
        return float(date_column(np.array([text], "datetime64[us]")).values[0])
    except ValueError:
        raise InputError(f'needs a date such as "2024-12-31", not {quoted(text)}.') from None


class Evaluator:
    """Computes a parsed expression from columns. An error is the rest of a sentence that names the term."""

    def __init__(self, columns: Mapping[int, Column], warnings: list[str]) -> None:
        self.columns, self.warnings = columns, warnings

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Constant(value=int(number) | float(number)):
                return float(number)
            case ast.Name():
                return self.columns[int(node.id)]
            case ast.List() | ast.Tuple():
                return [self.value(item) for item in node.elts]
            case ast.UnaryOp(op=ast.Not()):
                return _negated(self.value(node.operand))
            case ast.UnaryOp():
                return _computed(_OPERATORS[type(node.op)], self.value(node.operand))
            case ast.BinOp():
                return _arithmetic(node.op, self.value(node.left), self.value(node.right))
            case ast.BoolOp():
                return _joined([self.value(part) for part in node.values], isinstance(node.op, ast.And))
            case ast.Compare():
                sides = pairwise(map(self.value, [node.left, *node.comparators]))
                return _joined(
                    [self._compared(op, *pair) for op, pair in zip(node.ops, sides, strict=True)], True
                )
            case ast.Call() if function_of(node) in _MATH and len(node.args) == 1 and not node.keywords:
                return _computed(_MATH[function_of(node)], self.value(node.args[0]))
            case ast.Call() if function_of(node) in _OTHERS:
                return self.called(_OTHERS[function_of(node)], [self.value(item) for item in node.args], node)
            case ast.Call() if (name := function_of(node)) in WHOLE_FACTORS:
                raise InputError(
                    f"uses {name}, which must be a whole predictor or control, as {WHOLE_FACTORS[name]}."
                )
            case ast.Call() if function_of(node) in _MATH:
                raise InputError(f"must give {function_of(node)} one value.")
        raise InputError(
            "uses a spline or poly inside something else. It must be the whole term, as bs(x, df=5)."
        )

    def called(self, function: Callable, arguments: list[Any], node: ast.Call) -> Any:
        """Call the function with these arguments and the node's keywords. Refuse any that do not fit."""
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        signature = inspect.signature(function)
        try:
            signature.bind(*arguments, **keywords)
        except TypeError:
            raise InputError(
                f"does not fit {function_of(node)}({', '.join(signature.parameters)})."
            ) from None
        return function(*arguments, **keywords)

    def _compared(self, op: ast.cmpop, left: Value, right: Value) -> Column:
        if isinstance(op, ast.In | ast.NotIn):
            found = self._among(left, right if isinstance(right, list) else [right])
            return found if isinstance(op, ast.In) else _negated(found)
        compare = _OPERATORS[type(op)]
        if not isinstance(left, Column):
            left, right, compare = right, left, lambda a, b: _OPERATORS[type(op)](b, a)
        if not isinstance(left, Column) or isinstance(right, list):
            raise InputError("must compare a column with a value or another column, or use in with a list.")
        if (months := months_of(left, [right])) is not None:
            return flag_column(compare(months, np.datetime64(str(right)))).blanked(left.gaps())
        is_equality = isinstance(op, ast.Eq | ast.NotEq)
        if isinstance(right, str) and left.is_factor:
            if is_equality:
                found = self._among(left, [right])
                return found if isinstance(op, ast.Eq) else _negated(found)
            return _by_level(left, _ranked(left, right, compare))
        if isinstance(right, Column) and left.is_factor and right.is_factor and is_equality:
            code_of = {level: code for code, level in enumerate(left.levels)}
            codes = looked_up(
                right.values, np.array([code_of.get(level, -2) for level in right.levels], int), -1
            )
            return flag_column(compare(left.values, codes)).blanked(left.gaps() | right.gaps())
        a, b = _operand(left), _literal(left, right)
        return flag_column(compare(a, b)).blanked(np.isnan(a) | np.isnan(b))

    def _among(self, column: Value, items: list[Value]) -> Column:
        if not isinstance(column, Column) or not all(isinstance(item, str | float) for item in items):
            raise InputError('needs a column before in, and a list of values after it, as in ["a", "b"].')
        if (months := months_of(column, items)) is not None:
            return flag_column(np.isin(months, np.array(items, months.dtype))).blanked(column.gaps())
        if not column.is_factor or not all(isinstance(item, str) for item in items):
            values = _operand(column)
            return flag_column(np.isin(values, np.array([_literal(column, item) for item in items]))).blanked(
                np.isnan(values)
            )
        words = {tidy(item).title() if column.kind == "flag" else tidy(item) for item in items}
        for word in sorted(words.difference(column.levels)):
            match = nearest(word, column.levels[:1000])
            hint = f" Did you mean {quoted(match)}?" if match else ""
            self.warnings.append(f"A condition names {quoted(word)}, which no row has.{hint}")
        return _by_level(column, [level in words for level in column.levels])


def _by_level(factor: Column, holds: Sequence[bool]) -> Column:
    return flag_column(looked_up(factor.values, np.array(holds, np.int8), -1))


def _ranked(factor: Column, word: str, compare: Callable) -> list[bool]:
    """How each level compares with a word: by the factor's own order if it has one, else as text."""
    if doubt := factor.doubt or factor.order_doubt:
        raise InputError(f"uses a column that {doubt}")
    if not factor.ordered:
        return [compare(level, word) for level in sortable(factor.levels, word)]
    if word not in factor.levels:
        raise InputError(f"compares with {quoted(word)}, which is not among {listed(factor.levels)}.")
    return [compare(code, factor.levels.index(word)) for code in range(len(factor.levels))]


def _literal(column: Column, value: Value) -> np.ndarray | float:
    """The value as a number that the column can be compared with: a date in days, a float32 rounded."""
    if column.kind == "date" and isinstance(value, float):
        raise InputError(f'compares a date with {number_label(value)}. Write a date, such as "2024-12-31".')
    if isinstance(value, float) and column.kind == "number" and was_single(column.values):
        return float(np.float32(value)) if value % 1 else value
    if not isinstance(value, str):
        return _operand(value)
    try:
        return _day(value) if column.kind == "date" else float(value)
    except ValueError as error:
        raise (
            error if column.kind == "date" else InputError(f"compares numbers with {quoted(value)}.")
        ) from None


def _operand(value: Value) -> np.ndarray | float:
    if isinstance(value, float):
        return value
    if not isinstance(value, Column):
        raise InputError("computes with text or a list. A column's name goes in backticks, not in quotes.")
    if value.doubt:
        raise InputError(f"uses a column that {value.doubt}")
    return value.as_numbers().values


def _computed(function: Callable, *values: Value) -> Value:
    found = function(*map(_operand, values))
    return Column(found) if isinstance(found, np.ndarray) else float(found)


def _arithmetic(op: ast.operator, left: Value, right: Value) -> Value:
    """A date less a date is a number of days, and a date plus or less a number is a date."""
    is_date = [isinstance(side, str) or getattr(side, "kind", "") == "date" for side in (left, right)]
    if not any(is_date) or not isinstance(op, ast.Add | ast.Sub):
        return _computed(_OPERATORS[type(op)], left, right)
    if not all(is_date) and (is_month(left) or is_month(right)):
        raise InputError(
            "moves a month by a number, which would count days. Write the month that is meant, as in "
            "{date - 12 months:%Y-%m}."
        )
    found = _computed(_OPERATORS[type(op)], *(_day(s) if isinstance(s, str) else s for s in (left, right)))
    if all(is_date):
        return found
    if isinstance(found, Column):
        return replace(found, kind="date")
    if not isinstance(found, float) or not abs(found) < 1e6:
        raise InputError("gives a date that no calendar has.")
    return date_labels(np.array([found]))[0]


def _negated(value: Value) -> Column:
    flags = as_flags(value)
    return flag_column(np.where(flags < 0, flags, 1 - flags))


def _joined(parts: Sequence[Value], needs_all: bool) -> Column:
    """`and` if ``needs_all``, else `or`. One false or true part decides a row whose others are unknown."""
    decisive = 0 if needs_all else 1
    flags = as_flags(parts[0])
    for other in map(as_flags, parts[1:]):
        flags = np.where((flags == decisive) | (other == decisive), decisive, np.minimum(flags, other))
    return flag_column(flags)


def factor_of(x: Value) -> Column:
    if not isinstance(x, Column):
        raise InputError("needs a column, in backticks if its name has spaces or punctuation.")
    if np.isinf(x.values).any():
        x = x.blanked(np.isinf(x.values))
    return replace(x.as_factor(), kind="category", doubt="")


def _clip(x: Value, lower: Value = -np.inf, upper: Value = np.inf) -> Value:
    if isinstance(lower, float) and isinstance(upper, float) and lower > upper:
        raise InputError("has a lower bound above its upper bound.")
    return _computed(np.clip, x, lower, upper)


def _cut(x: Value, edges: Value) -> Column:
    """Bands that are closed on the right, as in R and pandas, and an open band beyond each outer edge."""
    if not isinstance(x, Column) or not isinstance(edges, list) or not edges:
        raise InputError("needs a column and a list of edges, as in cut(age, [25, 40, 65]).")
    if any(isinstance(edge, Column) for edge in edges):
        raise InputError("needs numbers as its edges.")
    bounds, values = np.array([_literal(x, edge) for edge in edges]), np.asarray(_operand(x))
    if not (np.diff(bounds) > 0).all() or np.isnan(bounds).any():
        raise InputError("needs its edges in rising order.")
    names = date_labels(bounds) if x.kind == "date" else [str(edge).removesuffix(".0") for edge in edges]
    levels = [f"<= {names[0]}", *(f"({low}, {high}]" for low, high in pairwise(names)), f"> {names[-1]}"]
    codes = np.searchsorted(bounds, values).astype(code_type(len(levels)))
    return Column(codes, "category", levels, ordered=True).blanked(~np.isfinite(values))


_OTHERS: Mapping[str, Callable] = {"C": factor_of, "clip": _clip, "cut": _cut}
