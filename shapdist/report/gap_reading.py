"""The result of a gap as its reader meets it."""

from functools import cached_property
from typing import NamedTuple

from shapdist.report.reading import NOISE_MARK, ModelReading, Reading
from shapdist.report.text import Format, aligned, joined, plain, span
from shapdist.schema.gap import FrontierModel, GapSummary
from shapdist.schema.model import ModelResult

NOT_JUSTIFIED = "That a gap is explained does not show what causes it, nor that it is justified."
# The models of the frontier that are shown lie this far apart, as a share of its width or its height.
_LEAST_DISTANCE = 0.08


class Whole(NamedTuple):
    """The observed gap, or a part of it that is no player's."""

    name: str
    value: float
    lower: float | None = None
    upper: float | None = None

    @property
    def may_be_zero(self) -> bool:
        return self.lower is not None and self.upper is not None and self.lower <= 0 <= self.upper


class GapReading(ModelReading):
    """A gap among all rows, or in one segment."""

    def __init__(self, record: ModelResult, noun: str = ModelReading.noun) -> None:
        """``noun`` is what a player is called."""
        super().__init__(record)
        assert record.gap
        self.noun = noun
        self.gap: GapSummary = record.gap
        self.is_adjusted = self.gap.kind == "adjusted"
        self.between = plain(self.gap.between)
        self.first, self.second = (f"“{plain(level)}”" for level in self.gap.levels)
        self.is_condition = self.gap.levels == ["False", "True"]
        if self.is_condition:
            self.first, self.second = "the rest", f"“{self.between}”"

    @cached_property
    def number(self) -> Format:
        return aligned([self.gap.observed, self.record.total, *(row.shapley for row in self.rows.values())])

    @property
    def has_baseline(self) -> bool:
        return self.record.baseline != 0

    @property
    def noise_label(self) -> str:
        return "may be 0"

    @property
    def noise_note(self) -> str:
        return f"{NOISE_MARK} Its interval holds 0."

    @property
    def withheld(self) -> list[str]:
        reason = self.bootstrap.withheld if self.bootstrap else None
        return [f"There are no intervals, and so no shares. {plain(reason)}"] if reason else []

    @property
    def title(self) -> str:
        record = self.record
        about = self.response if record.event is None else f"{self.response} ({plain(record.event)})"
        if record.segment is not None:
            about += f", {plain(record.by)} = {plain(record.segment)}"
        by = "" if self.is_condition else f" by {self.between}"
        return f"{about}: {record.family}, {self.gap.kind} gap{by}, {self.second} less {self.first}"

    @property
    def quantity(self) -> str:
        """What the two groups are compared in."""
        record = self.record
        if sizes := [f"“{plain(size)}”" for size in (record.trials, record.exposure) if size]:
            return f"the rate of “{self.response}” per unit of {' times '.join(sizes)}"
        if record.event is not None:
            return f"the share of rows in which “{self.response}” is “{plain(record.event)}”"
        return f"the mean of “{self.response}”"

    @property
    def observed(self) -> Whole:
        gap = self.gap
        return Whole("observed gap", gap.observed, gap.observed_lower, gap.observed_upper)

    @property
    def accounted(self) -> Whole:
        """What the baseline and the players account for together."""
        gap, name = self.gap, "explained" if self.is_adjusted else "predicted gap"
        return Whole(name, gap.explained, gap.explained_lower, gap.explained_upper)

    @property
    def left(self) -> Whole:
        gap, name = self.gap, "unexplained" if self.is_adjusted else "not predicted"
        return Whole(name, gap.unexplained, gap.unexplained_lower, gap.unexplained_upper)

    @property
    def baseline(self) -> Whole:
        """Without controls or an offset, it comes from a model that weighs the rows unlike a rate."""
        record, gap = self.record, self.gap
        causes = ["controls"] * bool(record.controls) + ["offset"] * bool(record.offset)
        name = joined(causes) or "weighting by the model"
        return Whole(name, record.baseline, gap.baseline_lower, gap.baseline_upper)

    def with_interval(self, value: float, lower: float | None, upper: float | None) -> str:
        """A figure as a sentence gives it."""
        bounds = "" if lower is None else f" ({self.interval}: {span(lower, upper, self.number)})"
        return self.number(value) + bounds

    @cached_property
    def gap_segments(self) -> dict[str, "GapReading"]:
        return {level: GapReading(own, self.noun) for level, own in self.record.whole_segments().items()}

    @cached_property
    def distinct_models(self) -> list[FrontierModel]:
        """Of the frontier, from the best fit down, the models that a reader can tell apart."""
        models = (self.record.frontier or [])[::-1]
        shown = models[:1]
        for model in models[1:]:
            gaps = abs(abs(shown[-1].gap) - abs(model.gap)) / abs(models[0].gap)
            if max(gaps, (shown[-1].fit - model.fit) / models[0].fit) >= _LEAST_DISTANCE:
                shown.append(model)
        return shown

    def described(self, model: FrontierModel, most: int = 6) -> str:
        """A model's players, by those that it has or by those that it lacks."""
        lacking = [self.name(player) for player in self.rows if player not in model.players]
        if not lacking or not model.players:
            return "none" if lacking else "all"
        if len(lacking) < len(model.players):
            return f"all but {joined(lacking, most)}"
        return f"only {joined(list(map(self.name, model.players)), most)}"


def gap_reading(reading: Reading) -> GapReading | None:
    """The reading of the same result as a gap, if it is one."""
    record = reading.record
    return GapReading(record, reading.noun) if isinstance(record, ModelResult) and record.gap else None
