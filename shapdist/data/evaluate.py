"""The value of a term or a condition in each row."""

import ast
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from shapdist.config.wording import counted, listed, nearest, quoted
from shapdist.data.bases import BASES
from shapdist.data.column import (
    Column,
    code_type,
    date_column,
    date_labels,
    flag_column,
    looked_up,
    number_label,
    row_number,
)
from shapdist.data.expression import Expression
from shapdist.data.table import tidy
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

Value = Column | float | str | list


@dataclass
class Rows:
    """The columns in use, by their position in the table, in the rows that are left.

    ``position`` is each row's place in the table; None while all are there.
    """

    names: Sequence[str]
    columns: dict[int, Column]
    position: np.ndarray | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        return len(next(iter(self.columns.values())).values)

    def keep(self, is_kept: np.ndarray) -> None:
        """Leave out the other rows, one column at a time, so that the data are never held twice."""
        for index, column in self.columns.items():
            self.columns[index] = column.take(is_kept)
        self.position = np.flatnonzero(is_kept) if self.position is None else self.position[is_kept]

    def where(self, is_meant: np.ndarray) -> str:
        """How many rows these are, and the first of them."""
        first, count = row_number(int(is_meant.argmax()), self.position), np.count_nonzero(is_meant)
        return f"in {first}" if count == 1 else f"in {counted(count)}, from {first}"

    def gaps(self, expression: Expression) -> np.ndarray | None:
        """The rows in which a column of the expression is missing, if there are any."""
        masks = [self.columns[index].gaps() for index in expression.columns if self.columns[index].has_gaps]
        return reduce(np.logical_or, masks) if masks else None

    def value(self, expression: Expression) -> Column:
        """One column, with a gap wherever one of its own columns has one."""
        found = self.values(expression)
        if len(found) > 1:
            raise expression.refusal("gives several columns, where one is needed.")
        return found[0]

    def values(self, expression: Expression) -> list[Column]:
        """A factor, or one or more columns of numbers that are finite but for their gaps."""
        tree = expression.tree
        if tree is None:
            return [self._finite(expression, self.columns[expression.columns[0]], None)]
        gaps = self.gaps(expression)
        if not (isinstance(tree, ast.Call) and _name_of(tree) in BASES and tree.args):
            return [self._finite(expression, self.evaluated(expression, tree), gaps)]
        x = self.numbers(expression, self._finite(expression, self.evaluated(expression, tree.args[0]), gaps))
        known = x.values if gaps is None else x.values[~gaps]
        if not len(known) or known.min() == known.max():
            return [x]
        try:
            evaluator = _Evaluator(self)
            arguments = [evaluator.value(node) for node in tree.args[1:]]
            basis = evaluator.called(BASES[_name_of(tree)], [known, *arguments], tree)
        except InputError as error:
            raise expression.refusal(str(error)) from None
        for index, values in enumerate(basis if gaps is not None else ()):
            basis[index] = np.full(len(x.values), np.nan)
            basis[index][~np.asarray(gaps)] = values
        return [Column(values) for values in basis]

    def evaluated(self, expression: Expression, tree: ast.expr) -> Column:
        try:
            with np.errstate(all="ignore"):
                value = _Evaluator(self).value(tree)
        except InputError as error:
            raise expression.refusal(str(error)) from None
        if not isinstance(value, Column):
            raise expression.refusal("gives no value for each row. Start it from a column.")
        return value

    def numbers(self, expression: Expression, column: Column) -> Column:
        try:
            return as_numbers(column)
        except InputError as error:
            raise expression.refusal(str(error)) from None

    def _finite(self, expression: Expression, column: Column, gaps: np.ndarray | None) -> Column:
        if gaps is not None:
            column = column.blanked(gaps)
        if column.is_factor:
            is_sound = expression.tree is None or not column.has_gaps
        else:
            is_sound = -np.inf < column.bounds[0] <= column.bounds[1] < np.inf
        if is_sound:
            return column
        is_bad = np.isinf(column.values)
        if expression.tree is not None:
            is_bad |= column.gaps() if gaps is None else column.gaps() & ~gaps
        if not is_bad.any():
            return column
        if expression.tree is None:
            raise expression.refusal(f"is infinite {self.where(is_bad)}. Correct it, or empty the cell.")
        raise expression.refusal(
            f"is not finite {self.where(is_bad)}. Change the term (log1p takes 0, and clip sets bounds), "
            "or leave those rows out with filter."
        )


def as_numbers(column: Column) -> Column:
    """Numbers as they are, and a factor as the numbers that its levels stand for."""
    if not column.is_factor:
        return column
    if column.numbers is None:
        raise InputError(column.doubt or f"needs numbers, but has text: {listed(column.levels, 4)}.")
    return Column(looked_up(column.values, column.numbers, np.nan))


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


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "id", "")


def _day(text: str) -> float:
    try:
        return float(date_column(np.array([text], "datetime64[us]")).values[0])
    except ValueError:
        raise InputError(f'needs a date such as "2024-12-31", not {quoted(text)}.') from None


