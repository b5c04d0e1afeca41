"""A taxonomy's text file or sheet as cells, and what its header says that the columns hold."""

import re
from itertools import chain
from typing import NamedTuple

from taxokit.files import delimited, excel, records
from taxokit.files.delimited import Rows
from taxokit.files.source import Source, filled_lines, shown, tidy
from taxokit.files.tables import key

TITLE_ROWS = 20
# A column has the first role that one of the words of its name gives it.
ROLES = {
    "parent": "parent parentid broader from source superclass",
    "path": "path breadcrumb",
    "name": "name title label preflabel description",
    "child": "child narrower to target subclass",
    "id": "id code codes node key uri notation",
}
WORDS = {role: set(words.split()) for role, words in ROLES.items()}
NUMBERED_LEVEL = re.compile(r"(level|lvl|l|tier|cat|category) ?\d+\b.*|sub ?(sub ?)*category.*")


class Grid(NamedTuple):
    source: Source
    header: list[str]
    lines: list[int]
    cells: list[list[str]]  # trimmed, and without the blank cells that end a row

    def column(self, at: int | None) -> list[str]:
        return [row[at] if at is not None and at < len(row) else "" for row in self.cells]

    @property
    def width(self) -> int:
        return max(map(len, self.cells))

    def find(self, choice: str | int, option: str) -> int:
        """A column by its name, or by its position from 0."""
        keys = list(map(key, self.header))
        if isinstance(choice, str) and key(choice) in keys:
            return keys.index(key(choice))
        if str(choice).isdecimal() and int(choice) < self.width:
            return int(choice)
        first = self.header or self.cells[0]
        raise self.source.error(f"{option}={choice!r} is not a column: it starts {shown(first)}.")


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100])
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def roles(header: list[str]) -> dict[str, list[int]]:
    """The columns in each role, best first."""
    found: dict[str, list[int]] = {role: [] for role in (*ROLES, "level")}
    said = list(map(words, header))
    for at, parts in enumerate(said):
        if NUMBERED_LEVEL.fullmatch(" ".join(parts)) or parts == ["category"]:
            found["level"].append(at)
        elif role := next((r for r in ROLES if WORDS[r].intersection(parts)), ""):
            found[role].append(at)
    # "source" and "target" are an edge only as a pair of bare words.
    found["parent"].sort(key=lambda at: (said[at][:1] != ["parent"], is_name(header[at])))
    found["parent"] = [
        at
        for at in found["parent"]
        if not {"source", "from"}.intersection(said[at]) or (len(said[at]) == 1 and found["child"])
    ]
    if all(any(map(str.isdecimal, said[at])) for at in found["level"]):
        found["level"].sort(key=lambda at: int(next(filter(str.isdecimal, said[at]))))
    found["name"].sort(key=lambda at: "description" in said[at])
    found["id"].sort(key=lambda at: len(said[at]))
    return found


def is_name(column: str) -> bool:
    return not WORDS["name"].isdisjoint(words(column))


def read_grid(source: Source, separator: str, header: bool | None, named: set[str]) -> Grid:
    """``named`` has the keys of the columns that the user chose, which mark the header."""
    lines, cells = _rows(source, separator)
    cells = list(map(_trimmed, cells))
    if not cells:
        raise source.error("It is empty.")
    at = None if header is False else _header_row(cells, named)
    if at is None and header:
        at = next((row for row, found in enumerate(cells[:TITLE_ROWS]) if len(found) > 1), 0)
    if at is None:
        return Grid(source, [], lines, cells)
    if at + 1 == len(cells):
        raise source.error("It has a header, but no rows.")
    return Grid(source, cells[at], lines[at + 1 :], cells[at + 1 :])


def _trimmed(row: list[str]) -> list[str]:
    row = list(map(tidy, row))
    while row and not row[-1]:
        row.pop()
    return row


