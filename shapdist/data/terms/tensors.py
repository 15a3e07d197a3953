"""``te(x, y)``: a tensor product of natural splines, which is a smooth surface."""

import ast

from shapdist.data.terms.evaluate import function_of
from shapdist.data.terms.expression import Expression

_MOST_MARGINS = 3


def margins_of(term: Expression) -> list[Expression]:
    """For a tensor spline, the spline along each of its numbers. Any other term has none."""
    call = term.tree
    if not isinstance(call, ast.Call) or function_of(call) != "te" or len(call.args) < 2:
        return []
    if len(call.args) > _MOST_MARGINS or not all(map(_columns_in, call.args)):
        raise term.refusal("needs two or three columns of numbers, as in te(x, y, df=4).")

    def own(keyword: ast.keyword, index: int) -> ast.keyword:
        if not isinstance(keyword.value, ast.List):
            return keyword
        if len(keyword.value.elts) != len(call.args):
            raise term.refusal(f"needs one {keyword.arg} for all its numbers, or a list of one for each.")
        return ast.keyword(keyword.arg, keyword.value.elts[index])

    return [
        Expression(
            term.key,
            term.text,
            _columns_in(along),
            ast.Call(call.func, [along], [own(keyword, index) for keyword in call.keywords]),
            margin=index + 1,
        )
        for index, along in enumerate(call.args)
    ]


def _columns_in(tree: ast.expr) -> tuple[int, ...]:
    names = (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    return tuple(dict.fromkeys(int(name) for name in names if name.isdigit()))
