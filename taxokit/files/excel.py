"""Rows of an Excel workbook, with each cell as the text that people see."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from taxokit.extras import need
from taxokit.files.delimited import SAMPLE_ROWS, Rows
from taxokit.files.source import MAX_WHOLE, Source

SUFFIXES = (".xlsx", ".xlsm")
MAX_ROWS = 1 << 20
MAX_UNPACKED = 4 * MAX_WHOLE
MAX_BLANKS = 50_000_000
FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")


def samples(source: Source) -> dict[str, Rows]:
    """The first rows of the sheet asked for, or else of each visible one that has any."""
    with _workbook(source) as book:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        if source.sheet is not None and source.sheet not in sheets:
            raise source.error(f"It has no sheet {source.sheet!r}, only {list(sheets)}.")
        visible = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
        names = visible if source.sheet is None else [source.sheet]
        found = {name: next(_batches(source, sheets[name], SAMPLE_ROWS)) for name in names}
    return {name: rows for name, rows in found.items() if rows.cells}


def only_sheet(source: Source, names: list[str]) -> str:
    if not names:
        raise source.error("It is empty.")
    if len(names) > 1:
        raise source.error(f"It has the sheets {names}. Choose one with sheet=.")
    return names[0]


def read_rows(source: Source, sheet: str) -> Iterator[Rows]:
    with _workbook(source) as book:
        yield from _batches(source, book[sheet], MAX_ROWS)


@contextmanager
def _workbook(source: Source) -> Iterator[Any]:
    file = BytesIO(source.read())
    with source.parsing("an Excel workbook"):
        if sum(part.file_size for part in ZipFile(file).infolist()) > MAX_UNPACKED:
            raise source.error(f"It unpacks to more than {MAX_UNPACKED:,} bytes.")
        with warnings.catch_warnings(action="ignore"):  # they concern styles, and saving again
            book = need("openpyxl", "files").load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            yield book


def _batches(source: Source, sheet: Any, most: int) -> Iterator[Rows]:
    sheet.reset_dimensions()  # some programs state too small a size, which would cut off rows
    rows, size, blanks = Rows([], []), 0, 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > MAX_ROWS:
            raise source.error(f"A sheet can have at most {MAX_ROWS:,} rows.")
        cells = ["" if cell.value is None else _text(cell) for cell in row]
        # A row is padded up to its last cell, which takes a few bytes to put far to the right.
        blanks += len(cells) - 101 * (len(cells) - cells.count(""))
        if blanks > MAX_BLANKS:
            raise source.error("Its rows are almost all blank cells. Delete unused columns.", line)
        if text := "".join(cells).strip():
            rows.lines.append(line)
            rows.cells.append(cells)
            size += len(text) + len(cells)
        if len(rows.cells) == most or (most == MAX_ROWS and size >= source.block):
            yield rows
            rows, size = Rows([], []), 0
    yield rows


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # The number 110 in the format 0000 is the id 0110.
        if digits := FIXED_DIGITS.fullmatch(cell.number_format):
            text = f"{value:0{len(digits[0])}.{len(digits[2] or '')}f}"
            if float(text) == value:
                return text
        return str(value).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
