"""What the sign of an effect means, in the response's own words."""

from shapdist.families.catalog import family_of
from shapdist.report.reading import ModelReading
from shapdist.report.text import plain


def classes_of(reading: ModelReading) -> list[str]:
    """The labels of the response's classes. A run that 0.1.0 stored has them only with its diagnostics."""
    record = reading.record
    return list(record.classes or (record.diagnostics and record.diagnostics.confusion) or ())


def up_and_down(reading: ModelReading, of_class: str | None = None) -> tuple[str, str]:
    """What a higher response is called, and what a lower one is, to follow "goes with"."""
    record, response = reading.record, f"“{reading.response}”"
    classes = [f"“{plain(label)}”" for label in classes_of(reading)]
    if of_class is not None:
        what = f"odds of “{plain(of_class)}” against {classes[0] if classes else 'the first class'}"
        return f"higher {what}", f"lower {what}"
    if record.events is not None:
        return "an earlier event", "a later event"
    if family_of(record.family).has_thresholds and classes:
        return f"an answer nearer {classes[-1]}", f"an answer nearer {classes[0]}"
    if record.part == "zero":
        response = f"chance that {response} is above 0"
    elif record.event is not None:
        response = f"chance that {response} is “{plain(record.event)}”"
    return f"a higher {response}", f"a lower {response}"


def plus_and_minus(reading: ModelReading, of_class: str | None = None) -> tuple[str, str]:
    """What a coefficient above 0 goes with, and what one below 0 does. An inverse link turns them round."""
    up, down = up_and_down(reading, of_class)
    return (down, up) if (reading.record.link or "").startswith("inverse") else (up, down)


def sign_note(reading: ModelReading, of_class: str | None = None) -> str:
    """A sentence on how to read the signs of coefficients."""
    plus, minus = plus_and_minus(reading, of_class)
    return (
        f"An effect above 0 means that a higher value, or the level that is named, goes with {plus}. "
        f"One below 0 goes with {minus}."
    )
