"""The printed tables as LaTeX floats, which need the booktabs package."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from shapdist.config.wording import listed, quoted
from shapdist.errors import InputError
from shapdist.report.markup import latex_text, lines_of
from shapdist.report.table import Row, Table
from shapdist.report.text import with_digits

_MOST_DIGITS = 15
# A float cannot run over a page, and a cell of an `l` column is never wrapped.
_ROWS_AT_ONCE, _LONGEST_WORDS = 36, 32
# About so many characters of a table fit on a line.
_LINE = 72


@dataclass(frozen=True)
class LatexOptions:
    """The keywords of `Result.to_latex`."""

    table: str | None = None
    digits: int | None = None
    columns: Sequence[str] | Mapping[str, str] | None = None
    caption: str | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        if self.digits is not None and (type(self.digits) is not int or not 0 <= self.digits <= _MOST_DIGITS):
            raise InputError(f"digits: must be a whole number from 0 to {_MOST_DIGITS}, not {self.digits!r}.")
        if self.label is not None and not re.fullmatch(r"[\w:./+-]+", self.label, re.ASCII):
            raise InputError(
                f"label: {quoted(self.label)} cannot be a label. Use letters, digits and the signs : . - _, "
                "as in tab:shapley."
            )


def latex(tables: Callable[[], list[Table]], warnings: Iterable[str], options: LatexOptions) -> str:
    """Those of the ``tables`` that the options ask for, made with their digits. Warnings follow the first."""
    with with_digits(options.digits):
        first, *others = _chosen(tables(), options.table)
    if options.columns is not None:
        first = _with_columns(first, options.columns)
    first = replace(
        first,
        title=first.title if options.caption is None else options.caption,
        notes=[*first.notes, *(f"Warning: {warning}" for warning in warnings)],
    )
    floats = []
    for number, table in enumerate([first, *others], 1):
        label = options.label and (options.label if number == 1 else f"{options.label}-{number}")
        floats += [_float(block, label) for block in _blocks(table)]
    return "\n\n".join(floats)


def _place_of(words: str, names: Sequence[str], key: str) -> int:
    """The place of the name that is these words, or else of the only one that has them."""
    wanted = str(words).strip().casefold()
    found = [place for place, name in enumerate(names) if wanted == name.casefold()]
    found = found or [place for place, name in enumerate(names) if wanted in name.casefold()]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{key}: {quoted(words)} could be {listed(names[at] for at in found)}. Choose one.")
    raise InputError(f"{key}: there is no {quoted(words)}. Choose from {listed(filter(None, names), 40)}.")


def _chosen(tables: list[Table], words: str | None) -> list[Table]:
    if words is None:
        return tables
    # The main table's title names the model, and so differs from run to run.
    return [tables[_place_of(words, ["main", *(table.title for table in tables[1:])], "table")]]


def _with_columns(table: Table, columns: Sequence[str] | Mapping[str, str]) -> Table:
    """The table with these columns. The one that names the rows comes first, unless it is among them."""
    wanted = [columns] if isinstance(columns, str) else columns
    headings = {}
    for words in wanted:
        place = _place_of(words, table.header, "columns")
        headings[place] = columns[words] if isinstance(columns, Mapping) else table.header[place]
    if table.names not in headings:
        headings = {table.names: table.header[table.names]} | headings
    places = list(headings)

    def kept(rows: Sequence[Row]) -> list[Row]:
        return [[row[place] for place in places] for row in rows]

    return replace(
        table,
        header=list(headings.values()),
        rows=kept(table.rows),
        footer=kept(table.footer),
        names=places.index(table.names),
        words={new for new, old in enumerate(places) if old in table.words},
    )


def _blocks(table: Table) -> Iterator[Table]:
    """The table in parts that each fit on a page. The first has the title, and the last has the notes."""
    for narrow in table.in_blocks(table.columns_at_once):
        starts = range(0, max(len(narrow.rows), 1), _ROWS_AT_ONCE)
        for start in starts:
            block = replace(narrow, rows=narrow.rows[start : start + _ROWS_AT_ONCE])
            block = block.untitled() if start else block
            yield block if start == starts[-1] else replace(block, notes=(), footer=())


def _float(table: Table, label: str | None) -> str:
    head, *body = (rf"{line} \\" for line in lines_of(table, latex_text, " & "))
    if table.footer:
        body.insert(len(table.rows), r"\midrule")
    lines = [r"\begin{table}", r"\centering"]
    # A label refers to the caption before it.
    if table.title:
        lines += [rf"\caption{{{latex_text(table.title)}}}", *([rf"\label{{{label}}}"] if label else [])]
    columns = "".join(_alignment(table, column) for column in range(len(table.header)))
    lines += _size(table)
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body]
    lines += [r"\bottomrule", r"\end{tabular}"]
    lines += [rf"\par{{\footnotesize {latex_text(note)}\par}}" for note in table.notes]
    return "\n".join([*lines, r"\end{table}"])


def _size(table: Table) -> list[str]:
    """The commands that make a wide table fit between the margins of an article."""
    columns = zip(table.header, *table.rows, *table.footer, strict=True)
    width = sum(min(max(len(str(cell)) for cell in column), _LONGEST_WORDS) + 2 for column in columns)
    if width <= _LINE:
        return []
    return [r"\small" if width <= 1.2 * _LINE else r"\footnotesize", r"\setlength{\tabcolsep}{4pt}"]


def _alignment(table: Table, column: int) -> str:
    if not table.holds_words(column):
        return "r"
    is_long = any(len(str(row[column])) > _LONGEST_WORDS for row in table.rows)
    return r"p{0.3\linewidth}" if is_long else "l"