def _header_row(cells: list[list[str]], named: set[str]) -> int | None:
    """The first row of telling words. Only a title or a few narrow notes may be above it."""
    widest = 0
    for at, row in enumerate(cells[:TITLE_ROWS]):
        if named.intersection(map(key, row)):
            return at
        found, filled = roles(row), sum(map(bool, row))
        ids = found["id"] + found["child"]
        plain = all(len(words(cell)) <= 2 for cell in row)
        edges = found["parent"] and (ids or found["name"] or found["level"])
        # Words such as "parent" and "child" can also be nodes, which are then seen again.
        if (edges and plain) or filled > widest:
            alone = len(row) == 1 and plain and max(map(len, cells)) == 1
            telling = edges or len(found["level"]) > 1 or (ids and found["name"] + found["path"])
            if telling or ((ids or found["path"] or found["level"]) and alone):
                others = chain.from_iterable(cells[:at] + cells[at + 1 :])
                if at == 0 or set(filter(None, row)).isdisjoint(others):
                    return at
        widest = max(widest, filled)
    return None


def _rows(source: Source, separator: str) -> Rows:
    if source.suffix in excel.SUFFIXES:
        sheets = excel.samples(source)
        headed = [name for name in sheets if _header_row(sheets[name].cells, set()) is not None]
        batches = excel.read_rows(source, excel.only_sheet(source, headed or list(sheets)))
    elif source.suffix in (".parquet", ".pq"):
        parts = records.parquet_columns(source)
        rows = (Rows(lines, list(map(list, zip(*cells, strict=True)))) for lines, cells in parts)
        batches = chain([Rows([0], [records.parquet_names(source)])], map(Rows.filled, rows))
    else:
        return _text_rows(source, separator)
    found = list(batches)
    return Rows([n for b in found for n in b.lines], [row for b in found for row in b.cells])


def _text_rows(source: Source, separator: str) -> Rows:
    numbers, lines = filled_lines(1, source.text())
    comments = next((at for at, line in enumerate(lines) if not line.startswith("# ")), 0)
    delimiter = source.delimiter or _delimiter(source, lines[comments:][:1000], separator)
    if delimiter in (None, " ") or (source.suffix not in (".csv", ".tsv") and comments):
        kept = [at for at, line in enumerate(lines) if not _is_comment(line, separator)]
        numbers, lines = [numbers[at] for at in kept], [lines[at] for at in kept]
        if delimiter is None:
            return Rows(numbers, [[_unquoted(line.strip())] for line in lines]).filled()
        return Rows(numbers, [line.split(delimiter.strip(" ") or None) for line in lines]).filled()
    quoted = delimited.has_quoting(source, delimiter)
    found = list(delimited.read_rows(source, delimiter, quoted, spaced=True))
    rows = Rows([n for b in found for n in b.lines], [row for b in found for row in b.cells])
    return rows.after(sum(line < numbers[comments] for line in rows.lines[: comments + 1]))


def _is_comment(line: str, separator: str) -> bool:
    """A node such as "#1 Fans" is not one."""
    return (
        line.startswith("#")
        and not line[1:2].isdigit()
        and (line[1:2] == " " or separator not in line)
    )


def _unquoted(line: str) -> str:
    return line[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', line) else line


def _delimiter(source: Source, lines: list[str], separator: str) -> str | None:
    """What cuts most lines: else spaces, or None if each line is one path."""
    if not lines:
        return None
    shares = {d: sum(d in line.strip() for line in lines) / len(lines) for d in "\t;,|"}
    shares.pop(separator.strip(), None)
    best = max(shares, key=shares.__getitem__)
    if shares.get("\t", 0) >= 0.5:
        return "\t"
    if any(separator in line for line in lines):
        # Names in paths often hold commas, but with a space, and not equally many on every line.
        if source.suffix != ".csv" and all(f"{best} " in line for line in lines if best in line):
            return None
        widths = [len(row) for row in delimited.sample(source, best).cells[-50:]]
        return best if len(set(widths[len(widths) // 3 :])) == 1 and shares[best] > 0.6 else None
    if shares[best] >= 0.5 or (source.suffix in (".csv", ".tsv") and shares[best]):
        return best
    return None if source.suffix in (".csv", ".tsv") else " "
