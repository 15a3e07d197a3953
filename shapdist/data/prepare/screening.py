"""Columns that cannot serve as predictors: left out of the default ones, and refused where they are named."""

import ast
import re

import numpy as np

from shapdist.config.wording import counted, quoted
from shapdist.data.column import Column, is_whole, levels_seen
from shapdist.data.prepare.missing import SIZES
from shapdist.data.terms.evaluate import WHOLE_FACTORS, function_of
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.roles import Roles, columns_of
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError

# What pandas, R's readr and Spark call a first column that had no header.
_UNNAMED = re.compile(r"Unnamed: \d+(_level_\d+)?(\.\d+)?|\.\.\.\d+|_c0|level_0|__index_level_\d+__")
# Names that programs give to a row counter. Real columns have them too.
_COUNTER = re.compile(
    r"X(\.?\d)?|V1|v1|VAR1|(?i:column1|index|idx?|obs|_n_?|n[or°]\.?|#|row[ ._]?(names?|id|nr|number|num)?)"
)


def identifies_rows(column: Column) -> bool:
    """Whether a factor has nearly a level a row, or over 100 whole numbers are all different."""
    values = column.values
    if column.is_factor:
        if len(column.levels) < 10:
            return False
        filled = len(values) - (np.count_nonzero(column.gaps()) if column.has_gaps else 0)
        nearly_all = max(10, 0.9 * filled)
        return (
            len(column.levels) >= nearly_all and levels_seen(values, len(column.levels)).sum() >= nearly_all
        )
    if column.kind == "date" or len(values) <= 100 or column.bounds[1] - column.bounds[0] < len(values) - 1:
        return False
    if column.has_gaps:
        values = values[~column.gaps()]
    if len(values) <= 100 or not is_whole(values[:100]) or not is_whole(values):
        return False
    exact = values if column.exact is None or column.has_gaps else column.exact
    return all(len(np.unique(part)) == len(part) for part in (exact[:10_000], exact))


def _counts_rows(name: str, column: Column) -> bool:
    """Whether the column is a saved index. In a short table only its name tells it from a real column."""
    is_unnamed = _UNNAMED.fullmatch(name)
    if column.kind != "number" or not (is_unnamed or _COUNTER.fullmatch(name)):
        return False
    if column.has_gaps or not is_whole(column.values):
        return False
    if is_unnamed:
        return True
    values = column.values[:10_000]
    is_shuffled_count = column.bounds[0] in (0, 1) and np.ptp(values) == len(values) - 1
    return len(np.unique(values)) == len(values) and bool(is_shuffled_count or (np.diff(values) > 0).all())


def reason_to_leave_out(name: str, column: Column) -> str | None:
    """Why the column is no default predictor, as a clause for a message; or None."""
    if column.has_gaps and column.gaps().all():
        return "it is empty"
    if not column.doubt and identifies_rows(column):
        return "it looks like an identifier, with a value of its own in nearly every row"
    return "it looks like a row counter" if _counts_rows(name, column) else None


def _needs_numbers(term: Expression) -> bool:
    """Whether the term computes with its columns or compares their sizes. With clip, the range is meant."""
    return term.tree is not None and any(
        isinstance(node, ast.BinOp | ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        or (isinstance(node, ast.Call) and function_of(node) not in ("C", "clip", *WHOLE_FACTORS))
        for node in ast.walk(term.tree)
    )


def _prune_default_predictors(roles: Roles, rows: Rows, once_each: np.ndarray | None) -> None:
    """Take the columns that cannot be predictors out of ``roles`` and ``rows``."""
    filtered_on = roles.filter.columns if roles.filter else ()
    for name, (term,) in list(roles.predictors.items()):
        column = rows.columns[term.columns[0]]
        wide = column if column.has_gaps and column.gaps().all() else column.take(once_each)
        # The X of a table of X and Y is no row counter.
        if reason := reason_to_leave_out(name if len(roles.predictors) > 1 else "", wide):
            rows.warnings.append(
                f"{quoted(name)} is not a predictor: {reason}. List predictors to choose them."
            )
        if reason or (term.columns[0] in filtered_on and column.bounds[0] == column.bounds[1]):
            del roles.predictors[name]
    if not roles.predictors:
        raise InputError(" ".join(["predictors: no column is left to be one.", *rows.warnings]))
    rows.columns = {position: rows.columns[position] for position in roles.columns}


def screen(roles: Roles, rows: Rows, once_each: np.ndarray | None) -> None:
    """Refuse doubtful columns, and prune the default predictors.

    ``once_each`` picks one row for each wide row, where stacking has repeated them.
    """
    if roles.is_default:
        _prune_default_predictors(roles, rows, once_each)
    problems = []
    for term in roles.terms + roles.auxiliary:
        column = rows.columns[term.columns[0]]
        if term.tree is None and column.doubt:
            problems.append(f"{term.key}: {quoted(term.text)} {column.doubt}")
        elif term.tree is None and column.note and not column.is_factor:
            problems.append(
                f"{term.key}: {quoted(term.text)} {column.note} To keep its numbers, write it times 1."
            )
        elif term.tree is None and column.kind == "text" and identifies_rows(column.take(once_each)):
            problems.append(
                f"{term.key}: {quoted(term.text)} has {counted(len(column.levels), 'level')}, nearly one a "
                f"row, such as {quoted(column.levels[0])}, and would explain anything. Remove it, correct it "
                "if it should be numbers, or write C(…) to keep it."
            )
    for key in (*SIZES, "offset"):
        if (size := roles.single.get(key)) and size.tree is None:
            column = rows.columns[size.columns[0]]
            if doubt := column.doubt_as_numbers:
                problems.append(f"{key}: {quoted(size.text)} {doubt}")
    for term in (*roles.terms, *roles.single.values()):
        for position in term.columns:
            if (doubt := rows.columns[position].number_doubt) and _needs_numbers(term):
                problems.append(f"{term.key}: {quoted(term.text)} {doubt}")
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    named = [term for key, term in roles.single.items() if key != "id"]
    for position in columns_of([*named, *roles.terms, *roles.auxiliary]):
        column = rows.columns[position]
        if column.note and (column.is_factor or position not in roles.codes):
            rows.warnings.append(f"{quoted(rows.names[position])} {column.note}")
