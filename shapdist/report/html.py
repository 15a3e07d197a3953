"""The page's blocks and templates."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import jinja2

from shapdist.report.printed import ON_SCREEN, printed_tables
from shapdist.report.reading import AnyReading
from shapdist.report.table import Table
from shapdist.report.text import plain


@dataclass(frozen=True)
class Picture:
    """A chart. A screen reader calls it by its section's title and its own, and then reads its caption."""

    title: str
    svg: str
    caption: str = ""
    wide_svg: str = ""
    """The same plot across the page, for all but phones."""
    verdict: str = ""
    """What the plot shows, which stands above it. The caption says how to read it."""


@dataclass(frozen=True)
class Verdict:
    """The paragraph that answers a section's question."""

    text: str


@dataclass(frozen=True)
class Definitions:
    """Words, each with its meaning."""

    meanings: Mapping[str, str]


@dataclass(frozen=True)
class Fold:
    """What only a specialist needs. The reader opens it by its title, and it is open in print."""

    title: str
    blocks: Sequence["Block"]


Block = str | Verdict | Table | list[Picture] | Definitions | Fold
"""A string is a paragraph, and a list holds pictures side by side."""


@dataclass(frozen=True)
class Section:
    """A heading with its blocks. The page's contents link to it."""

    title: str
    blocks: Sequence[Block]


def _anchors(titles: Iterable[str]) -> list[str]:
    """For each title, an id that no other has. It is made of the title's words before any colon."""
    found, uses = [], Counter({"warnings": 1, "for-the-auditor": 1})
    for title in titles:
        words = "-".join(re.findall(r"[a-z0-9]+", title.partition(":")[0].lower())) or "section"
        uses[words] += 1
        found.append(words if uses[words] == 1 else f"{words}_{uses[words]}")
    return found


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shapdist.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"plain": plain, "anchors": _anchors, "kind": lambda block: type(block).__name__}
    return environment.get_template(name)


def notebook_html(reading: AnyReading) -> str:
    """The printed tables, which take their look from the notebook."""
    return template("notebook.html").render(
        tables=printed_tables(reading, ON_SCREEN), warnings=reading.warnings
    )
