"""A survey's design, from the columns of all rows to that of the rows that are analysed."""

from dataclasses import dataclass, replace
from typing import Self

from shapdist.config.survey import ReplicateColumns
from shapdist.data.column import Column
from shapdist.data.prepare.hidden_units import hidden_units
from shapdist.data.prepare.replicate_weights import replicate_weights_of
from shapdist.data.prepare.strata import DrawnUnits
from shapdist.data.read.reader import Reader, Unusable
from shapdist.data.sample import Sample
from shapdist.data.terms.roles import Roles, columns_of
from shapdist.data.terms.rows import Rows
from shapdist.errors import InputError


@dataclass(frozen=True)
class SurveyColumns:
    """What the data say of the design, in all their rows. Without a design, it is empty."""

    drawn: DrawnUnits | None
    replicates: dict[int, Column]

    @classmethod
    def read(cls, roles: Roles, reader: Reader) -> Self:
        try:
            replicates = {position: reader.column(position) for position in columns_of(roles.replicates)}
        except Unusable as error:
            raise InputError(f"replicate_weights: a column {error}") from None
        return cls(DrawnUnits.read(roles, reader), replicates)

    def added_to(self, sample: Sample, spec: ReplicateColumns | None, roles: Roles, rows: Rows) -> Sample:
        """The sample of these rows with its design, and with the design's units as its clusters."""
        if self.drawn:
            strata, clusters = self.drawn.of_rows(roles, rows)
            return replace(sample, design=strata, cluster=clusters)
        if spec is None:
            return sample
        design = replicate_weights_of(spec, roles.replicates, self.replicates, sample.weights.counts, rows)
        return replace(sample, design=design, cluster=hidden_units(design))
