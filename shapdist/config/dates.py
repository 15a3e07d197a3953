"""The placeholders of a run's day: {date}, {date:%Y-%m} and {date - 12 months}."""

import calendar
import datetime as dt
import re

from shapdist.config.wording import quoted
from shapdist.errors import InputError

# All that is meant as such a placeholder, even if it is written wrongly.
DATE_PLACEHOLDER = re.compile(r"\{date(?!\w)[^{}]*\}")

_PARTS = re.compile(
    r"\{date *(?:(?P<sign>[-+]) *(?P<count>\d{1,6}) *(?P<unit>day|week|month|year)s? *)?"
    r"(?::(?P<format>.*))?\}"
)
# The codes of strftime that name a day, and mean the same on every system.
_FORMAT = re.compile(r"[^%\"'`]*(?:%[YymdjbBGVu][^%\"'`]*)+")
_IN_CONDITION = re.compile(rf"""("[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’|`[^`]*`)|{DATE_PLACEHOLDER.pattern}""")
_LITERAL = re.compile(r"\d+|\d{4}-\d\d-\d\d")


def date_value(placeholder: str, day: dt.date) -> dt.date | str:
    """What one placeholder, with its braces, stands for: a date, or text where it has a format."""
    parts = _PARTS.fullmatch(placeholder)
    if parts is None:
        raise InputError(
            f"{quoted(placeholder)} is not understood. Write {{date}}, {{date:%Y-%m}} or "
            "{date - 12 months}, with days, weeks, months or years."
        )
    if parts["unit"]:
        try:
            day = _shifted(day, int(parts["sign"] + parts["count"]), parts["unit"])
        except (ValueError, OverflowError):
            raise InputError(f"{quoted(placeholder)} is a day that no calendar has. Shift it less.") from None
    if parts["format"] is None:
        return day
    if not _FORMAT.fullmatch(parts["format"]):
        raise InputError(
            f"{quoted(placeholder)} has no format of a day. Use %Y for the year, %m for the month and %d for "
            "the day, as in {date:%Y-%m}; or %y, %b, %B, %j, %G, %V and %u."
        )
    return day.strftime(parts["format"])


def dated(text: str, day: dt.date) -> str:
    """The text, with the day in each of its placeholders."""
    return DATE_PLACEHOLDER.sub(lambda found: str(date_value(found[0], day)), text)


def dated_condition(text: str, day: dt.date) -> str:
    """Likewise for a condition, where a month gets quotes, since 2030-01 alone would be a subtraction."""

    def literal(found: re.Match[str]) -> str:
        value = dated(found[0], day)
        is_in_name = re.search(r"\w", text[max(found.start() - 1, 0) : found.start()])
        # The day may follow the placeholder, as in {date:%Y-%m}-01.
        is_literal = any(map(_LITERAL.fullmatch, (value, value + text[found.end() :][:3])))
        return value if found[1] or is_in_name or is_literal else f'"{value}"'

    return _IN_CONDITION.sub(literal, text)


def _shifted(day: dt.date, count: int, unit: str) -> dt.date:
    """A day so many units later. One that its new month lacks becomes that month's last."""
    if unit in ("day", "week"):
        return day + dt.timedelta(days=count * (7 if unit == "week" else 1))
    year, month = divmod(12 * day.year + day.month - 1 + count * (12 if unit == "year" else 1), 12)
    return dt.date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
