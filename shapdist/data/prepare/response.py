"""Checking the response against its family, and coding its classes."""

import numpy as np

from shapdist.config.data_spec import ResponseSpec
from shapdist.config.wording import listed, quoted
from shapdist.data.column import Column, is_whole, number_label, words_first
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError
from shapdist.families.catalog import family_of
from shapdist.families.domains import Response, Violation

MAX_CLASSES = 100


def has_classes(spec: ResponseSpec, column: Column) -> bool:
    """Whether the response is labels, and not amounts, counts or proportions."""
    family = family_of(spec.family)
    if family.has_classes or not family.domain.most_labels or spec.trials:
        return family.has_classes
    if column.is_factor or spec.levels:
        return True
    values = column.values[~column.gaps()] if column.has_gaps else column.values
    return is_whole(values)


def response_of(
    spec: ResponseSpec, term: Expression, rows: Rows, trials: np.ndarray | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The response as float64, and its classes from low to high. With classes, it holds their positions."""
    column = rows.value(term)
    if column.doubt and not spec.levels:
        raise term.refusal(column.doubt)
    are_names = spec.levels or not family_of(spec.family).has_order
    if not are_names and (doubt := column.doubt_as_numbers):
        raise term.refusal(doubt)
    if has_classes(spec, column):
        factor = _classes(spec, term, column.as_factor())
        return factor.values.astype(np.float64), tuple(factor.levels)
    if column.is_factor and column.numbers is None:
        raise term.refusal(
            f"holds labels ({listed(words_first(column.levels), 4)}), and {spec.family} needs numbers "
            "here. If a label means missing, list it under data's na. For labels, use family: binomial, "
            "ordered_logit or multinomial_logit, without trials."
        )
    column = rows.numbers(term, column)
    _check_values(spec, term, rows, column, trials)
    rates = column if trials is None else Column(column.values / trials)
    # Rows that are all followed equally long still differ in their events.
    if rates.bounds[0] == rates.bounds[1] and not family_of(spec.family).has_risk_sets:
        raise _constant(
            term, number_label(rates.bounds[0]) + (" of its trials" if trials is not None else "")
        )
    return column.values, ()


def _constant(term: Expression, value: str) -> InputError:
    return term.refusal(
        f"is {value} in every row, so there is nothing to explain. Check the column and filter."
    )


def _classes(spec: ResponseSpec, term: Expression, factor: Column) -> Column:
    """The factor with its levels in the order of the classes, or a refusal if the family cannot take it."""
    family, labels = family_of(spec.family), factor.levels
    if len(labels) == 1:
        raise _constant(term, quoted(labels[0]))
    if len(labels) > family.domain.most_labels:
        raise term.refusal(
            f"has {len(labels):,} values ({listed(words_first(labels), 6)}), and {spec.family} needs two. "
            "Use family: ordered_logit or multinomial_logit, give trials for counts, or leave a label out "
            "with filter." + (f" It {factor.note}" if factor.note else "")
        )
    if len(labels) > MAX_CLASSES:
        raise term.refusal(
            f"has {len(labels):,} classes, and the limit is {MAX_CLASSES}. Band it with cut(…), "
            "or use a family for numbers."
        )
    if spec.levels:
        order = {level.strip(): position for position, level in enumerate(spec.levels)}
        order = {level.casefold(): position for level, position in order.items()} | order
        places = [order.get(label, order.get(label.casefold(), -1)) for label in labels]
        if unlisted := [label for label, place in zip(labels, places, strict=True) if place < 0]:
            raise InputError(
                f"levels: {quoted(term.text)} also has {listed(unlisted)}. List every label, from low to "
                "high, or leave those rows out with filter."
            )
        if len(set(places)) < len(places):
            raise term.refusal(
                f"has labels that differ only in letter case: {listed(labels)}. Spell them alike."
            )
        return factor.with_levels(np.argsort(places))
    if family.has_thresholds and factor.order_doubt:
        raise term.refusal(f"{factor.order_doubt} Or list {listed(labels)} from low to high under levels.")
    if not family.has_thresholds or factor.ordered:
        return factor
    if factor.numbers is None or np.isnan(factor.numbers).any():
        raise term.refusal(
            f"has labels with no order: {listed(words_first(labels))}. List them from low to high under "
            "levels, and any that means missing under data's na."
        )
    return factor.with_levels(np.argsort(factor.numbers))


def _check_values(
    spec: ResponseSpec, term: Expression, rows: Rows, column: Column, trials: np.ndarray | None
) -> None:
    """Refuse numbers that the family cannot take."""
    family = family_of(spec.family)

    def refusal(wrong: Violation) -> InputError:
        return InputError(
            f"family: {family.name} needs {wrong.need}, but {quoted(term.text)} is {wrong.found} "
            f"{rows.where(wrong.rows)}. {wrong.fix}"
        )

    if column.has_gaps:
        fix = "Empty those cells, or convert the column to numbers."
        raise refusal(Violation("numbers", "text", column.gaps(), fix))
    response = Response(column.values, *column.bounds, trials, quoted(spec.trials or ""), spec.power)
    if wrong := next(family.violations(response), None):
        raise refusal(wrong)
    if reason := family.unsuited(response):
        raise term.refusal(reason)
    if family.takes_trials and trials is None and not spec.has_weights:
        rows.warnings.append(
            f"{quoted(term.text)} holds proportions, and each row counts as one trial. "
            "If they are out of different totals, give those as weights."
        )
