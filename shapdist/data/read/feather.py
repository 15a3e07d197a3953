"""Feather, which is Arrow's own file format."""

import os
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shapdist.config.source import Source
from shapdist.data.column import Column
from shapdist.data.read.arrow import column_from_arrow
from shapdist.data.read.file_reader import FEW_ROWS, FileReader


class FeatherReader(FileReader):
    def __init__(self, path: str, source: Source) -> None:
        self.path = path
        with pa.OSFile(path) as file:
            names = pa.ipc.open_file(file).schema.names
        super().__init__(["" if name.startswith("__index_level_") else name for name in names], source)
        # The number of rows is not known before they are read. A cell takes about 8 bytes.
        self.is_checked = os.path.getsize(path) <= 8 * len(names) * FEW_ROWS
        self.arrays: dict[int, pa.ChunkedArray] = {}

    def fetch(self, positions: Sequence[int]) -> None:
        # A large file is read a column at a time, which saves memory.
        self.arrays = self._arrays(sorted(positions)) if self.is_checked or self.held else {}

    def read(self, position: int, rows: np.ndarray | None) -> Column:
        arrays = self.arrays or self._arrays([position])
        return column_from_arrow(arrays[position], self.style_of(position), rows)

    def _arrays(self, positions: list[int]) -> dict[int, pa.ChunkedArray]:
        options = pa.ipc.IpcReadOptions(included_fields=positions)
        with pa.OSFile(self.path) as file:
            columns = pa.ipc.open_file(file, options=options).read_all().columns
        return dict(zip(positions, columns, strict=True))
