"""What moved between two results."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

import pandas as pd
from rich.console import RenderableType

from shapdist.config.wording import counted
from shapdist.errors import InputError
from shapdist.report import differences, markup, moves, terminal
from shapdist.report.feeds import failed_feeds
from shapdist.report.moves import Move, MoveTest
from shapdist.report.ranking import any_given
from shapdist.report.reading import ModelReading, Reading, reading_of
from shapdist.report.table import Cell, Table, from_columns
from shapdist.report.text import ABSENT, aligned, joined, plain
from shapdist.schema.kinds import AnyResult

FALSE_ALARMS = 0.05
# Where no value's replicates correlate by this much, the runs have few ids in common.
_LEAST_CORRELATION = 0.25


def compare(before: AnyResult, after: AnyResult, false_alarms: float = FALSE_ALARMS) -> "Comparison":
    """Each player's change in Shapley value from one result to another, and whether it is beyond noise.

    ``false_alarms`` is the chance of calling any move real when nothing has changed.
    """
    old, new = reading_of(before), reading_of(after)
    if old.measure != new.measure:
        problem = f"These runs cannot be compared: one splits {old.measure}, the other {new.measure}."
        fix = " `shapdist report --measure` puts a run under another."
        raise InputError(problem + fix if before.kind == after.kind else problem)
    return Comparison(old, new, false_alarms)


def _frame(rows: Mapping[str, Move], index: str) -> pd.DataFrame:
    types = {field.name: "float64" for field in fields(Move)}
    types |= {"beyond_noise": "boolean", "rank_before": "Int64", "rank_after": "Int64"}
    frame = pd.DataFrame(map(vars, rows.values()), pd.Index(rows, name=index), list(types))
    return frame.astype(types)


def _beyond_noise(rows: Mapping[str, Move]) -> list[str]:
    return [name for name, row in rows.items() if row.beyond_noise]


class Comparison:
    """Two results side by side.

    Attributes
    ----------
    paired
        Whether the runs' replicates are paired, so that the test allows for the rows that they share.
    feeds
        By column, a sentence that says that it is missing, or the same, in far more rows than before.
    segments
        The comparison of each segment that both runs have.
    of_players
        The players' moves by name, the largest first.
    of_groups
        The same for the groups.
    of_gap
        The move of a gap's unexplained part.
    """

    def __init__(self, before: Reading, after: Reading, false_alarms: float) -> None:
        self._before, self._after = before, after
        self._why_unpaired = differences.why_unpaired(before.record, after.record)
        self.paired = False
        self.feeds: dict[str, str] = {}
        self.segments: dict[str, Comparison] = {}
        if isinstance(before, ModelReading) and isinstance(after, ModelReading):
            self.paired, self.feeds = not self._why_unpaired, failed_feeds(before.record, after.record)
            levels = [level for level in after.segments if level in before.segments]
            if levels and before.record.by == after.record.by:
                # However many the segments are, they take only half of the false alarms from the whole.
                false_alarms /= 2
                self.segments = {
                    level: Comparison(
                        before.segments[level], after.segments[level], false_alarms / len(levels)
                    )
                    for level in levels
                }
        # Chance gains shrink as rows are added, so they would pass for a move.
        self._is_net = is_net = all(
            any_given(row.corrected for row in reading.figures.values()) for reading in (before, after)
        )
        players = moves.of_players(before, is_net), moves.of_players(after, is_net)
        groups = moves.of_groups(before, is_net), moves.of_groups(after, is_net)
        if differences.grouping(before) != differences.grouping(after):
            groups = {}, {}
        left = moves.of_gap(before), moves.of_gap(after)
        tests = sum(len(old.keys() & new.keys()) for old, new in (players, groups, left))
        self._test = MoveTest(false_alarms / max(tests, 1), self.paired, not self._why_unpaired)
        self.of_players, self.of_groups = self._test.moves(*players), self._test.moves(*groups)
        self.of_gap = self._test.moves(*left)
        rows = [*self.of_players.values(), *self.of_gap.values()]
        self._number = aligned(value for row in rows for value in (row.before, row.after))

    @property
    def table(self) -> pd.DataFrame:
        """One row a player, the largest change first."""
        return _frame(self.of_players, "player")

    @property
    def groups(self) -> pd.DataFrame:
        """Likewise for the groups of several players."""
        return _frame(self.of_groups, "group")

    @property
    def moved(self) -> list[str]:
        """The players that moved beyond noise."""
        return _beyond_noise(self.of_players)

    @property
    def gone(self) -> list[str]:
        """The players that only the earlier run has."""
        return [player for player in self._before.order if player not in self._after.rows]

    @property
    def flagged(self) -> list[str]:
        """The names of all that raises the alarm, here or in a segment."""
        names = [*self.moved, *_beyond_noise(self.of_groups), *_beyond_noise(self.of_gap), *self.gone]
        names += [*self.feeds, *(name for segment in self.segments.values() for name in segment.flagged)]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def alarm(self) -> bool:
        """Whether anything moved beyond noise, a player is gone, or a feed has failed."""
        return bool(self.flagged or self.feeds)

    @property
    def is_conclusive(self) -> bool:
        """Whether each player that both runs have is known either to have moved or to be within noise."""
        shared = [row for row in self.of_players.values() if row.change is not None]
        return bool(shared) and all(row.beyond_noise is not None for row in shared)

    def _name(self, player: str) -> str:
        return (self._after if player in self._after.rows else self._before).name(player)

    def _described(self, name: str, row: Move) -> str:
        way = "rose" if (row.change or 0) > 0 else "fell"
        return f"{name} {way} from {self._number(row.before)} to {self._number(row.after)}"

    def _real_moves(self) -> list[str]:
        named = [(f"“{self._name(player)}”", self.of_players[player]) for player in self.moved]
        named += [
            (f"the group “{plain(name)}”", self.of_groups[name]) for name in _beyond_noise(self.of_groups)
        ]
        named += [(f"the part that is {name}", self.of_gap[name]) for name in _beyond_noise(self.of_gap)]
        return [self._described(*each) for each in named]

    def _verdict(self) -> str:
        rows, noun = self.of_players, self._after.noun
        shared = [player for player, row in rows.items() if row.change is not None]
        if not shared:
            return f"The runs have no {noun} in common."
        if real := self._real_moves():
            return f"Beyond noise, {joined(real, 4)}."
        if not any(row.change for row in (rows[shared[0]], *self.of_gap.values())):
            return f"No {noun} moved. The values are the very same, as from the same data."
        largest = f"The largest move: {self._described(f'“{self._name(shared[0])}”', rows[shared[0]])}."
        if rows[shared[0]].se is None:
            return f"{largest} Without intervals, it may be noise."
        if self._why_unpaired:
            return (
                f"{largest} Two separate samples could differ by as much, but if the runs share rows, it may "
                f"well be real. {self._why_unpaired}"
            )
        line = f"No {noun} moved beyond noise"
        if untested := [player for player in shared if rows[player].se is None]:
            return f"{line}, but {self._after.named(untested, 4)} could not be tested."
        if self.paired and max(row.correlation or 0 for row in rows.values()) < _LEAST_CORRELATION:
            return (
                f"{line}, if the runs share few rows or none, as their ids say. Ids that change from run to "
                "run would hide a move."
            )
        return f"{line}."

    def summarised(self, *, names_segments: bool) -> str:
        """The summary. A segment's name is a value of the data, and so may have to be left out."""
        lines = [*self.feeds.values(), self._verdict()]
        if changes := differences.of_model(self._before, self._after):
            lines[:0] = ["The runs are of different models, which may move the values.", *changes]
        moved = {level: real for level, each in self.segments.items() if (real := each._real_moves())}
        if moved and names_segments:
            where = [f"in “{plain(level)}”, {joined(real, 2)}" for level, real in list(moved.items())[:3]]
            lines.append(f"Among the segments, beyond noise: {'; '.join(where)}.")
            lines += [f"There are moves in {len(moved) - 3:,} more."] if len(moved) > 3 else []
        elif moved:
            lines.append(f"There are moves beyond noise in {counted(len(moved), 'segment')}.")
        if new := [player for player in self._after.order if player not in self._before.rows]:
            lines.append(f"New: {self._after.named(new, 4)}.")
        if self.gone:
            lines.append(f"Gone: {self._before.named(self.gone, 4)}.")
        return " ".join(lines)

    @property
    def summary(self) -> str:
        """What moved, in one line."""
        return self.summarised(names_segments=True)

    def _columns(self, heading: str, names: list[str], rows: list[Move]) -> dict[str, Sequence[str | Cell]]:
        number = self._number
        columns: dict[str, Sequence[str | Cell]] = {
            heading: names,
            "before": [number(row.before) for row in rows],
            "after": [number(row.after) for row in rows],
            "change": [number(row.change) for row in rows],
        }
        if any(row.rank_before or row.rank_after for row in rows):
            columns["rank"] = [f"{row.rank_before or ABSENT} to {row.rank_after or ABSENT}" for row in rows]
        if any_given(row.se for row in rows):
            columns["standard error"] = [number(row.se) for row in rows]
            columns["beyond noise"] = [
                Cell("yes", 1, "high" if (row.change or 0) > 0 else "low")
                if row.beyond_noise
                else ("unknown" if row.beyond_noise is None else "no")
                for row in rows
            ]
        return columns

    def _of_players(self, title: str, notes: list[str]) -> Table:
        rows, noun = list(self.of_players.values()), self._after.noun
        columns = self._columns("player", list(map(self._name, self.of_players)), rows)
        if "beyond noise" in columns:
            limit = f"Beyond noise: by more than {self._test.limit:.1f} standard errors, which allows for"
            notes = [*notes, f"{limit} the number of tests."]
            if self._why_unpaired:
                notes[-1] += " They are those of separate samples, and too large where the runs share rows."
        sums = [sum(row.before or 0 for row in rows), sum(row.after or 0 for row in rows)]
        footer = [f"all {noun}s", *map(self._number, [*sums, sums[1] - sums[0]])]
        table = from_columns(title, columns, notes)
        return replace(table, footer=[footer + [""] * (len(columns) - len(footer))])

    def tables(self, *, names_segments: bool = True) -> list[Table]:
        """The players, any groups, and each segment in which something moved."""
        what = "Shapley values"
        if self._before.corrected or self._after.corrected:
            what = f"{'corrected' if self._is_net else 'raw'} {what}"
        notes = [
            self.summarised(names_segments=names_segments),
            *differences.of_rows(self._before, self._after),
        ]
        shown = [self._of_players(f"Change in {what}: {self._after.measure}", notes)]
        if groups := self.of_groups:
            columns = self._columns("group", list(map(plain, groups)), list(groups.values()))
            shown.append(from_columns("Change in the groups' values", columns))
        if left := self.of_gap:
            columns = self._columns("part", list(left), list(left.values()))
            shown.append(from_columns("Change in the rest of the gap", columns))
        for level, segment in self.segments.items():
            if names_segments and segment.alarm:
                shown.append(segment._of_players(f"In the segment “{plain(level)}”", [segment._verdict()]))
        return shown

    def to_markdown(self) -> str:
        return markup.markdown(self.tables())

    def __rich__(self) -> RenderableType:
        return terminal.render_tables(self.tables())

    def __repr__(self) -> str:
        return terminal.as_text(self.__rich__())
