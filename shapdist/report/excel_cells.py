"""Writing a workbook's cells: text that stays text, and full numbers in the format of their kind."""

from collections.abc import Callable, Iterable

import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from shapdist.report import text as texts
from shapdist.report.excel_columns import Kind

FORMATS = {Kind.RATIO: "0.000", Kind.SHARE: "0.0%", Kind.P: '[<0.001]"<0.001";0.000', Kind.COUNT: "#,##0"}


def format_for(largest: float, format_of: Callable[[Iterable[float]], texts.Format] = texts.aligned) -> str:
    """Excel's format for numbers up to this size, which shows the digits that ``format_of`` does."""
    shown = format_of([largest])(abs(largest))
    if "e" in shown:
        return "0.00E+00"
    decimals = len(shown.removesuffix("%").partition(".")[2])
    return f"#,##0.{'0' * decimals}".rstrip(".") + "%" * shown.endswith("%")


class Cells:
    """Writes into a workbook's sheets, and makes each of its formats once."""

    def __init__(self, book: Workbook) -> None:
        self.book = book
        self._styles: dict[str, Format] = {}

    def style(self, **properties: object) -> Format:
        if (key := repr(properties)) not in self._styles:
            self._styles[key] = self.book.add_format({"valign": "top"} | properties)
        return self._styles[key]

    def text(self, sheet: Worksheet, row: int, column: int, text: str, **properties: object) -> None:
        # Without the prefix, Excel would make a formula of such a cell as soon as someone edits it.
        prefix = {"quote_prefix": True} if text.lstrip().startswith(("=", "+", "-", "@")) else {}
        style = self.style(**properties, **prefix)
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take the whole for XML of its own.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], style)
        else:
            # The general `write` takes "{=…}" for an array formula, whatever the workbook's options say.
            sheet.write_string(row, column, text, style)

    def value(self, sheet: Worksheet, row: int, column: int, value: object, shown: str | None) -> None:
        """Write a table's cell. A number without a format to be ``shown`` in gets four digits."""
        if isinstance(value, bool):
            self.text(sheet, row, column, "yes" if value else "no", align="right")
        elif isinstance(value, str):
            self.text(sheet, row, column, value, text_wrap=True)
        elif isinstance(value, int | float) and not pd.isna(value):
            sheet.write_number(row, column, value, self.style(num_format=shown or format_for(value)))
