"""A first config for a file, with comments that say what to reconsider."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from shapdist.config.data_spec import DataSpec, ResponseSpec, data_spec
from shapdist.config.load import config_from_keys
from shapdist.config.source import Source
from shapdist.config.wording import counted, listed, without_credentials
from shapdist.data.column import Column, is_whole, number_label
from shapdist.data.prepare.guesses import (
    MANY_VALUES,
    gives_away,
    is_likely_event,
    is_likely_time,
    known,
    likely_entry,
    likely_event,
    likely_exposure,
    likely_family,
    likely_weights,
)
from shapdist.data.prepare.known_surveys import KnownDesign, known_design
from shapdist.data.prepare.missing import lost_kind
from shapdist.data.prepare.reading import read_rows
from shapdist.data.prepare.samples import prepare_samples
from shapdist.data.prepare.screening import reason_to_leave_out
from shapdist.data.read.files import errors_naming, open_reader
from shapdist.data.read.reader import Reader
from shapdist.data.terms.expression import names_in, parse, written
from shapdist.data.terms.limits import MAX_COLUMNS
from shapdist.data.terms.roles import MAX_PLAYERS, Roles, roles_of
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError
from shapdist.families.catalog import COX, family_of

# Wider factors run, but slowly and mostly on chance, so they are the user's to add.
MANY_LEVELS = 100
# The end of a name such as Postcode, zip, branch_id or DealerID.
_CODE = re.compile(r"((?i:code|(?<![a-z])(zip|plz|id))|[a-z]I[dD])$")
_CONFIG = """\
# Run this with `shapdist run` and the name of this file.
data: {data}
response: {response}
family: {family}
{model}
# Each line is one player. Prune the list: every player doubles the work of an exact run.
# A number enters as a straight line. Where its effect may bend, use the spline or the bands
# beside it: a straight line can understate a player enough to change the winner.
predictors:
{predictors}

missing: {missing}  # drop, error, category, impute or multiple_imputation
inference: true  # the full model's coefficients, tests and diagnostics

# filter: year >= 2020  # the rows to analyse
# controls: [tariff]  # terms that are in every model
# by: region  # one analysis a segment
# cluster: customer  # rows that belong together
# frequency: count  # the rows that each stands for; there are also weights and sampling_weights
"""


@dataclass
class _Candidate:
    name: str
    remark: str = ""
    is_listed: bool = True


@dataclass
class _Draft:
    """The keys of the config that is being written. None leaves a key to its default."""

    data: object
    response: str
    family: str
    exposure: str | None = None
    sampling_weights: str | None = None
    predictors: list[str] | None = None
    missing: str | None = None
    levels: list[str] | None = None
    event: str | None = None
    entry: str | None = None
    design: dict[str, object] = field(default_factory=dict)

    def spec(self) -> DataSpec:
        """Check the keys as any config's, and resolve them."""
        keys = {key: value for key, value in vars(self).items() if key != "design"}
        return data_spec(config_from_keys(keys | self.design))


