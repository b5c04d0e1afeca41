"""Reads each layout of a taxonomy from its cells."""

import re
from collections.abc import Callable
from itertools import pairwise

from taxokit.files.codes import MAX_CODE, code_parents, is_code
from taxokit.files.grid import Grid, is_name, roles
from taxokit.files.guessing import path_column
from taxokit.files.outline import Options, Outline, outline_paths
from taxokit.files.source import shown
from taxokit.files.tables import check_cells

# Google's "1 - Animals > Pets" and Shopify's "gid://shopify/TaxonomyCategory/aa-1 : Apparel".
ID_AND_PATH = re.compile(r"(\S++)\s++[-:]\s++(.+)")
NO_PARENT = {"0", "-1", "-", "null", "none", "nan", "na", "n/a", "\\n"}


def read_edges(grid: Grid, options: Options) -> Outline:
    found = roles(grid.header)
    free = list(range(max(grid.width, 2)))
    child = _choose(grid, options.id, "id", [])
    parent = _choose(grid, options.parent, "parent", found["parent"] or _except(free, child))
    if child is None:
        child = _except(found["child"] + found["id"] + found["name"] + free, parent)[0]
    spare = _except(found["name"] if grid.header else [], parent, child)
    name = _choose(grid, options.name, "name", spare)
    parents, children = grid.column(parent), grid.column(child)
    if found["id"] and not found["child"]:
        parents = _known_parents(parents, set(children))
    _check_width(grid)
    outline = Outline()
    for line, above, node, text in zip(
        grid.lines, parents, children, grid.column(name), strict=True
    ):
        if not node and (text or not above):
            raise grid.source.error("This row has no id.", line)
        outline.add(node or above, above if node else "", text)
    return outline


def _known_parents(parents: list[str], ids: set[str]) -> list[str]:
    """Undo what exports do to a column with gaps: NULL for none, and 7.0 for 7."""
    fixed = {
        cell: cell[:-2] if cell.endswith(".0") and cell[:-2] in ids else cell
        for cell in set(parents) - ids
    }
    fixed |= {cell: "" for cell in fixed if cell.casefold() in NO_PARENT}
    return list(map(fixed.get, parents, parents))


def _check_width(grid: Grid) -> None:
    for line, row in zip(grid.lines, grid.cells, strict=True) if grid.header else ():
        if len(row) > len(grid.header):
            raise grid.source.error(f"This row has more cells than {shown(grid.header)}.", line)


def read_children(grid: Grid, options: Options) -> Outline:
    outline = Outline()
    for line, (parent, *children) in zip(grid.lines, grid.cells, strict=True):
        if not parent:
            raise grid.source.error("This row has no parent.", line)
        outline.add(parent)
        outline.edges.extend((parent, child) for child in children if child)
    return outline


def read_paths(grid: Grid, options: Options) -> Outline:
    found = roles(grid.header)
    at = found["path"][0] if found["path"] else path_column(grid, options.separator)
    if at is None and grid.width > 1:
        return read_levels(grid, options)
    _check_width(grid)
    paths = grid.column(at or 0)
    others = found["id"] if grid.header else _except(list(range(grid.width)), at or 0)
    ids = grid.column(_choose(grid, options.id, "id", others))
    split = list(map(ID_AND_PATH.fullmatch, paths)) if grid.width == 1 else []
    pairs = [(match[1], match[2]) for match in split if match]
    # In "Tops - Men > Shirts" the first word is no id: it comes again.
    if 2 * len(dict(pairs)) > len(paths) > 1:
        if None in split:
            raise grid.source.error("This line has no id.", grid.lines[split.index(None)])
        ids, paths = [node for node, _ in pairs], [path for _, path in pairs]
    ids = [""] * len(paths) if options.whole_paths else ids
    rows = zip(grid.lines, ids, paths, strict=True)
    outline, ends = outline_paths(grid.source, list(rows), options.separator)
    return _with_names(outline, ends, grid.column(_choose(grid, options.name, "name", [])))


