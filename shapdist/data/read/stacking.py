"""Wide to long: one block of rows for each item."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from shapdist.config.source import Stack
from shapdist.config.wording import listed, quoted
from shapdist.data.column import Column, code_type, recoded
from shapdist.data.read.reader import Reader
from shapdist.errors import InputError


class StackedReader(Reader):
    """The stacked columns, the item, and the wide table's other columns, repeated."""

    def __init__(self, wide: Reader, stack: Stack) -> None:
        self.wide, self.items = wide, stack.over
        problems, stacked = [], {}
        for name, pattern in stack.columns.items():
            try:
                stacked[name] = [wide.position(pattern.replace("{}", item)) for item in stack.over]
            except InputError as error:
                problems.append(f"stack: {error}")
        if problems:
            raise InputError("\n".join(problems))
        used = {position for positions in stacked.values() for position in positions}
        others = [position for position in range(len(wide.names)) if position not in used]
        if taken := [name for name in (*stacked, stack.name) if name in {wide.names[p] for p in others}]:
            raise InputError(
                f"stack: the data already have a column {quoted(taken[0])}. Choose another name."
            )
        super().__init__([*stacked, stack.name, *(wide.names[position] for position in others)])
        self.sources = [*stacked.values(), [], *([position] for position in others)]
        self.labels, self.warnings, self.weight = wide.labels, wide.warnings, wide.weight
        self.wide_rows = 0

    def in_wide_table(self, positions: Sequence[int], codes: Collection[int]) -> tuple[list[int], set[int]]:
        """The wide table's columns that are loaded for these, and those among them that are codes."""
        needed = dict.fromkeys([self.sources[0][0], *(p for index in positions for p in self.sources[index])])
        return list(needed), {p for index in codes for p in self.sources[index]}

    def load(self, positions: Sequence[int], codes: Collection[int] = ()) -> None:
        self.wide.load(*self.in_wide_table(positions, codes))
        self.wide_rows = len(self.wide.column(self.sources[0][0]).values)

    def refuse_odd_rows(self, kept: np.ndarray | None) -> None:
        self.wide.refuse_odd_rows(None if kept is None else kept % self.wide_rows)

    def column(self, position: int, rows: np.ndarray | None = None) -> Column:
        sources = self.sources[position]
        if not sources:
            codes = np.arange(len(self.items), dtype=code_type(len(self.items))).repeat(self.wide_rows)
            return Column(codes, "category", self.items).take(rows)
        if len(sources) == 1:
            repeated = np.arange(self.wide_rows * len(self.items)) if rows is None else rows
            return self.wide.column(sources[0]).take(repeated % self.wide_rows)
        blocks = {self.wide.names[source]: self.wide.column(source) for source in sources}
        return _end_to_end(blocks).take(rows)


def _end_to_end(blocks: dict[str, Column]) -> Column:
    # A block without any value, such as a question that was not asked of one brand, has no type.
    filled = {name: block for name, block in blocks.items() if not block.gaps().all()} or blocks
    for name, block in filled.items():
        if block.doubt:
            raise InputError(f"stack: {quoted(name)} {block.doubt}")
    return replace(
        _joined(blocks, filled),
        note=next((block.note for block in filled.values() if block.note), ""),
        number_doubt=next((block.number_doubt for block in filled.values() if block.number_doubt), ""),
    )


def _joined(blocks: dict[str, Column], filled: dict[str, Column]) -> Column:
    factors = [block for block in filled.values() if block.is_factor]
    if len(factors) < len(filled):
        if any(factor.numbers is None for factor in factors):
            raise InputError(f"stack: {listed(filled)} hold both numbers and text. Make them alike.")
        parts = [
            block.as_numbers().values if name in filled else np.full(len(block.values), np.nan)
            for name, block in blocks.items()
        ]
        return Column(np.concatenate(parts), "number" if factors else next(iter(filled.values())).kind)
    widest_first = sorted(factors, key=lambda factor: -len(factor.levels))
    levels = list(dict.fromkeys(level for factor in widest_first for level in factor.levels))
    numbers = None
    if all(factor.numbers is not None for factor in factors):
        number_of = {k: v for f in factors for k, v in zip(f.levels, np.asarray(f.numbers), strict=True)}
        levels.sort(key=number_of.__getitem__)
        numbers = np.array([number_of[level] for level in levels])
    elif factors[0].kind == "text":
        levels = sorted(sorted(levels), key=str.casefold)
    code_of = {level: code for code, level in enumerate(levels)}
    parts = [
        recoded(block.values, np.array([code_of[level] for level in block.levels]))
        if name in filled
        else np.full(len(block.values), -1, np.int8)
        for name, block in blocks.items()
    ]
    is_ordered = all(factor.ordered for factor in factors)
    is_ordered &= numbers is not None or len(levels) == len(widest_first[0].levels)
    codes = np.concatenate(parts).astype(code_type(len(levels)))
    return replace(factors[0], values=codes, levels=levels, numbers=numbers, ordered=is_ordered)
