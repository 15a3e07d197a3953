"""``credibility(x)``: a factor whose levels are shrunk towards 0, as a random intercept's are."""

import ast

from shapdist.data.terms.expression import Expression
from shapdist.data.terms.rows import factor_call

# No linear predictor has effects whose variance lies outside this range.
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-100, 1e100


def variance_of(term: Expression) -> float | None:
    """A credibility term's given variance, or 0 where that is to be estimated. Any other term has None."""
    if (call := factor_call(term, "credibility")) is None:
        return None
    match [*call.args[1:], *(each.value if each.arg == "variance" else None for each in call.keywords)]:
        case []:
            return 0.0
        case [ast.Constant(value=float(variance))] if _LEAST_VARIANCE <= variance <= _MOST_VARIANCE:
            return variance
    raise term.refusal(
        "takes a column and perhaps a variance above 0, as in credibility(x, variance=0.09). Without one, "
        "the variance is estimated."
    )
