"""The term that tells a gap's two groups apart, and what it adds to the controls and the filter."""

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shapdist.config.gap import GAP, Gap
from shapdist.config.wording import quoted
from shapdist.data.terms.expression import Expression
from shapdist.errors import InputError

if TYPE_CHECKING:
    from shapdist.data.terms.roles import Roles


def _tree_of(term: Expression) -> ast.expr:
    return term.tree or ast.Name(str(term.columns[0]), ast.Load())


def is_among(between: Expression, levels: Sequence[str]) -> Expression:
    """The condition that the term has one of those values."""
    values = ast.List([ast.Constant(level) for level in levels], ast.Load())
    text = f"{between.text} in [{', '.join(levels)}]"
    return Expression(GAP, text, between.columns, ast.Compare(_tree_of(between), [ast.In()], [values]))


def _both(first: Expression, second: Expression) -> Expression:
    tree = ast.BoolOp(ast.And(), [_tree_of(first), _tree_of(second)])
    columns = tuple(dict.fromkeys(first.columns + second.columns))
    return Expression(first.key, f"({first.text}) and {second.text}", columns, tree)


def add_gap(roles: "Roles", gap: Gap) -> None:
    """Filter out all but the gap's ``levels``, and make the groups' term a control of an adjusted gap."""
    between = roles.single[GAP]
    if between.text == roles.single["response"].text:
        raise between.refusal("is the response itself. Name the term that tells the two groups apart.")
    if gap.levels:
        chosen = is_among(between, gap.levels)
        roles.filter = _both(roles.filter, chosen) if roles.filter else chosen
    if gap.kind != "adjusted":
        return
    roles.controls = [control for control in roles.controls if control.text != between.text]
    for term in roles.terms:
        # Such a term would keep its value while a row is predicted as one of the other group.
        if term.text == between.text or (between.tree is None and between.columns[0] in term.columns):
            raise InputError(
                f"{term.key}: {quoted(term.text)} is, or is made from, the groups' term "
                f"{quoted(between.text)}, which an adjusted gap already has in every model. Remove it."
            )
    roles.controls.append(between)
