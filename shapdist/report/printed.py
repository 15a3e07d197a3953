"""Which tables stand for a result in a terminal, a notebook, Markdown and LaTeX."""

from typing import TYPE_CHECKING

from shapdist.report import tables
from shapdist.report.reading import Reading
from shapdist.report.table import Table

if TYPE_CHECKING:
    from shapdist.results.result import Result


def printed_tables(result: "Result") -> list[Table]:
    reading, content = Reading(result), result.content
    shown = [tables.importance(reading)]
    if content.get("interactions"):
        shown.append(tables.interactions(reading, 10))
    if "groups" in content:
        shown.append(tables.groups(reading))
    return shown + [tables.side_by_side(reading, key) for key in ("parts", "segments") if content.get(key)]