class _Evaluator:
    """Walks a checked tree. Its errors are the rest of a sentence that begins with the term."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Constant(value=int(number) | float(number)):
                return float(number)
            case ast.Name():
                return self.rows.columns[int(node.id)]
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
            case ast.Call() if _name_of(node) in _MATH and len(node.args) == 1 and not node.keywords:
                return _computed(_MATH[_name_of(node)], self.value(node.args[0]))
            case ast.Call() if _name_of(node) in _OTHERS:
                return self.called(_OTHERS[_name_of(node)], [self.value(item) for item in node.args], node)
            case ast.Call() if _name_of(node) in _MATH:
                raise InputError(f"must give {_name_of(node)} one value.")
        raise InputError(
            "uses a spline or poly inside something else. It must be the whole term, as bs(x, df=5)."
        )

    def called(self, function: Callable, arguments: list[Any], node: ast.Call) -> Any:
        keywords = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        signature = inspect.signature(function)
        try:
            signature.bind(*arguments, **keywords)
        except TypeError:
            raise InputError(f"does not fit {_name_of(node)}({', '.join(signature.parameters)}).") from None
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
        if not column.is_factor or not all(isinstance(item, str) for item in items):
            values = _operand(column)
            return flag_column(np.isin(values, [_literal(column, item) for item in items])).blanked(
                np.isnan(values)
            )
        words = {tidy(item).title() if column.kind == "flag" else tidy(item) for item in items}
        for word in sorted(words.difference(column.levels)):
            match = nearest(word, column.levels[:1000])
            hint = f" Did you mean {quoted(match)}?" if match else ""
            self.rows.warnings.append(f"A condition names {quoted(word)}, which no row has.{hint}")
        return _by_level(column, [level in words for level in column.levels])


def _by_level(factor: Column, holds: Sequence[bool]) -> Column:
    return flag_column(looked_up(factor.values, np.array(holds, np.int8), -1))


def _ranked(factor: Column, word: str, compare: Callable) -> list[bool]:
    """How each level compares with a word: by the factor's own order if it has one, else as text."""
    if factor.doubt:
        raise InputError(f"uses a column that {factor.doubt}")
    if not factor.ordered:
        return [compare(level, word) for level in factor.levels]
    if word not in factor.levels:
        raise InputError(f"compares with {quoted(word)}, which is not among {listed(factor.levels)}.")
    return [compare(code, factor.levels.index(word)) for code in range(len(factor.levels))]


def _literal(column: Column, value: Value) -> np.ndarray | float:
    """What a column of numbers or dates is compared with."""
    if column.kind == "date" and isinstance(value, float):
        raise InputError(f'compares a date with {number_label(value)}. Write a date, such as "2024-12-31".')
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
    return as_numbers(value).values


def _computed(function: Callable, *values: Value) -> Value:
    found = function(*map(_operand, values))
    return Column(found) if isinstance(found, np.ndarray) else float(found)


def _arithmetic(op: ast.operator, left: Value, right: Value) -> Value:
    """A date less a date is a number of days, and a date plus or less a number is a date."""
    is_date = [isinstance(side, str) or getattr(side, "kind", "") == "date" for side in (left, right)]
    if not any(is_date) or not isinstance(op, ast.Add | ast.Sub):
        return _computed(_OPERATORS[type(op)], left, right)
    found = _computed(_OPERATORS[type(op)], *(_day(s) if isinstance(s, str) else s for s in (left, right)))
    if all(is_date):
        return found
    if isinstance(found, Column):
        return replace(found, kind="date")
    if not abs(_operand(found)) < 1e6:
        raise InputError("gives a date that no calendar has.")
    return date_labels(np.array([found]))[0]


def _negated(value: Value) -> Column:
    flags = as_flags(value)
    return flag_column(np.where(flags < 0, flags, 1 - flags))


def _joined(parts: Sequence[Value], needs_all: bool) -> Column:
    """`and` or `or`, where one false or one true part settles a row whose other parts are unknown."""
    settling = 0 if needs_all else 1
    flags = as_flags(parts[0])
    for other in map(as_flags, parts[1:]):
        flags = np.where((flags == settling) | (other == settling), settling, np.minimum(flags, other))
    return flag_column(flags)


def _factor(x: Value) -> Column:
    if not isinstance(x, Column):
        raise InputError("must give C a column, in backticks if its name has spaces or signs.")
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
    names = date_labels(bounds) if x.kind == "date" else [number_label(edge) for edge in bounds.tolist()]
    levels = [f"<= {names[0]}", *(f"({low}, {high}]" for low, high in pairwise(names)), f"> {names[-1]}"]
    codes = np.searchsorted(bounds, values).astype(code_type(len(levels)))
    return Column(codes, "category", levels, ordered=True).blanked(~np.isfinite(values))


_OTHERS: Mapping[str, Callable] = {"C": _factor, "clip": _clip, "cut": _cut}
