"""Sentences that say which model a result is of, and which rows it was fitted to."""

from shapdist.config.wording import counted
from shapdist.families.catalog import family_of
from shapdist.report.specification import MODEL_KEYS, as_text, specification
from shapdist.report.text import joined, plain
from shapdist.schema.game import FunctionResult
from shapdist.schema.model import ModelResult


def model_and_rows(record: ModelResult | FunctionResult) -> list[str]:
    """A line on the model, where it has more than its players, and a line on the rows."""
    if isinstance(record, FunctionResult):
        return [f"Controls: {plain(as_text(record.controls))}."] if record.controls else []
    return [line for line in (model_line(record), rows_line(record)) if line]


def model_line(record: ModelResult) -> str:
    about = [f"{MODEL_KEYS[key].capitalize()}: {plain(text)}." for key, text in specification(record).items()]
    if record.link not in (None, family_of(record.family).default_link):
        about.insert(0, f"Link: {record.link}.")
    return " ".join(about)


def rows_line(record: ModelResult) -> str:
    rows, read, tested = record.rows, record.rows_read, record.rows_test
    if rows is None:
        return ""
    counts = {
        "filtered out": record.rows_filtered or 0,
        "dropped for missing values": record.rows_dropped or 0,
        "removed as outliers": record.rows_outliers or 0,
    }
    if read is not None:
        counts["left out for having no weight"] = read - sum(counts.values()) - rows
    text = f"{counted(rows)} analysed"
    if record.events is not None:
        text += f", with {counted(round(record.events), 'event')}"
        text += " by their weights" if record.sampling_weights else ""
    if tested is not None:
        text += f" ({rows - tested:,} for training, {tested:,} for testing)"
    if left_out := [f"{count:,} {what}" for what, count in counts.items() if count]:
        text += f"{f', of {read:,} read' if read else ''}: {joined(left_out)}"
    return f"{text}."
