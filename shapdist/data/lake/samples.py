"""From a lake to the sample that is analysed, which is made anew from the partitions in each pass."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shapdist.config.data_spec import DataSpec
from shapdist.data.lake.counting import stand_ins
from shapdist.data.lake.encoding import Encoding, RowsReader, SampleReader, learn_coding
from shapdist.data.lake.learning import learn_lake_encoder
from shapdist.data.lake.opening import Header, Lake
from shapdist.data.lake.reading import PartitionReader, learn_reader
from shapdist.data.lake.refusals import refuse_bases_of_single_terms, refuse_countless, refuse_unbounded
from shapdist.data.lake.witnesses import Excerpt, Excerpting, dropping_of, taken
from shapdist.data.prepare.identity import unit_hashes, unit_term
from shapdist.data.prepare.missing import required_columns
from shapdist.data.prepare.reading import NO_ROWS, read_rows
from shapdist.data.prepare.samples import checked_sample
from shapdist.data.prepare.screening import screen
from shapdist.data.read.files import errors_naming, open_reader
from shapdist.data.sample import Sample
from shapdist.data.terms.roles import Roles, roles_of
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError
from shapdist.families.catalog import family_of
from shapdist.partitions.passes import Partitioned, Passes
from shapdist.partitions.pieces import Pieces

OUTLINE_ROWS = 30_000


@dataclass(frozen=True)
class PartitionedSample:
    """The checked, complete rows of a lake.

    Attributes
    ----------
    pieces : a sample for each partition that has such rows, with the lake's levels, classes, segments and
        knots, and with ``position`` counted over the lake. Where there are more than 65,536 clusters,
        ``cluster`` is a hash below that number, since a random union of clusters is a cluster too.
    outline : a simple random sample of the rows, with the lake's counts of rows, warnings and labels.
    rows : how many rows all pieces have.
    """

    pieces: Pieces[Sample]
    outline: Sample
    rows: int


def learn_sample(lake: Lake, spec: DataSpec, passes: Passes) -> PartitionedSample:
    """Check the lake's rows as those in memory are, and learn how to encode them."""
    refuse_unbounded(spec)
    with errors_naming(lake.files.source):
        if not lake.rows:
            raise InputError(NO_ROWS)
        header, warnings = lake.files.header, list(lake.files.header.warnings)
        roles = roles_of(spec.terms, spec.response.family, header)
        refuse_bases_of_single_terms(roles)
        if lake.is_searched:
            source = lake.files.source
            with lake.opened.reading(source) if lake.opened else open_reader(source, ()) as whole:
                read_rows(deepcopy(roles), whole)
        reader, filtered = learn_reader(lake.files, lake.rows, roles, passes, warnings)
        excerpt = _screened_excerpt(spec, roles, reader, filtered, passes, warnings)
        refuse_countless(spec, roles, reader.types, excerpt.rows)

        check, positions = partial(_checked, spec, header, roles), tuple(roles.columns)
        unchecked = Partitioned[Rows](passes, (RowsReader(reader, positions, None),))
        rows = stand_ins(excerpt.rows, check, unchecked, warnings)
        sample = check(rows)
        sample = replace(sample, unit_hash=unit_hashes(roles, rows, sample))
        dropping = excerpt.excerpting.dropping if excerpt.staying < filtered else None
        read = RowsReader(reader, positions, dropping)
        encoder = learn_lake_encoder(roles, rows, Partitioned(passes, (read,)))

    empty = replace(
        sample.take(np.arange(0)),
        rows_read=lake.rows,
        rows_filtered=lake.rows - filtered,
        warnings=tuple(dict.fromkeys(rows.warnings)),
    )
    named = {
        "response": sample.response if sample.classes else None,
        "cluster": sample.cluster,
        "by": sample.segment,
        "gap": sample.side,
    }
    codings = {
        key: learn_coding(roles.single[key], rows, codes) for key, codes in named.items() if codes is not None
    }
    encoding = Encoding(empty, roles.single, codings, encoder, unit_term(roles, sample))
    outline = replace(encoding(taken(rows, excerpt.excerpting.drawn(rows))), encoder=encoder)
    return PartitionedSample(Partitioned(passes, (SampleReader(read, encoding),)), outline, excerpt.staying)


def _checked(spec: DataSpec, header: Header, roles: Roles, rows: Rows) -> Sample:
    """Run every check whose message counts rows."""
    sample = checked_sample(spec, header, roles, rows)
    for term in roles.terms:
        rows.variable(term)
    return sample


def _screened_excerpt(
    spec: DataSpec, roles: Roles, reader: PartitionReader, filtered: int, passes: Passes, warnings: list[str]
) -> Excerpt:
    """The excerpt of the ``filtered`` rows. Default predictors that it shows to be none leave ``roles``."""
    has_labels = family_of(spec.response.family).domain.most_labels and not spec.response.trials
    keys = ("cluster", "by", "gap", "response") if has_labels else ("cluster", "by", "gap")

    def excerpt_of(rate: float) -> Excerpt:
        own = deepcopy(roles)
        named = tuple(own.single[key] for key in keys if key in own.single)
        dropping = dropping_of(own, required_columns(spec.missing, own))
        excerpting = Excerpting(own, dropping, named, OUTLINE_ROWS, rate)
        return passes.total((RowsReader(reader, tuple(own.columns), None), excerpting))

    # A partition that gave as many rows as the outline is to have would give far too many.
    excerpt = excerpt_of(rate := 2 * OUTLINE_ROWS / filtered)
    columns = dict(excerpt.rows.columns)
    screen(roles, excerpt.rows, None)
    warnings += excerpt.rows.warnings
    if any(column.has_gaps for position, column in columns.items() if position not in roles.columns):
        excerpt = excerpt_of(rate)
    if rate < 1 and 0 < excerpt.staying * rate < 1.1 * OUTLINE_ROWS:
        excerpt = excerpt_of(2 * OUTLINE_ROWS / excerpt.staying)
    dropping = dropping_of(roles, required_columns(spec.missing, roles))
    return replace(excerpt, excerpting=replace(excerpt.excerpting, dropping=dropping))
