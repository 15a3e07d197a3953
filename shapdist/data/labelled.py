"""SPSS, Stata and SAS files, whose columns and codes carry labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyreadstat

from shapdist.config.schema import Source
from shapdist.config.wording import listed
from shapdist.data.cells import Style
from shapdist.data.column import Column, number_label
from shapdist.data.frames import column_from_pandas
from shapdist.data.table import Table, tidy
from shapdist.errors import InputError

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


class LabelledTable(Table):
    def __init__(self, opened: Callable[[], IO[bytes]], suffix: str, source: Source) -> None:
        self.opened, self.reader, self.encoding = (
            opened,
            getattr(pyreadstat, READERS[suffix]),
            source.encoding,
        )
        self.style = Style(decimal=source.decimal, na=tuple(source.na or ()))
        self.metadata = self._read(metadataonly=True)[1]
        self.headers = self.metadata.column_names
        super().__init__(self.headers)
        self.labels = {
            tidy(name): label.strip() for name, label in self.metadata.column_names_to_labels.items() if label
        }

    def _read(self, **options: Any) -> tuple[Any, Any]:
        try:
            with self.opened() as file:
                return self.reader(file, encoding=self.encoding, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise InputError(f"cannot be read: {error}. Export it again, or give data an encoding.") from None

    def load(self, positions: Sequence[int]) -> None:
        # By default the reader turns user-missing codes into NaN.
        self.frame = self._read(usecols=[self.headers[position] for position in positions])[0]

    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        header = self.headers[position]
        column = column_from_pandas(self.frame[header], self.style, rows)
        labels = self.metadata.variable_value_labels.get(header)
        if not labels or column.kind not in ("number", "text") or not len(column.values):
            return column
        label_of = {
            code if isinstance(code, str) else number_label(code): text for code, text in labels.items()
        }
        factor = column.as_factor()
        if all(code in label_of or code in self.style.na for code in factor.levels):
            factor = factor.with_levels(np.flatnonzero([code not in self.style.na for code in factor.levels]))
            uses = Counter(label_of[code] for code in factor.levels)
            levels = [
                label_of[code] if uses[label_of[code]] == 1 else f"{label_of[code]} ({code})"
                for code in factor.levels
            ]
            return replace(factor, kind="category", levels=levels, doubt="", note="")
        codes = [code for code in factor.levels if code not in self.style.na]
        if column.kind == "number" and (outside := _far_outside(codes, label_of)):
            column.note = (
                f"counts {listed(f'{code}: {label_of[code]}' for code in outside)} as a number. "
                "If it means missing, declare it so in the file, or list the code under data's na."
            )
        return column


def _far_outside(codes: list[str], label_of: dict[str, str]) -> list[str]:
    """Labelled codes, such as 99 for "Don't know", that lie well apart from the plain numbers."""
    plain = [float(code) for code in codes if code not in label_of]
    low, high = min(plain), max(plain)
    reach = max(high - low, 2)
    return [code for code in codes if code in label_of and not low - reach <= float(code) <= high + reach]