def read_levels(grid: Grid, options: Options) -> Outline:
    found = roles(grid.header)
    numbered = len(found["level"]) > 1
    own_id = _choose(grid, options.id, "id", found["id"] if numbered else [])
    own_name = _choose(grid, options.name, "name", found["name"] if numbered else [])
    columns = found["level"] if numbered else _except(list(range(grid.width)), own_id, own_name)
    levels, titles = _pair_names(grid.header, columns)
    if not levels:
        raise grid.source.error("No column is left for the levels.")
    _check_width(grid)
    paths = _filled_down(grid, levels)
    ids = grid.column(own_id)
    if options.whole_paths is False or (not options.whole_paths and _are_ids(paths, titles)):
        outline = Outline()
        for path in paths:
            outline.add(path[0])
            outline.edges.extend(pairwise(path))
        for level, title in titles.items():
            named = zip(grid.column(level), grid.column(title), strict=True)
            outline.nodes.update((node, text) for node, text in named if node and text)
        ends = [path[-1] for path in paths]
    else:
        ids = [""] * len(paths) if options.whole_paths else ids
        rows = zip(grid.lines, ids, paths, strict=True)
        outline, ends = outline_paths(grid.source, list(rows), options.separator)
    return _with_names(outline, ends, grid.column(own_name))


def _pair_names(header: list[str], columns: list[int]) -> tuple[list[int], dict[int, int]]:
    """The levels, and for each that has one, its column of names: "Family", "Family name"."""
    named = [at for at in columns if at < len(header) and is_name(header[at])]
    levels = _except(columns, *named)
    if len(named) == len(levels):
        return levels, dict(zip(levels, named, strict=True))
    return columns, {}


def _filled_down(grid: Grid, levels: list[int]) -> list[list[str]]:
    """Each row's path. Blank cells at its start repeat the row above, as merged cells do."""
    check_cells(grid.source, grid.lines, len(levels))
    paths: list[list[str]] = [[]]
    for line, *row in zip(grid.lines, *map(grid.column, levels), strict=True):
        filled = [at for at, cell in enumerate(row) if cell]
        if not filled or filled[0] > len(paths[-1]) or filled[-1] - filled[0] >= len(filled):
            raise grid.source.error("This row skips a level.", line)
        paths.append(paths[-1][: filled[0]] + row[filled[0] : filled[-1] + 1])
    return paths[1:]


def _are_ids(paths: list[list[str]], titles: dict[int, int]) -> bool:
    """Whether the cells are codes, each in one place, and so identify nodes by themselves."""
    places = {pair for path in paths for pair in pairwise(["", *path])}
    nodes = {node for _, node in places}
    coded = bool(titles) or 2 * sum(map(is_code, nodes)) > len(nodes)
    return coded and len(nodes) == len(places)


def read_codes(grid: Grid, options: Options) -> Outline:
    found = roles(grid.header)
    ids = sorted(found["id"], key=lambda at: "code" not in grid.header[at].casefold())
    at = _choose(grid, options.id, "id", [*ids, 0])
    name = _choose(grid, options.name, "name", found["name"])
    texts = grid.column(name) if name is not None else _rest(grid, at or 0)
    outline = Outline()
    for line, code, text in zip(grid.lines, grid.column(at), texts, strict=True):
        if not code or len(code) > MAX_CODE or len(code.split()) > 3:
            raise grid.source.error(f"{shown(code)} is not a code. Remove any notes.", line)
        outline.add(code, "", text)
    parents = code_parents(outline.nodes)
    outline.edges = [(parent, code) for code, parent in parents.items() if parent]
    if options.layout is None and 2 * len(outline.edges) < len(parents) - 1:
        raise grid.source.error(
            "Most of its codes extend no other. Name a column of parents with parent=, or pass "
            "layout='codes' to take them as they are."
        )
    return outline


def _rest(grid: Grid, at: int) -> list[str]:
    """The name that follows each code, which spaces may have cut into words."""
    return [" ".join(row[at + 1 :]).removeprefix("- ").removeprefix(": ") for row in grid.cells]


def read_names(grid: Grid) -> dict[str, str]:
    found = roles(grid.header)
    at = [*found["id"], *found["child"], 0][0]
    names = grid.column(found["name"][0]) if found["name"] else _rest(grid, at)
    if not any(names):
        raise grid.source.error("It must have a column of ids and a column of names.")
    return dict(zip(grid.column(at), names, strict=True))


def _with_names(outline: Outline, nodes: list[str], names: list[str]) -> Outline:
    outline.nodes.update((node, name) for node, name in zip(nodes, names, strict=True) if name)
    return outline


def _choose(grid: Grid, choice: str | int | None, option: str, likely: list[int]) -> int | None:
    return next(iter(likely), None) if choice is None else grid.find(choice, option)


def _except(columns: list[int], *taken: int | None) -> list[int]:
    skip = set(taken)
    return [at for at in columns if at not in skip]


READERS: dict[str, Callable[[Grid, Options], Outline]] = {
    "edges": read_edges,
    "paths": read_paths,
    "children": read_children,
    "levels": read_levels,
    "codes": read_codes,
}
