"""Checking the events, entries and strata of a Cox model."""

import ast
from dataclasses import replace

import numpy as np

from shapdist.config.wording import listed, quoted
from shapdist.data.column import code_type, number_label, words_first
from shapdist.data.sample import Sample
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.roles import Roles
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError
from shapdist.families.survival.follow_up import FollowUp
from shapdist.families.survival.hazards import Hazards
from shapdist.families.survival.risk_sets import risk_sets_of

# Times that differ by less than this share of their size differ by rounding, as 0.1 + 0.2 and 0.3 do.
_ROUNDING = 1e-12
# So many strata, of fewer rows than this on average, are matched sets: their rows are not independent.
_MANY_STRATA, _FEW_ROWS = 20, 20
# An event that is empty in more than this share of the rows was left empty where nothing happened.
_MOST_EMPTY = 0.2


def settle_empty_events(roles: Roles, rows: Rows) -> None:
    """Count an empty cause as censoring, and refuse an event that is empty in too many rows to leave out."""
    term = roles.single["event"]
    if (gaps := rows.gaps(term)) is None:
        return
    position, column = term.columns[0], rows.columns[term.columns[0]]
    names_labels = isinstance(term.tree, ast.Compare) and isinstance(term.tree.ops[0], ast.Eq | ast.In)
    if names_labels and len(term.columns) == 1 and column.is_factor and column.numbers is None:
        codes = np.where(gaps, len(column.levels), column.values.astype(code_type(len(column.levels) + 1)))
        rows.columns[position] = replace(column, values=codes, levels=[*column.levels, ""])
        rows.warnings.append(
            f"{quoted(rows.names[position])} is empty {rows.where(gaps)}. Such a row counts as censored."
        )
    elif gaps.mean() > _MOST_EMPTY:
        raise term.refusal(
            f"is empty {rows.where(gaps)}, and to leave out so many would distort the hazards. If an empty "
            "cell means no event, fill it with 0; else leave those rows out with filter."
        )


def _events(term: Expression, rows: Rows) -> np.ndarray:
    """True where the event happened."""
    column = rows.value(term)
    example = f'a condition such as {term.text} == "{words_first(column.levels)[0]}"' if column.levels else ""
    if column.is_factor and (column.numbers is None or np.isnan(column.numbers).any()):
        try:
            values = rows.flags(term)
        except InputError:
            raise term.refusal(
                f"holds labels ({listed(words_first(column.levels), 4)}), and must be 1 or true for an event "
                f"and else 0 or false. Write {example}."
            ) from None
    else:
        values = column.as_numbers().values
    if (is_other := (values != 0) & (values != 1)).any():
        other = number_label(values[is_other.argmax()])
        raise term.refusal(
            f"must be 1 or true for an event and else 0 or false, but is {other} "
            f"{rows.where(values == values[is_other.argmax()])}. Write a condition, such as {term.text} == "
            f"{other}; all other rows then count as censored."
        )
    if not values.any():
        raise term.refusal(
            "is 0 or false in every row, so there is no event to explain. Check the column and filter."
        )
    return values > 0


def _without_rounding(times: np.ndarray) -> np.ndarray:
    """The times, with those that differ only by rounding made equal, so that they count as tied."""
    distinct = np.unique(times)
    is_new = np.append(True, np.diff(distinct) > _ROUNDING * np.abs(distinct[1:]))
    return times if is_new.all() else distinct[is_new][np.searchsorted(distinct[is_new], times, "right") - 1]


def _spells(roles: Roles, rows: Rows, exit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's entry and its exit."""
    term, response = roles.single["entry"], roles.single["response"]
    column = rows.value(term)
    if doubt := column.doubt or column.doubt_as_numbers:
        raise term.refusal(doubt)
    if (column.kind == "date") != (rows.value(response).kind == "date"):
        raise term.refusal(
            f"and the response {quoted(response.text)} must be on one scale, but only one of them is a date. "
            "Give both as dates, or both as times from the same origin."
        )
    column = rows.numbers(term, column)
    if column.has_gaps:
        raise term.refusal(f"is text {rows.where(column.gaps())}. Convert the column to numbers.")
    entry, exit = np.split(_without_rounding(np.concatenate([column.values, exit])), 2)
    if (is_late := entry >= exit).any():
        raise term.refusal(
            f"is not before the response {quoted(response.text)} {rows.where(is_late)}. A row is at risk "
            "after its entry and up to its exit: correct it, or leave those rows out with filter."
        )
    return entry, exit


def outcome_of(sample: Sample) -> list[np.ndarray]:
    """What stands for a censored time in an imputation model: the event, and Nelson and Aalen's cumulative
    hazard over the row's time at risk (White and Royston, 2009). Other samples have none.
    """
    if sample.event is None:
        return []
    weights, hazard = sample.weights.counts, np.zeros(sample.rows)
    sets = risk_sets_of(
        FollowUp(sample.response, sample.entry, sample.strata, "breslow"), sample.event, weights
    )
    hazards = Hazards(sets, np.zeros(len(sets.rows)), sample.event[sets.rows], weights[sets.rows])
    hazard[sets.rows] = hazards.expected / hazards.weights
    return [sample.event.astype(float), hazard]


def with_follow_up(sample: Sample, roles: Roles, rows: Rows) -> Sample:
    """The sample, whose response is a time, with its events and any entries and strata."""
    single, event = roles.single, _events(roles.single["event"], rows)
    if "entry" in single:
        entry, exit = _spells(roles, rows, sample.response)
    elif rows.value(single["response"]).kind == "date":
        raise single["response"].refusal(
            "is a date, so the time at risk has no start. Write it less the date of the start, or give that "
            "date as entry."
        )
    else:
        entry, exit = None, _without_rounding(sample.response)
    sample = replace(sample, response=exit, event=event, entry=entry)
    if "strata" not in single:
        return sample
    term, column = single["strata"], rows.value(single["strata"])
    if "letter case" in column.doubt:
        raise term.refusal(column.doubt)
    strata = column.as_factor()
    count = len(strata.levels)
    has_units = bool(roles.replicates or single.keys() & {"cluster", "sampling_strata"})
    if not has_units and _MANY_STRATA <= count > sample.weights.observations / _FEW_ROWS:
        rows.warnings.append(
            f"The {count:,} strata of {quoted(term.text)} are small, like matched sets, so each is kept "
            "together in the bootstrap and the folds."
        )
        sample = replace(sample, cluster=strata.values)
    return replace(sample, strata=strata.values)
