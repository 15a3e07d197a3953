"""The limits on a factor's levels and on the design's columns."""

from collections.abc import Sequence

from shapdist.config.wording import quoted
from shapdist.data.column import MAX_LEVELS
from shapdist.data.sample import Term
from shapdist.errors import InputError

# A factor of more levels is large. All other columns are narrow.
LARGE_LEVELS = 100
# The most narrow columns, and the most for those times all columns.
MAX_COLUMNS, MAX_NARROW_PRODUCT = 2_000, 50_000_000


def check_levels(key: str, name: str, levels: int) -> None:
    if levels > MAX_LEVELS:
        raise InputError(
            f"{key}: {quoted(name)} has {levels:,} levels, and the limit is {MAX_LEVELS:,}. "
            "Merge rare levels, or band numbers with cut(…)."
        )


def width_of(term: Term) -> int:
    return max(len(term.columns), len(term.values), 1) * max(len(term.levels), 1)


def is_large(term: Term) -> bool:
    """Whether it is a factor, or an interaction of factors, of many levels."""
    return not (term.columns or term.values) and len(term.levels) > LARGE_LEVELS


def check_width(terms: Sequence[Term]) -> None:
    narrow = [term for term in terms if not is_large(term)]
    width, every = (sum(width_of(term) - (not term.columns) for term in each) for each in (narrow, terms))
    limit = min(MAX_COLUMNS, MAX_NARROW_PRODUCT // max(every, 1))
    if width > limit:
        widest = sorted(narrow, key=width_of, reverse=True)[:3]
        of_all = f" where it has {every:,} in all" if limit < MAX_COLUMNS else ""
        raise InputError(
            f"predictors: the design has {width:,} columns or more beside its factors of over {LARGE_LEVELS} "
            f"levels, and the limit is {limit:,}{of_all}. Merge levels, or leave out one of the widest "
            "terms: " + ", ".join(f"{quoted(term.name)} ({width_of(term):,})" for term in widest) + "."
        )
