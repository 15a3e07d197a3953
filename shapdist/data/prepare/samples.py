"""From a file or a frame to the samples that are analysed."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from shapdist.config.data_spec import DataSpec, MissingSpec, ResponseSpec
from shapdist.config.gap import GAP
from shapdist.config.wording import quoted
from shapdist.data.prepare.identity import unit_hashes
from shapdist.data.prepare.missing import SIZES, drop_incomplete, drop_weightless, missing_shares
from shapdist.data.prepare.reading import read_rows
from shapdist.data.prepare.response import response_of
from shapdist.data.prepare.screening import screen
from shapdist.data.prepare.sides import sides_of
from shapdist.data.prepare.slips import check_slips
from shapdist.data.prepare.survey import SurveyColumns
from shapdist.data.prepare.survival import outcome_of, settle_empty_events, with_follow_up
from shapdist.data.read.frames import frame_reader
from shapdist.data.read.moments import refuse_matrix
from shapdist.data.read.reader import Reader
from shapdist.data.read.stacking import StackedReader
from shapdist.data.sample import Sample
from shapdist.data.terms.encoder import learn_encoder
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.patterns import members_of
from shapdist.data.terms.roles import Roles, columns_of, player_position, roles_of
from shapdist.data.terms.rows import ModelFrame, Rows
from shapdist.errors import InputError
from shapdist.families.weights import Weights
from shapdist.partitions.workers import Threads, Workers

if TYPE_CHECKING:
    from shapdist.data.prepare.sharing import SharedData
    from shapdist.data.read.files import OpenedParquet

MAX_SEGMENTS = 500
# Gets a sample that has no terms yet, the number of samples to come, and the bytes of their columns in a row.
SizeCheck = Callable[[Sample, int, int], None]


def prepare_samples(
    spec: DataSpec,
    frame: Any = None,
    check: SizeCheck | None = None,
    workers: Workers | None = None,
    shared: "SharedData | None" = None,
    opened: "OpenedParquet | None" = None,
) -> list[Sample]:
    """The checked rows: one sample, or one for each imputation.

    ``frame`` is a pandas, Polars or Arrow frame. Without one, ``spec.source`` is read. ``check`` may refuse
    the analysis for its size, before any time goes into imputing, which the ``workers`` do. An analysis
    of an experiment reads its source through the data that are ``shared``, and any other through the
    files that are ``opened``, if they are.
    """
    workers = workers or Threads()
    if frame is not None:
        try:
            reader = frame_reader(frame)
        except InputError as error:
            raise InputError(f"data: {error}") from None
        return _samples(spec, *_read(spec, reader), check, workers)
    if spec.source is None:
        raise InputError("data: is required. Give a path or a frame.")
    from shapdist.data.prepare.sharing import read_alone
    from shapdist.data.read.files import errors_naming

    with errors_naming(spec.source):
        action = partial(_read, spec)
        read = shared.read(spec, action) if shared else read_alone(spec, action, opened)
        return _samples(spec, *read, check, workers)


def _read(spec: DataSpec, reader: Reader) -> tuple[Reader, Roles, Rows, SurveyColumns]:
    if spec.stack:
        reader = StackedReader(reader, spec.stack)
    roles = roles_of(spec.terms, spec.response.family, reader)
    if reader.weight and not roles.single.keys() & {"frequency", "sampling_weights", "weights"}:
        raise InputError(
            f"was saved under WEIGHT BY {quoted(reader.weight)}, so SPSS weights its rows. Give that column "
            "as frequency if it counts cases, or as sampling_weights if it is a survey's weight. For an "
            "analysis without it, give data unweighted: true."
        )
    rows = read_rows(roles, reader)
    refuse_matrix(reader, rows.count)
    return reader, roles, rows, SurveyColumns.read(roles, reader)


def _samples(
    spec: DataSpec,
    reader: Reader,
    roles: Roles,
    rows: Rows,
    survey: SurveyColumns,
    check: SizeCheck | None,
    workers: Workers,
) -> list[Sample]:
    screen(roles, rows, _once_each(rows, reader))
    sample = survey.added_to(checked_sample(spec, reader, roles, rows), spec.replicate_weights, roles, rows)
    if isinstance(reader, StackedReader):
        sample = replace(sample, stacked_from=np.unique(_wide_rows(rows, reader), return_inverse=True)[1])
        if not spec.has_robust_errors:
            rows.warnings.append(
                "Standard errors treat the stacked rows as independent, though several come from one row. "
                "The bootstrap keeps them together. To cluster the errors too, name the respondent's column "
                "as cluster."
            )
    sample = replace(sample, unit_hash=unit_hashes(roles, rows, sample))
    if check:
        check(sample, *_size(spec.missing, roles, rows))
    completions = [rows]
    if spec.missing.method in ("impute", "multiple_imputation"):
        from shapdist.data.prepare.imputation import imputed

        completions = imputed(spec.missing, roles, rows, workers, outcome_of(sample))
    encoders, designs = [], []
    for frame in map(ModelFrame, completions):
        encoders.append(learn_encoder(roles, frame))
        designs.append(encoders[-1].encode(frame))
    sample = replace(sample, warnings=tuple(dict.fromkeys(reader.warnings + rows.warnings)))
    if spec.missing.method == "impute":
        return [replace(sample, terms=designs[0], other_draws=tuple(designs[1:]), encoder=encoders[0])]
    return [replace(sample, terms=terms, encoder=own) for terms, own in zip(designs, encoders, strict=True)]


def checked_sample(spec: DataSpec, reader: Reader, roles: Roles, rows: Rows) -> Sample:
    """Leave out the rows that are not analysed, check the others, and return them without their terms."""
    read = rows.count + rows.filtered
    drop_weightless(roles, rows)
    if "event" in roles.single and spec.missing.method != "error":
        settle_empty_events(roles, rows)
    shares = missing_shares(rows) if "id" in roles.single else {}
    dropped = drop_incomplete(spec.missing, spec.response, roles, rows)
    sample = replace(
        _without_terms(spec.response, roles, rows),
        groups=_groups(spec.groups, roles, reader),
        player_terms={name: [term.text for term in terms] for name, terms in roles.predictors.items()},
        control_terms=tuple(term.text for term in roles.controls if term.key != GAP),
        labels=_labels(spec.labels, roles, reader),
        rows_read=read,
        rows_filtered=rows.filtered,
        rows_dropped=dropped,
        missing_shares=shares,
    )
    if spec.terms.gap:
        side, sides = sides_of(roles.single[GAP], spec.terms.gap, rows)
        sample = replace(sample, side=side, sides=sides)
    if "event" in roles.single:
        sample = with_follow_up(sample, roles, rows)
    return sample


def _size(missing: MissingSpec, roles: Roles, rows: Rows) -> tuple[int, int]:
    """How many samples there will be, and the bytes that the terms' columns take in one row."""
    columns = [rows.columns[position] for position in columns_of(roles.terms)]
    is_multiple = missing.method == "multiple_imputation" and any(column.has_gaps for column in columns)
    return missing.imputations if is_multiple else 1, sum(2 if column.is_factor else 8 for column in columns)


