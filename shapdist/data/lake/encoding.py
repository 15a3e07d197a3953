"""From a partition's rows to its sample. All was checked when the lake was learned, so nothing is here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from shapdist.data.column import Column, code_type, looked_up
from shapdist.data.lake import catalogue
from shapdist.data.lake.catalogue import relabelled
from shapdist.data.lake.partitions import Partition
from shapdist.data.lake.reading import PartitionReader
from shapdist.data.lake.witnesses import Dropping
from shapdist.data.prepare.identity import hashes_of
from shapdist.data.read.files import errors_naming
from shapdist.data.read.keys import number_keys, text_keys
from shapdist.data.sample import Sample
from shapdist.data.terms.effects import FactorEffect, level_values
from shapdist.data.terms.encoder import Encoder
from shapdist.data.terms.expression import Expression
from shapdist.data.terms.rows import ModelFrame, Rows
from shapdist.families.weights import Weights
from shapdist.partitions.hashing import uniform


@dataclass(frozen=True)
class RowsReader:
    """Reads a partition's rows that are analysed; None if it has none."""

    reader: PartitionReader
    positions: tuple[int, ...]
    dropping: Dropping | None

    def __call__(self, partition: Partition) -> Rows | None:
        rows = self.reader.rows(self.positions, partition)
        if rows and self.dropping and (causes := self.dropping.causes(rows)) is not None:
            rows.keep(np.flatnonzero(causes == 0))
        return rows if rows and rows.count else None


@dataclass(frozen=True)
class Coding:
    """The codes of a term's values, such as the classes or the segments.

    Attributes
    ----------
    keys, codes : a key for each value, and its code. Without them, the code is a hash of the value.
    """

    term: Expression
    keys: np.ndarray | None = None
    codes: np.ndarray | None = None

    def __call__(self, rows: Rows) -> np.ndarray:
        column = rows.unchecked(self.term)
        keys = _keys(self.term, column)
        if self.keys is None or self.codes is None:
            codes = (uniform(keys, *b"cluster") * catalogue.MOST_VALUES).astype(np.int32)
        else:
            codes = self.codes[pd.Index(self.keys).get_indexer(keys)]
        return looked_up(column.values, codes, -1) if column.is_factor else codes


def learn_coding(term: Expression, rows: Rows, codes: np.ndarray) -> Coding:
    """The coding that gives these rows these codes, or hashes if they have too many."""
    if codes.max() >= catalogue.MOST_VALUES:
        return Coding(term)
    column, (_, firsts) = rows.unchecked(term), np.unique(codes, return_index=True)
    keys = _keys(term, column)[column.values[firsts] if column.is_factor else firsts]
    return Coding(term, keys, codes[firsts].astype(code_type(len(firsts))))


def _keys(term: Expression, column: Column) -> np.ndarray:
    """A key for each of a factor's levels, or for each row's number, that is the same in any partition."""
    if not column.is_factor:
        return number_keys(column)
    if term.tree is None:
        return np.arange(len(column.levels))
    names = [repr(value) for value in level_values(column.levels, column.numbers)]
    return text_keys(pa.array(names, pa.string())).view(np.int64)


@dataclass(frozen=True)
class Encoding:
    """Turns the rows that are analysed into a sample.

    Attributes
    ----------
    empty : the lake's sample without any row.
    single, codings : the terms of the config's keys that hold one, and the codings of those that are names.
    unit : with ``id``, the term that is hashed for the bootstrap.
    """

    empty: Sample
    single: Mapping[str, Expression]
    codings: Mapping[str, Coding]
    encoder: Encoder
    unit: Expression | None = None

    def __call__(self, rows: Rows) -> Sample:
        found = {key: coding(rows) for key, coding in self.codings.items()}
        for key, term in self.single.items():
            if key not in found and key != "id":
                found[key] = (
                    rows.flags(term) > 0 if key == "holdout" else rows.unchecked(term).as_numbers().values
                )
        hashes = None if self.unit is None else hashes_of(rows.unchecked(self.unit))
        if hashes is not None and "cluster" in found and self.codings["cluster"].keys is None:
            # Clusters that share a code must share a bucket too.
            found["cluster"] = hashes.astype(np.int32)
        return replace(
            self.empty,
            terms=self.encoder.encode(ModelFrame(rows, self._plain_columns(rows))),
            response=found["response"].astype(np.float64, copy=False),
            weights=Weights(rows.count, *map(found.get, ("weights", "frequency", "sampling_weights"))),
            exposure=found.get("exposure"),
            offset=found.get("offset"),
            trials=found.get("trials"),
            cluster=found.get("cluster"),
            unit_hash=hashes,
            segment=found.get("by"),
            side=found.get("gap"),
            test=found.get("holdout"),
            position=rows.position,
        )

    def _plain_columns(self, rows: Rows) -> dict[Expression, Column]:
        """The variables that are columns. A factor keeps the lake's levels, which spares it two recodings."""
        found = {}
        for effect in self.encoder.effects:
            if effect.expression.tree is None:
                found[effect.expression] = column = rows.unchecked(effect.expression)
                if isinstance(effect, FactorEffect) and tuple(column.levels) != (
                    levels := effect.header.levels
                ):
                    code_of = {level: code for code, level in enumerate(levels)}
                    codes = np.array([code_of.get(level, -1) for level in column.levels], int)
                    found[effect.expression] = Column(
                        relabelled(column.values, codes, len(levels)), "category", levels
                    )
        return found


@dataclass(frozen=True)
class SampleReader:
    """Reads a partition's sample; None if it has no row that is analysed."""

    read: RowsReader
    encoding: Encoding

    def __call__(self, partition: Partition) -> Sample | None:
        with errors_naming(self.read.reader.files.source):
            rows = self.read(partition)
            return self.encoding(rows) if rows else None
