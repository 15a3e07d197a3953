"""A model's result in the words and units of a reader who is no statistician."""

import math
import re
from collections.abc import Iterable
from functools import cached_property

from shapdist.report.reading import NOISE_MARK, AnyReading, ModelReading
from shapdist.report.text import Format, fixed, joined, plain

_LOG_OF = re.compile(r"log\(([^()]+)\)")


class PlainReading(ModelReading):
    """What the page shows. It calls a player a predictor, and gives a fraction of the error in percent."""

    noun = "predictor"
    is_plain = True

    @property
    def in_percent(self) -> bool:
        return self.held_out or "absolute importance" in self.allows

    def format_of(self, values: Iterable[float | None]) -> Format:
        if not self.in_percent:
            return super().format_of(values)
        largest = max((abs(value) for value in values if value), default=1.0)
        return fixed(min(max(-math.floor(math.log10(largest)) - 1, 1 + (largest < 0.1)), 4), "%")

    @property
    def scale(self) -> str:
        if self.held_out:
            return "cut in error"
        return "variation explained" if self.in_percent else self.measure

    @cached_property
    def held_fixed(self) -> list[str]:
        """What the offset and the controls are called. An offset such as log(tariff) is called “tariff”."""
        record, names = self.record, []
        if record.offset:
            logged = _LOG_OF.fullmatch(record.offset)
            names.append(self.labels.get(record.offset, logged[1] if logged else record.offset))
        return [
            plain(name) for name in names + [self.labels.get(name, name) for name in record.controls or ()]
        ]

    @property
    def fixed(self) -> str:
        """Those names as a sentence lists them, or nothing."""
        return joined([f"“{name}”" for name in self.held_fixed], 4)

    @property
    def fixed_briefly(self) -> str:
        """The one name, or a phrase that stands for several."""
        return self.fixed if len(self.held_fixed) == 1 else "what is held fixed"

    @property
    def without_predictors(self) -> str:
        """What the model with no predictor goes by."""
        if self.held_fixed:
            return self.fixed_briefly
        record = self.record
        what = "risk" if record.events is not None else "rate" if record.exposure else "prediction"
        return f"one {what} for " + (f"each “{plain(record.strata)}”" if record.strata else "all rows")

    @property
    def matters(self) -> str:
        """What a predictor that passes its test is shown to do, to follow "is shown to"."""
        if self.held_fixed:
            return f"add to {self.fixed_briefly}"
        return "improve the predictions" if self.held_out else "matter"

    @property
    def noise_label(self) -> str:
        return "may be chance"

    @property
    def noise_note(self) -> str:
        why = (
            "its gain on unseen rows may be 0 or less"
            if self.held_out
            else "random numbers could gain as much"
        )
        return f"{NOISE_MARK} Not shown to {self.matters}: {why}."


def in_plain_words(reading: AnyReading) -> AnyReading:
    """The reading that the page uses. Only a model's differs from the terminal's."""
    return PlainReading(reading.record) if type(reading) is ModelReading else reading