def _wide_rows(rows: Rows, reader: StackedReader) -> np.ndarray:
    """For each stacked row, the position of the wide row that it came from."""
    return (np.arange(rows.count) if rows.position is None else rows.position) % reader.wide_rows


def _once_each(rows: Rows, reader: Reader) -> np.ndarray | None:
    """The position of one stacked row for each wide row, or None if the data are not stacked."""
    if not isinstance(reader, StackedReader):
        return None
    return np.unique(_wide_rows(rows, reader), return_index=True)[1]


def _without_terms(spec: ResponseSpec, roles: Roles, rows: Rows) -> Sample:
    """A sample of these rows with the response and the other columns that are no predictors, all checked."""
    single = roles.single
    numbers = {key: _numbers(single[key], rows) for key in (*SIZES, "offset") if key in single}
    response, classes = response_of(spec, single["response"], rows, numbers.get("trials"))
    check_slips(spec.link, roles, rows, numbers | {"response": response})
    # Within strata a cluster's code may be the same in all rows, and `SurveyColumns` tells the units apart.
    is_plain = "cluster" in single and "sampling_strata" not in single
    cluster = _clusters(single["cluster"], rows) if is_plain else None
    segment, segments = _segments(single["by"], rows) if "by" in single else (None, ())
    return Sample(
        players=roles.players,
        terms=(),
        response=response,
        classes=classes,
        exposure=numbers.get("exposure"),
        offset=numbers.get("offset"),
        trials=numbers.get("trials"),
        weights=Weights(
            len(response), numbers.get("weights"), numbers.get("frequency"), numbers.get("sampling_weights")
        ),
        cluster=cluster,
        segment=segment,
        segments=segments,
        test=_test_rows(single["holdout"], rows) if "holdout" in single else None,
        position=rows.position,
    )


