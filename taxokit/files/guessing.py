"""Tells a taxonomy's layout from its header, or else from which reading is consistent."""

from collections import Counter
from itertools import chain

from taxokit.files.codes import MAX_CODE, code_parents, is_code
from taxokit.files.grid import Grid, roles
from taxokit.files.outline import Options
from taxokit.files.source import FileError, shown


def settle_header(grid: Grid) -> Grid:
    """Deal with a first row that has no telling words, but whose cells are never seen again."""
    first, rest = grid.cells[0], grid.cells[1:]
    if grid.header or len(rest) < 2 or any(map(is_code, first)):
        return grid
    if all(is_code(row[0]) for row in rest):
        return Grid(grid.source, first, grid.lines[1:], rest)
    repeats = len({row[0] for row in rest}) < len(rest)
    alone = set(first).isdisjoint(chain.from_iterable(rest))
    if alone and repeats and len(first) == grid.width > 1:
        raise grid.source.error(
            f"{shown(first)} may be a header or nodes. Pass header=True or header=False.",
            grid.lines[0],
        )
    return grid


def guess_layout(grid: Grid, options: Options) -> str:
    found = roles(grid.header)
    if options.parent is not None or found["parent"]:
        return "edges"
    if len(found["level"]) > 1:
        return "levels"
    if found["path"] or path_column(grid, options.separator) is not None:
        return "paths"
    if options.id is not None or (found["id"] and (found["name"] or grid.width == 1)):
        return "codes"
    return _guess_from_cells(grid)


def path_column(grid: Grid, separator: str) -> int | None:
    """The column of paths, if exactly one has the separator in a fair share of its cells."""
    counts = Counter(at for row in grid.cells for at, cell in enumerate(row) if separator in cell)
    least = 1 if grid.width == 1 else len(grid.cells) / 3
    columns = [at for at, count in counts.items() if count >= least]
    return columns[0] if len(columns) == 1 else None


def _guess_from_cells(grid: Grid) -> str:
    firsts = grid.column(0)
    distinct = len(set(firsts)) == len(firsts)
    later = set(chain.from_iterable(row[1:] for row in grid.cells))
    linked = any(row[0] in later and row[0] not in row[1:] for row in grid.cells)
    if distinct and not linked and _nest(firsts):
        return "codes"
    if grid.width == 1:
        raise ambiguous(grid, "Its lines are neither paths nor codes that nest", "paths", "codes")
    if not all(firsts):
        return "edges" if grid.width == 2 and all(grid.column(1)) else "levels"
    seconds = grid.column(1)
    # An id a row, then a parent that is one of those ids.
    upward = distinct and len(set(seconds)) < len(seconds) and len(set(seconds) - set(firsts)) <= 1
    if upward or (grid.width == 2 and distinct and len(set(seconds)) < len(seconds)):
        raise grid.source.error(
            "Its second column may hold the parents. Say which does: parent=0 or parent=1."
        )
    if grid.width == 2:
        return "edges"
    if distinct and linked:
        return "children"
    if not distinct and not linked:
        return "levels"
    raise ambiguous(grid, "A line may be a path, or a parent and its children", "paths", "children")


def _nest(codes: list[str]) -> bool:
    if max(map(len, codes)) > MAX_CODE or 2 * sum(map(is_code, codes)) <= len(codes):
        return False
    return 2 * sum(map(bool, code_parents(dict.fromkeys(codes)).values())) >= len(codes)


def ambiguous(grid: Grid, cause: str, *layouts: str) -> FileError:
    choices = " or ".join(f"layout={layout!r}" for layout in layouts)
    return grid.source.error(f"{cause}. Pass {choices}; for edges, give parent= and id=.")
