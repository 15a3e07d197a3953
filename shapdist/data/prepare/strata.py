"""A survey's strata and units, counted in all rows: a unit that the analysis leaves empty was drawn too."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shapdist.config.wording import counted, listed
from shapdist.data.design import Strata
from shapdist.data.read.reader import Reader
from shapdist.data.read.stacking import StackedReader
from shapdist.data.terms.roles import Roles, columns_of
from shapdist.data.terms.rows import Rows


@dataclass(frozen=True)
class DrawnUnits:
    """The design of all rows of the data. A row that lacks its stratum or its cluster has -1 for both.

    Attributes
    ----------
    strata, labels : each row's position among the strata, and their labels.
    units : each row's unit, numbered through all strata; None where the units are the rows.
    """

    strata: np.ndarray
    labels: list[str]
    units: np.ndarray | None

    @classmethod
    def read(cls, roles: Roles, reader: Reader) -> Self | None:
        """None without a design. Weighted clusters without strata are one stratum."""
        single = roles.single
        if not ("sampling_strata" in single or {"cluster", "sampling_weights"} <= single.keys()):
            return None
        terms = {key: single[key] for key in ("sampling_strata", "cluster") if key in single}
        rows = Rows(reader.names, {p: reader.column(p) for p in columns_of(list(terms.values()))})
        factors = {key: rows.value(term).as_factor() for key, term in terms.items()}
        strata, labels = np.zeros(rows.count, np.int64), [""]
        if found := factors.get("sampling_strata"):
            strata, labels = found.values.astype(np.int64), list(found.levels)
        if "cluster" in factors:
            own = factors["cluster"].values
        elif isinstance(reader, StackedReader):
            own = np.arange(rows.count) % reader.wide_rows
        else:
            return cls(strata, labels, None)
        strata = np.where(own < 0, -1, strata)
        units, is_known = np.full(rows.count, -1), strata >= 0
        nested = (strata * (int(own.max()) + 1) + own)[is_known]
        units[is_known] = np.unique(nested, return_inverse=True)[1]
        return cls(strata, labels, units)

    def _counts(self) -> np.ndarray:
        """By stratum, its number of units."""
        strata = self.strata[self.strata >= 0]
        if self.units is not None:
            of_unit = np.empty(self.units.max() + 1, np.intp)
            of_unit[self.units[self.strata >= 0]] = strata
            strata = of_unit
        return np.bincount(strata, minlength=len(self.labels))

    def of_rows(self, roles: Roles, rows: Rows) -> tuple[Strata, np.ndarray | None]:
        """The design of the rows that are left, and their units unless these are the rows."""
        kept, counts = slice(None) if rows.position is None else rows.position, self._counts()
        strata, joined = self.strata[kept], _joined(counts)
        if counts.sum() < 2:
            term = roles.single.get("cluster") or roles.single["sampling_strata"]
            raise term.refusal("is the same in every row. Name a column that tells clusters apart.")
        if len(lonely := np.flatnonzero((counts == 1) & (np.bincount(strata, minlength=len(counts)) > 0))):
            rows.warnings.append(
                f"A stratum of one unit shows no variance, so it is joined to its neighbour, which errs on "
                f"the safe side. That holds for {counted(len(lonely), 'value')} of sampling_strata: "
                f"{listed([self.labels[stratum] for stratum in lonely], 5)}."
            )
        design = Strata(joined[strata].astype(np.int32), np.bincount(joined, counts).astype(np.int64))
        if self.units is None:
            return design, None
        return design, np.unique(self.units[kept], return_inverse=True)[1].astype(np.int32)


def _joined(counts: np.ndarray) -> np.ndarray:
    """Each stratum's new code, where one with under two units joins the next, or the last the one before."""
    codes, code, held = np.empty(len(counts), np.intp), 0, 0
    for stratum, count in enumerate(counts.tolist()):
        codes[stratum], held = code, held + count
        if held >= 2:
            code, held = code + 1, 0
    return np.minimum(codes, max(code - 1, 0))
