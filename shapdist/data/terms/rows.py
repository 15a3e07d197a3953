"""A batch of rows as typed columns, and the values of expressions in them."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from shapdist.config.wording import counted
from shapdist.data.column import Column, row_number
from shapdist.data.terms.bases import BASES, Basis, Numbers
from shapdist.data.terms.evaluate import WHOLE_FACTORS, Evaluator, as_flags, factor_of, function_of
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.tensors import margins_of
from shapdist.errors import InputError


@dataclass(frozen=True)
class RowSum:
    """A sum over rows, and the place in the data of the first row that adds to it."""

    total: float
    first: int

    def __add__(self, later: "RowSum") -> "RowSum":
        return RowSum(self.total + later.total, self.first if self.total else later.first)


@dataclass
class Rows:
    """The columns in use, by their position in the header, in the rows that are left.

    ``position`` is each row's place in the data; None while all are there. ``filtered`` counts the rows
    that the filter left out.
    """

    names: Sequence[str]
    columns: dict[int, Column]
    position: np.ndarray | None = None
    warnings: list[str] = field(default_factory=list)
    filtered: int = 0

    @property
    def count(self) -> int:
        return len(next(iter(self.columns.values())).values)

    def keep(self, is_kept: np.ndarray) -> None:
        """Leave out the other rows, one column at a time, so that the data are never held twice."""
        for index, column in self.columns.items():
            self.columns[index] = column.take(is_kept)
        self.position = np.flatnonzero(is_kept) if self.position is None else self.position[is_kept]

    def tally(self, values: np.ndarray) -> RowSum:
        """The values' sum and the first row that has one, for a message. These rows may stand for more."""
        first = int(values.argmax() if values.dtype == bool else (values != 0).argmax())
        total = np.count_nonzero(values) if values.dtype == bool else values.sum()
        return RowSum(float(total), first if self.position is None else int(self.position[first]))

    def how_many(self, is_meant: np.ndarray | None = None) -> int:
        """For a message, the number of these rows, or of all."""
        return int(self.tally(np.ones(self.count, bool) if is_meant is None else is_meant).total)

    def where(self, is_meant: np.ndarray) -> str:
        """The phrase for a message that counts these rows and names the first, as in "in data row 7"."""
        tally = self.tally(is_meant)
        first, count = row_number(tally.first, None), int(tally.total)
        return f"in {first}" if count == 1 else f"in {counted(count)}, from {first}"

    def gaps(self, expression: Expression) -> np.ndarray | None:
        """The rows in which a column of the expression is missing, if there are any."""
        masks = [self.columns[index].gaps() for index in expression.columns if self.columns[index].has_gaps]
        return reduce(np.logical_or, masks) if masks else None

    def value(self, expression: Expression) -> Column:
        """The value of a term that must give one column, such as the response or an offset."""
        if margins_of(expression):
            raise expression.refusal("gives several columns, where one is needed.")
        variable = self.variable(expression)
        if (basis := self.basis(expression, variable)) is None:
            return variable
        if basis.width > 1:
            raise expression.refusal("gives several columns, where one is needed.")
        return Column(basis.evaluate(variable.values)[0])

    def variable(self, expression: Expression) -> Column:
        """The term's value in each row; for a spline or a polynomial, the numbers that it is built on.

        It has a gap wherever one of the term's columns has one, and is finite elsewhere.
        """
        return self._finite(expression, self.unchecked(expression))

    def unchecked(self, expression: Expression) -> Column:
        """As `variable`, but it may be infinite, or have gaps of its own."""
        if expression.tree is None:
            return self.columns[expression.columns[0]]
        if margins := margins_of(expression):
            # One column stands for them all in the checks: it is finite where they all are.
            first, *others = (self.unchecked(margin).values for margin in margins)
            column = Column(np.where(np.isfinite(others).all(axis=0), first, np.nan))
        elif call := factor_call(expression, *WHOLE_FACTORS):
            column = factor_of(self._evaluated(expression, call.args[0]))
        elif call := basis_call(expression):
            column = self.numbers(expression, self._evaluated(expression, call.args[0]))
        else:
            column = self._evaluated(expression, expression.tree)
        return column if (gaps := self.gaps(expression)) is None else column.blanked(gaps)

    def basis(
        self, expression: Expression, variable: Column, numbers: Callable[[np.ndarray], Numbers] = Numbers
    ) -> Basis | None:
        """Learn the term's basis from its variable. None if it has no basis, or the variable is constant."""
        if (call := basis_call(expression)) is None:
            return None
        known = variable.known()
        if known.bounds[0] == known.bounds[1]:
            return None
        try:
            evaluator = Evaluator(self.columns, self.warnings)
            arguments = [evaluator.value(node) for node in call.args[1:]]
            return evaluator.called(BASES[function_of(call)], [numbers(known.values), *arguments], call)
        except InputError as error:
            raise type(error)(*expression.refusal(str(error)).args) from None

    def _evaluated(self, expression: Expression, tree: ast.expr) -> Column:
        try:
            with np.errstate(all="ignore"):
                value = Evaluator(self.columns, self.warnings).value(tree)
        except InputError as error:
            raise expression.refusal(str(error)) from None
        if not isinstance(value, Column):
            raise expression.refusal("gives no value for each row. Start it from a column.")
        return value

    def numbers(self, expression: Expression, column: Column) -> Column:
        """The expression's column as numbers, or a refusal that names the expression."""
        try:
            return column.as_numbers()
        except InputError as error:
            raise expression.refusal(str(error)) from None

    def flags(self, expression: Expression) -> np.ndarray:
        """1 where a condition is true, 0 where it is false, and -1 where gaps leave that open."""
        tree = expression.tree
        column = self.columns[expression.columns[0]] if tree is None else self._evaluated(expression, tree)
        try:
            return as_flags(column)
        except InputError as error:
            raise expression.refusal(str(error)) from None

    def _finite(self, expression: Expression, column: Column) -> Column:
        """The column, or a refusal if it is not finite in a row that has all of the expression's columns."""
        if column.is_factor:
            is_sound = expression.tree is None or not column.has_gaps
        else:
            is_sound = -np.inf < column.bounds[0] <= column.bounds[1] < np.inf
        if is_sound:
            return column
        is_bad = np.isinf(column.values)
        if expression.tree is not None:
            gaps = self.gaps(expression)
            is_bad |= column.gaps() if gaps is None else column.gaps() & ~gaps
        if not is_bad.any():
            return column
        if expression.tree is None:
            raise expression.refusal(f"is infinite {self.where(is_bad)}. Correct it, or empty the cell.")
        raise expression.refusal(
            f"is not finite {self.where(is_bad)}. Change the term (log1p takes 0, and clip sets bounds), "
            "or leave those rows out with filter."
        )


