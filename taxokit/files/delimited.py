"""Rows of CSV, TSV and their like."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from taxokit.files.source import BLOCK, MAX_LINE, Source

DELIMITERS = "\t;,|"
SAMPLE_ROWS = 100
# A cell as a CSV writer quotes it. The text may end inside one.
QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]++|"")*+(?:"(?=[\t\n])|\Z)')


class Rows(NamedTuple):
    """Rows of cells, and the line on which each starts."""

    lines: list[int]
    cells: list[list[str]]

    def filled(self) -> "Rows":
        """Without the blank rows."""
        keep = list(map(str.strip, map("".join, self.cells)))
        if all(keep):
            return self
        at = [row for row, text in enumerate(keep) if text]
        return Rows([self.lines[row] for row in at], [self.cells[row] for row in at])

    def after(self, rows: int) -> "Rows":
        return Rows(self.lines[rows:], self.cells[rows:])


def sample(source: Source, delimiter: str, spaced: bool = True) -> Rows:
    """The first rows as this delimiter would cut them, forgiving any fault."""
    rows, line = Rows([], []), 1
    quoting: Any = csv.QUOTE_NONE if source.quoted is False else csv.QUOTE_MINIMAL
    lines = source.head.split("\n")
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=spaced)
    with suppress(csv.Error):
        for row in islice(reader, 10 * SAMPLE_ROWS):
            rows.lines.append(line)
            rows.cells.append(row)
            line = reader.line_num + 1
    rows = rows.filled()
    return Rows(rows.lines[:SAMPLE_ROWS], rows.cells[:SAMPLE_ROWS])


def has_quoting(source: Source, delimiter: str) -> bool:
    """Whether quotes wrap cells. Spreadsheets quote TSV, but most programs write it bare."""
    if source.quoted is not None or delimiter != "\t":
        return source.quoted is not False
    block = next((block for _, block in source.blocks(BLOCK) if '"' in block), "")
    joins_rows = any("\t" in cell and "\n" in cell for cell in QUOTED_CELL.findall(block))
    return bool(block) and not joins_rows and '"' not in QUOTED_CELL.sub("", block)


def read_rows(source: Source, delimiter: str, quoted: bool, spaced: bool) -> Iterator[Rows]:
    """The rows that are not blank, about a block at a time."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))  # the module has no other way
    fed = 0

    def feed() -> Iterator[list[str]]:
        nonlocal fed
        for _, block in source.blocks():
            lines = [line + "\n" for line in block[:-1].split("\n")]
            fed += len(lines)
            yield lines

    reader = csv.reader(
        chain.from_iterable(feed()),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=spaced,
        strict=True,
    )
    lines, cells, stop = [1], [], 0
    try:
        for row in reader:
            cells.append(row)
            lines.append(reader.line_num + 1)
            if lines[-1] > (stop := stop or fed):
                yield Rows(lines[:-1], cells).filled()
                lines, cells, stop = lines[-1:], [], 0
    except csv.Error as error:
        raise source.error(
            f"A quote is not closed, or text follows it ({error}). If quotes are part of the "
            "text, pass quoted=False.",
            lines[-1],
        ) from None
    yield Rows(lines[:-1], cells).filled()
