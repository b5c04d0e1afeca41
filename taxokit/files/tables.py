"""Opens any kind of table as a header and runs of columns."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from taxokit.files import delimited, excel, records
from taxokit.files.delimited import Rows
from taxokit.files.records import Columns
from taxokit.files.source import Source

MAX_CELLS = 50_000_000


class Table(NamedTuple):
    header: list[str]
    chunks: Callable[[], Iterator[Columns]]
    delimiter: str | None = None


def key(name: str) -> str:
    """A column's name without regard to case or stray spaces."""
    return " ".join(name.casefold().split())


def open_table(source: Source, form: str, inputs: set[str], labels: set[str]) -> Table:
    """The keys of the columns looked for, inputs and labels, mark the header."""
    if form == "parquet":
        return Table(records.parquet_names(source), lambda: records.parquet_columns(source))
    if form == "jsonl":
        keys = records.json_keys(source)
        return Table(keys, lambda: _json_columns(source, keys))
    if form == "excel":
        return _open_sheet(source, inputs | labels)
    return _open_text(source, inputs | labels, inputs)


def _open_sheet(source: Source, wanted: set[str]) -> Table:
    found = {name: _find_header(rows, wanted) for name, rows in excel.samples(source).items()}
    most = max((header.matches for header in found.values()), default=0)
    sheet = excel.only_sheet(source, [name for name in found if found[name].matches == most])
    header = found[sheet]
    return Table(header.names, lambda: _columns(source, excel.read_rows(source, sheet), header))


def _open_text(source: Source, wanted: set[str], inputs: set[str]) -> Table:
    samples = {d: delimited.sample(source, d) for d in source.delimiter or delimited.DELIMITERS}
    found = {d: _find_header(rows, wanted) for d, rows in samples.items() if rows.cells}
    if not found:
        raise source.error("It is empty.")
    delimiter = max(found, key=lambda d: (found[d].matches, len(found[d].names) > 1, found[d].fit))
    header, quoted = found[delimiter], delimited.has_quoting(source, delimiter)
    # A space after each of the header's delimiters is a way of writing, and no part of a cell.
    line = source.head.split("\n")[header.line - 1]
    spaced = line.count(f"{delimiter} ") == line.count(delimiter) > 0
    if not spaced and (rows := delimited.sample(source, delimiter, spaced)).cells:
        header = _find_header(rows, wanted)
    # A row may leave out its last cells, but one that stops before its text is a broken line.
    least = max((at for at, name in enumerate(header.names, 1) if key(name) in inputs), default=0)
    rows_of = partial(delimited.read_rows, source, delimiter, quoted, spaced)
    # A single column shows no delimiter.
    seen = delimiter if len(header.names) > 1 else source.delimiter
    return Table(header.names, lambda: _columns(source, rows_of(), header, least), seen)


class Header(NamedTuple):
    line: int
    names: list[str]
    matches: int  # how many wanted columns it has
    fit: float  # the share of the rows below that are as wide


def _find_header(rows: Rows, wanted: set[str]) -> Header:
    """The first row with the wanted names, or else the first that is as wide as the table."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows.cells]
    matches = [len(wanted.intersection(map(key, row))) for row in rows.cells]
    for row, count in enumerate(matches):
        # One match below a row as full may be a text that happens to be the word "text".
        if count == 1 and row and max(filled[:row]) >= filled[row]:
            matches[row] = 0
    if any(matches):
        at = matches.index(max(matches))
    else:
        usual = Counter(filled).most_common(1)[0][0]
        at = next(row for row, n in enumerate(filled) if n >= max(usual - 1, min(usual, 2)))
    names, widths = rows.cells[at], list(map(len, rows.cells[at:]))
    return Header(rows.lines[at], names, matches[at], widths.count(len(names)) / len(widths))


def _columns(
    source: Source, batches: Iterable[Rows], header: Header, least: int = 0
) -> Iterator[Columns]:
    width = len(header.names)
    for rows in batches:
        lines, cells = rows.after(bisect_right(rows.lines, header.line))
        if set(map(len, cells)) - {width}:
            check_cells(source, lines, width)
            for line, row in zip(lines, cells, strict=True):
                if len(row) < least or "".join(row[width:]).strip():
                    raise source.error(
                        f"This row has {len(row)} cells, but the header on line {header.line} has "
                        f"{width}. Quote a cell that holds the delimiter or a line break.",
                        line,
                    )
                row[width:] = [""] * (width - len(row))
        if cells:
            yield lines, [list(map(itemgetter(at), cells)) for at in range(width)]


def _json_columns(source: Source, keys: list[str]) -> Iterator[Columns]:
    for lines, rows in records.json_objects(source):
        check_cells(source, lines, len(keys))
        if rows:
            yield lines, [records.json_column(source, rows, name) for name in keys]


def check_cells(source: Source, lines: list[int], width: int) -> None:
    """Refuse to pad a small file of short rows into a vast table."""
    if len(lines) * width > MAX_CELLS:
        raise source.error(
            f"Padding these rows to {width:,} columns would make over {MAX_CELLS:,} cells.",
            lines[0],
        )
