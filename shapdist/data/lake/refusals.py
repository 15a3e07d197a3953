"""What cannot be prepared a partition at a time, in bounded memory."""

import pandas as pd

from shapdist.config.data_spec import DataSpec
from shapdist.config.wording import quoted
from shapdist.data.column import MAX_LEVELS
from shapdist.data.lake import catalogue
from shapdist.data.lake.reading import Types
from shapdist.data.lake.witnesses import cell_keys, crossings, value_of
from shapdist.data.prepare.missing import SIZES
from shapdist.data.prepare.response import has_classes
from shapdist.data.terms.roles import Roles
from shapdist.data.terms.rows import Rows, basis_call
from shapdist.errors import InputError, NeedsAllRows

_KEYS = ("response", *SIZES, "offset", "cluster", "id", "by", "holdout", "gap")
# These only tell rows apart, and so may have any number of values.
_NAMING = ("cluster", "id")
_CAUSE = "needs all rows in memory at once, and these are read in partitions."


def refuse_unbounded(spec: DataSpec) -> None:
    """Raise `NeedsAllRows` if the config alone shows that the rows cannot be prepared in partitions."""
    if spec.stack:
        raise NeedsAllRows(f"stack: {_CAUSE} Save the data in the long form.")
    if spec.missing.method in ("impute", "multiple_imputation"):
        raise NeedsAllRows(f"missing: {spec.missing.method} {_CAUSE} Use missing: category or drop.")
    for key in spec.terms.single:
        if key not in _KEYS:
            raise NeedsAllRows(f"{key}: {_CAUSE} Analyse fewer rows.")


def refuse_bases_of_single_terms(roles: Roles) -> None:
    for term in roles.single.values():
        if basis_call(term):
            raise NeedsAllRows(f"{term.key}: {quoted(term.text)} {_CAUSE} Save it as a column of the data.")


def refuse_countless(spec: DataSpec, roles: Roles, types: Types, excerpt: Rows) -> None:
    """Refuse a term with more levels than the excerpt has room for, whose number it could not give."""
    many = f"over {catalogue.MOST_VALUES:,} different values"
    too_many = f"has {many}, too many for a factor. Leave it out, merge its levels, or band it with cut(…)."
    factors = {}
    for term in (*roles.terms, *roles.single.values()):
        if term.key in _NAMING and term.tree is None:
            continue
        if any(types.get(position, True) is None for position in term.columns):
            if term.tree is None:
                raise term.refusal(too_many)
            raise NeedsAllRows(
                f"{term.key}: {quoted(term.text)} uses a column of names with {many}. In partitions, such a "
                "column can be the cluster or the id, or be in the filter. Save the term as a column of the "
                "data."
            )
        if term.key in _NAMING or (column := value_of(excerpt, term)) is None:
            continue
        is_named = term.key == "by" or (term.key == "response" and has_classes(spec.response, column))
        if column.is_factor or is_named:
            factors[term] = column
            if len(pd.unique(column.values)) > catalogue.MOST_VALUES:
                raise term.refusal(too_many)
    for terms in crossings(roles):
        crossed = [factors[term] for term in terms if term in factors]
        if crossed and len(pd.unique(cell_keys(crossed))) > catalogue.MOST_VALUES:
            name = quoted(":".join(term.text for term in terms))
            raise InputError(
                f"interactions: {name} has {many}, and the limit is {MAX_LEVELS:,}. Merge levels."
            )
