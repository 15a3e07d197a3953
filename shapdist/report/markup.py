"""Text that stays text in Markdown and in LaTeX, and tables as Markdown."""

import re
from collections.abc import Callable, Iterable

from rich.cells import cell_len

from shapdist.report.table import Table
from shapdist.report.text import plain

# An underscore inside a word is no emphasis, and is left as it is for the sake of names like claim_count.
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|$&~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a row's \\, a bracket or a star would be read as its argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "†": r"\dag{}",
        "²": r"\textsuperscript{2}",
        "×": r"$\times$",
        "▲": r"$\uparrow$",
        "▼": r"$\downarrow$",
        "χ": r"$\chi$",
        "–": "--",
        "“": "``",
        "”": "''",
        "\u00a0": "~",
    }
)


def markdown_text(text: object) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", plain(text))


def latex_text(text: object) -> str:
    return re.sub(r"(?<![^\s~])-(?=\d)", "$-$", plain(text).translate(_LATEX))


def markdown(tables: Iterable[Table], warnings: Iterable[str] = ()) -> str:
    blocks = []
    for table in tables:
        head, *body = lines_of(table, markdown_text, " | ")
        rule = (":--" if table.holds_words(column) else "--:" for column in range(len(table.header)))
        grid = "\n".join(f"| {line} |" for line in [head, " | ".join(rule), *body])
        blocks += [f"**{markdown_text(table.title).strip()}**", grid, *map(markdown_text, table.notes)]
    return "\n\n".join([*blocks, *(f"Warning: {markdown_text(warning)}" for warning in warnings)])


def lines_of(table: Table, escaped: Callable[[object], str], between: str) -> list[str]:
    """The header and the rows, padded so that the source is readable too."""
    rows = [[escaped(cell) for cell in row] for row in [table.header, *table.rows, *table.footer]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, column: int) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return cell + space if table.holds_words(column) else space + cell

    return [between.join(padded(cell, column) for column, cell in enumerate(row)) for row in rows]