def _numbers(term: Expression, rows: Rows) -> np.ndarray:
    column = rows.numbers(term, rows.value(term))
    if column.has_gaps:
        raise term.refusal(f"is text {rows.where(column.gaps())}. Convert the column to numbers.")
    return column.values


def _clusters(term: Expression, rows: Rows) -> np.ndarray:
    clusters = rows.value(term).as_factor()
    if len(clusters.levels) < 2:
        raise term.refusal("is the same in every row. Name a column that tells clusters apart.")
    return clusters.values


def _test_rows(term: Expression, rows: Rows) -> np.ndarray:
    is_test = rows.flags(term) > 0
    if is_test.all() or not is_test.any():
        raise term.refusal("must be true in some rows, the test rows, and false in the others.")
    return is_test


def _segments(term: Expression, rows: Rows) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's position among the segments, and their labels."""
    column = rows.value(term)
    if "letter case" in column.doubt:
        raise term.refusal(column.doubt)
    factor = column.as_factor()
    if len(factor.levels) < 2:
        raise term.refusal(
            f"is {quoted(factor.levels[0])} in every row, so there is nothing to compare. Remove it."
        )
    if len(factor.levels) > MAX_SEGMENTS:
        raise term.refusal(
            f"makes {len(factor.levels):,} segments, and the limit is {MAX_SEGMENTS}. Band it with cut(…)."
        )
    return factor.values, tuple(factor.levels)


def _groups(named: Mapping[str, Sequence[str]], roles: Roles, reader: Reader) -> dict[str, tuple[int, ...]]:
    """Each group's players by position."""
    players, terms = roles.players, roles.zero_predictors | roles.predictors
    columns = {player: [reader.names[p] for p in columns_of(terms[player])] for player in players}
    groups = {
        group: tuple(player_position("groups", name, players) for name in members_of(names, columns))
        for group, names in named.items()
    }
    grouped = [position for positions in groups.values() for position in positions]
    for position, player in enumerate(players):
        if grouped.count(position) > 1:
            raise InputError(f"groups: {quoted(player)} is listed more than once. Keep one.")
        if position not in grouped and player in groups:
            raise InputError(
                f"groups: {quoted(player)} is also a player outside that group. Rename the group."
            )
    return groups


def _labels(given: Mapping[str, str] | None, roles: Roles, reader: Reader) -> dict[str, str]:
    """The labels by name: those that are given, else the file's for the players and the response."""
    if given is None or not (given or reader.labels):
        return {}
    response = roles.single["response"]
    named = roles.zero_predictors | roles.predictors | {response.text: [response]}
    labels = {}
    for name, (term, *others) in named.items():
        # A player that the user has named keeps that name, and an expression says what it is.
        is_column = term.tree is None or re.fullmatch(r"(C\(|1\s*\*)[^(),+*/<>=^%-]+\)?", term.text)
        if is_column and not others and name == term.text:
            labels[name] = reader.labels.get(reader.names[term.columns[0]], name)
    # Two rows of a table under one label could not be told apart.
    texts = list(labels.values())
    labels = {name: text if texts.count(text) == 1 else f"{text} ({name})" for name, text in labels.items()}
    held_fixed = filter(None, [*roles.controls, roles.single.get("offset")])
    names = tuple(dict.fromkeys([*roles.players, response.text, *(term.text for term in held_fixed)]))
    labels |= {names[player_position("labels", name, names)]: text for name, text in given.items()}
    return {name: text for name, text in labels.items() if text != name}
