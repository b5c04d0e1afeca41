"""Reads a taxonomy from a file."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from taxokit.files import excel, guessing, layouts, nested, ontologies
from taxokit.files.grid import read_grid
from taxokit.files.outline import Options, Outline
from taxokit.files.source import Source
from taxokit.files.tables import key
from taxokit.taxonomy import Taxonomy

DOCUMENTS = {"json": nested.read_json, "obo": ontologies.read_obo, "skos": ontologies.read_skos}
LAYOUTS = (*layouts.READERS, *DOCUMENTS)


def read_taxonomy(
    path: str | PathLike[str],
    layout: str | None = None,
    *,
    names: Mapping[str, str] | str | PathLike[str] | None = None,
    break_cycles: bool = False,
    parent: str | int | None = None,
    id: str | int | None = None,
    name: str | int | None = None,
    header: bool | None = None,
    separator: str = ">",
    whole_paths: bool | None = None,
    language: str = "en",
    encoding: str | None = None,
    delimiter: str | None = None,
    quoted: bool | None = None,
    sheet: str | None = None,
) -> Taxonomy:
    """Read a taxonomy, whose ids are always strings. ``Taxonomy.read`` is the same.

    Parameters
    ----------
    path : str or path
    layout : str, optional
        "edges", "paths", "children", "levels", "codes", "json", "obo" or "skos". By default the
        file tells, and an error names the option to give where it does not.
    names : mapping or path, optional
        Names for the nodes, or a table of ids and names. They replace the file's own.
    break_cycles : bool
        Drop the edges that close cycles, and list them in ``dropped``.
    parent, id, name : str or int, optional
        Those columns of a table, by name or by position from 0.
    header : bool, optional
        Whether a table has one.
    separator : str
        What joins the names in a path.
    whole_paths : bool, optional
        Whether a node's id is its whole path, or its own code or name.
    language : str
        The language of the names in SKOS.
    encoding, delimiter, quoted, sheet : optional
        What to take where the file does not show it.
    """
    if layout not in (None, *LAYOUTS):
        raise ValueError(f"layout must be one of {LAYOUTS}, not {layout!r}.")
    if not separator.strip():
        raise ValueError("separator must not be blank. For spaces, pass delimiter=' '.")
    source = Source(Path(path), encoding, delimiter, quoted, sheet)
    options = Options(layout, parent, id, name, header, separator, whole_paths, language)
    outline = _outline(source, options)
    if isinstance(names, str | PathLike):
        names = layouts.read_names(read_grid(Source(Path(names), encoding), "\n", None, set()))
    try:
        taxonomy = Taxonomy.from_edges(
            outline.edges, outline.nodes, names=names, break_cycles=break_cycles
        )
    except ValueError as error:
        raise source.error(str(error)) from None
    taxonomy.names = {node: text for node, text in outline.nodes.items() if text} | taxonomy.names
    return taxonomy


def _outline(source: Source, options: Options) -> Outline:
    layout = options.layout or _document(source)
    if layout in DOCUMENTS:
        return DOCUMENTS[layout](source, options)
    chosen = (options.parent, options.id, options.name)
    named = {key(name) for name in chosen if isinstance(name, str) and not name.isdecimal()}
    grid = read_grid(source, options.separator, options.header, named)
    if options.header is None and layout != "children":
        grid = guessing.settle_header(grid)
    return layouts.READERS[layout or guessing.guess_layout(grid, options)](grid, options)


def _document(source: Source) -> str | None:
    if source.suffix in (*excel.SUFFIXES, ".parquet", ".pq", ".csv", ".tsv"):
        return None
    if source.suffix in ontologies.RDF_SUFFIXES:
        return "skos"
    start = source.head.lstrip()
    if source.suffix == ".obo" or start.startswith(("format-version:", "[Term]")):
        return "obo"
    if source.suffix in (".json", ".jsonl", ".ndjson") or start.startswith(("{", "[{", "[\n")):
        return "json"
    return "skos" if start.startswith(("@prefix", "<?xml")) else None