def basis_call(expression: Expression) -> ast.Call | None:
    """The call of bs, cr or poly, or of one margin of te, if the whole term is one."""
    tree = None if margins_of(expression) else expression.tree
    return tree if isinstance(tree, ast.Call) and function_of(tree) in BASES and tree.args else None


def factor_call(expression: Expression, *functions: str) -> ast.Call | None:
    """The call of one of those functions, if the whole of a predictor or a control is one."""
    is_term = expression.key in ("predictors", "zero_predictors", "controls", "predict")
    tree = expression.tree if is_term else None
    return tree if isinstance(tree, ast.Call) and function_of(tree) in functions and tree.args else None


def known_sums(basis: Basis | None, x: np.ndarray) -> tuple[np.ndarray, int]:
    """The sum of the numbers, or of each function of their basis, and how many they are."""
    return (basis.evaluate(x) if basis else x[None]).sum(axis=1), len(x)


class ModelFrame:
    """The variables of the terms in one batch of rows, as in R's ``model.frame``.

    Each is computed when it is first asked for, and kept until it is released. So learning an encoder from
    the rows, and then encoding them, evaluates a term once.
    """

    def __init__(self, rows: Rows, known: Mapping[Expression, Column] | None = None) -> None:
        self.rows = rows
        self._variables = dict(known or {})

    def variable(self, expression: Expression) -> Column:
        """As `Rows.variable`, but a factor has only the levels that have rows."""
        if expression not in self._variables:
            column = self.rows.variable(expression)
            self._variables[expression] = column.as_factor() if column.is_factor else column
        return self._variables[expression]

    def basis(self, expression: Expression) -> Basis | None:
        return self.rows.basis(expression, self.variable(expression))

    def means(self, expression: Expression, basis: Basis | None) -> tuple[float, ...]:
        """The mean of each of the term's columns, in the rows where its variable is known."""
        sums, count = known_sums(basis, self.variable(expression).known().values)
        return tuple((sums / count).tolist())

    def level_weights(self, expression: Expression, of_rows: Callable[[Rows], np.ndarray]) -> np.ndarray:
        """A factor's weights by level in all rows, from what gives them in some."""
        return of_rows(self.rows)

    def release(self, expression: Expression) -> None:
        self._variables.pop(expression, None)