def starter_config(
    path: str | os.PathLike | Mapping[str, Any],
    response: str,
    family: str | None = None,
    folder: str | os.PathLike | None = None,
    exposure: str | None = None,
    event: str | None = None,
) -> str:
    """The YAML of a config that runs, for a file that will be saved in ``folder`` (by default, here)."""
    draft = _Draft(path, response, family if family and family != COX.name else "gaussian")
    spec = draft.spec()
    source = Source.model_validate(spec.source)
    with errors_naming(source), open_reader(source, names_in(response)) as reader:
        roles, rows, candidates = _survey(spec, reader)
        target = rows.value(roles.single["response"])
        if target.gaps().all():
            raise roles.single["response"].refusal("is empty in every row. Choose another column.")
        is_timed = family == COX.name or (not family and (event or is_likely_time(response, target)))
        draft.event = event or (likely_event(rows) if is_timed else None)
        draft.family = family or (COX.name if draft.event else likely_family(target))
        draft.entry = likely_entry(target, rows) if draft.event else None
        if exposure := exposure or likely_exposure(draft.family, target, rows):
            draft.exposure = exposure
        if design := known_design(reader.names):
            draft.design = design.keys
            candidates = [entry for entry in candidates if entry.name not in design.columns]
        weights = None if "sampling_weights" in draft.design else reader.weight or likely_weights(rows)
        draft.sampling_weights = weights
        spec = draft.spec()
        taken = set().union(*(names_in(term or "") for term in (exposure, weights, draft.event, draft.entry)))
        candidates = [entry for entry in candidates if entry.name.casefold() not in taken]
        outcome = _event_column(draft.event, reader, rows) if draft.event else target
        is_incomplete = _choose(candidates, spec.response, outcome, target, rows)
    draft.predictors = [entry.name for entry in candidates if entry.is_listed]
    if not draft.predictors:
        reasons = "".join(f" {entry.name}: {entry.remark}." for entry in candidates[:10])
        raise InputError(f"{without_credentials(source.place)}: no column can be a predictor.{reasons}")
    is_costly = is_incomplete.mean() > 0.25 or lost_kind(spec.response, outcome, is_incomplete)
    draft.missing = "category" if is_costly else "drop"
    notes = _survival_lines(draft, is_guessed=not event) if draft.event else []
    lacks_order = target.is_factor and not target.ordered and target.numbers is None
    if lacks_order and family_of(draft.family).has_thresholds:
        draft.levels = list(target.as_factor().levels)
        notes.append(f"levels: {_yaml(draft.levels)}  # PUT THESE IN ORDER, from low to high")
    if exposure:
        notes.append(f"exposure: {_yaml(exposure)}")
    elif family_of(draft.family).expects_exposure:
        notes.append("# exposure: years  # the time or size at risk, where rows differ in it")
    if weights:
        reason = "a guess, from its name and its mean of 1"
        if reader.weight:
            reason = "the file's WEIGHT BY; if it counts cases, make it frequency"
        notes.append(f"sampling_weights: {_yaml(weights)}  # {reason}")
    notes += _design_lines(design) if design else []
    prepare_samples(draft.spec())
    return _CONFIG.format(
        data=_as_written(source, Path(folder or ".")),
        response=_yaml(response),
        family=draft.family + ("" if family else f"  # a guess: {_described(target, draft.event)}"),
        model="".join(f"{note}\n" for note in notes),
        predictors="\n".join(map(_line, candidates)),
        missing=draft.missing,
    )


def _event_column(text: str, reader: Reader, rows: Rows) -> Column:
    """1 where the event happened, and else 0."""
    return Column((rows.flags(parse("event", text, reader)) > 0).astype(float))


def _survival_lines(draft: _Draft, is_guessed: bool) -> list[str]:
    guess = "a guess, from its name; "
    entry = "the row is at risk only after this time; give a person's spells one cluster"
    return [
        f"event: {_yaml(draft.event)}  # {guess * is_guessed}true or 1 for an event, and else censored",
        f"entry: {_yaml(draft.entry)}  # {guess}{entry}" if draft.entry else f"# entry: start  # {entry}",
        "# strata: hospital  # a baseline hazard for each level",
    ]


def _design_lines(design: KnownDesign) -> list[str]:
    lines = [f"# The design of {design.survey}. For part of the population, keep all rows and use filter."]
    for key, value in design.keys.items():
        lines.append(f"{key}: {_yaml(value)}")
        if key == "sampling_weights" and design.other_weights:
            others = listed(design.other_weights, 6)
            lines[-1] += f"  # take the weight of the smallest subsample in use; the file also has {others}"
    return lines


def _survey(spec: DataSpec, reader: Reader) -> tuple[Roles, Rows, list[_Candidate]]:
    """Read every column whose name is unique. Return their roles, the rows and a candidate for each."""
    counts = Counter(filter(None, reader.names))
    others = [name for name in counts if name.casefold() not in names_in(spec.terms.single["response"])]
    readable = [name for name in others if counts[name] == 1][: 10 * MAX_PLAYERS]
    roles = roles_of(replace(spec.terms, predictors={}), spec.response.family, reader)
    roles.predictors = {name: [parse("predictors", name, reader)] for name in readable}
    roles.is_default = True
    rows = read_rows(roles, reader)
    candidates = [_Candidate(name) for name in others]
    for entry in candidates:
        if entry.name not in roles.predictors:
            entry.is_listed = False
            entry.remark = "several columns have this name" if counts[entry.name] > 1 else "not read"
    return roles, rows, candidates


def _choose(
    candidates: list[_Candidate], spec: ResponseSpec, outcome: Column, response: Column, rows: Rows
) -> np.ndarray:
    """Judge each column, and return the rows in which a chosen one is missing.

    The ``outcome`` is a Cox model's event, and any other's response.
    """
    columns = {rows.names[position]: column for position, column in rows.columns.items()}
    is_incomplete, players, width = np.zeros(rows.count, bool), 0, 0
    for entry in (entry for entry in candidates if entry.is_listed):
        column = columns[entry.name]
        if _is_code(entry.name, column):
            entry.name, column = f"C({written(entry.name)})", column.as_factor()
        leaks = gives_away(column, response)
        if outcome is not response:
            leaks = leaks or gives_away(column, outcome) or is_likely_event(entry.name, column)
        _judge(entry, column, leaks, lost_kind(spec, outcome, column.gaps()))
        if not entry.is_listed:
            continue
        players, width = players + 1, width + (len(column.as_factor().levels) if column.is_factor else 2)
        if players > MAX_PLAYERS or width > MAX_COLUMNS:
            entry.is_listed, entry.remark = False, "left out: past the limit on players or design columns"
        else:
            is_incomplete |= column.gaps()
    return is_incomplete


def _is_code(name: str, column: Column) -> bool:
    """Whether numbers are names, in which a slope would mean nothing."""
    is_named = column.kind == "number" and _CODE.search(name)
    return bool(is_named and is_whole(column.values) and not reason_to_leave_out(name, column))


def _described(response: Column, event: str | None) -> str:
    if event:
        return "the response is the time to an event"
    if response.is_factor:
        return f"the response is {listed(response.levels, 4)}"
    values = known(response)
    kind = "whole numbers" if is_whole(values) else "numbers"
    return f"the response holds {kind} from {values.min():zg} to {values.max():zg}"


def _judge(entry: _Candidate, column: Column, leaks: bool, kind_lost: str | None) -> None:
    """Set whether the candidate is listed, and the remark beside it."""
    values = known(column)
    distinct = np.unique(values)
    reasons = {
        reason_to_leave_out(entry.name, column): True,
        f"it {column.doubt}": bool(column.doubt),
        f"it {column.note}": bool(column.note) and not column.is_factor,
        "it is constant": len(distinct) == 1,
        "it has infinite values": np.isinf(distinct).any(),
        f"it is missing wherever the response is {kind_lost}": kind_lost is not None,
        "it gives the response away; keep it only if it is known beforehand": leaks,
        f"it has {len(distinct):,} levels, which is slower to fit; you may keep it": (
            column.is_factor and len(distinct) > MANY_LEVELS
        ),
    }
    if reason := next((reason for reason, holds in reasons.items() if reason and holds), None):
        entry.is_listed, entry.remark = False, f"left out: {reason}"
        return
    name = written(entry.name)
    if column.is_factor:
        entry.remark = counted(len(distinct), "level")
        if column.numbers is not None and len(distinct) > 2 and not entry.name.startswith("C("):
            entry.remark += f"; as a slope in its codes, {_yaml(f'1 * {name}')}"
    elif len(distinct) > MANY_VALUES:
        entry.remark = f"or {_yaml(f'bs({name}, df=5)')}"
        if column.kind == "number":
            edges = sorted({float(f"{edge:.4g}") for edge in np.quantile(values, [0.25, 0.5, 0.75])})
            entry.remark += " or " + _yaml(f"cut({name}, [{', '.join(map(number_label, edges))}])")
    elif len(distinct) > 2:
        entry.remark = f"{len(distinct)} values; as a factor, {_yaml(f'C({name})')}"
    remarks = [entry.remark]
    if gaps := len(column.values) - len(values):
        remarks.append(f"missing in {counted(gaps)}")
    if column.note:
        remarks.append(f"it {column.note}")
    entry.remark = "; ".join(filter(None, remarks))


def _line(entry: _Candidate) -> str:
    remark = "".join(character if character.isprintable() else " " for character in entry.remark)
    return f"  {'' if entry.is_listed else '# '}- {_yaml(entry.name)}" + (f"  # {remark}" if remark else "")


def _yaml(value: object) -> str:
    """A value on one line. JSON is YAML, and a plain word needs no quotes."""
    is_word = isinstance(value, str) and re.fullmatch(r"([^\W\d]|\.*/)[\w./-]*", value)
    if is_word and str(value).lower() not in ("true", "false", "null"):
        return str(value)
    text = json.dumps(value, ensure_ascii=False)
    return "".join(character if character.isprintable() else f"\\U{ord(character):08x}" for character in text)


def _as_written(source: Source, folder: Path) -> str:
    """The YAML of the `data` key, for a config that is saved in ``folder``."""
    keys = source.model_dump(exclude_defaults=True)
    # The day is that of each run.
    keys.pop("parameters", None)
    if "://" not in source.place:
        path = Path(source.place).expanduser().absolute()
        # Relative where the two are likely to move together.
        is_near = path.is_relative_to(folder.absolute().parent)
        keys[source.place_key] = Path(os.path.relpath(path, folder) if is_near else path).as_posix()
    return _yaml(keys["path"] if list(keys) == ["path"] else keys)
