"""Taxonomies in JSON: mappings of children, or records with an id, a name and children."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from taxokit.files import records
from taxokit.files.grid import Grid, roles, words
from taxokit.files.layouts import read_edges
from taxokit.files.outline import Options, Outline, outline_paths
from taxokit.files.source import Source, shown, tidy

IDS = ("id", "code", "key", "uri")
NAMES = ("name", "title", "label", "text")
CHILDREN = ("children", "subcategories", "narrower", "nodes", "items", "categories")


class Entry(NamedTuple):
    parent: int  # its place among the entries, or -1
    id: str
    name: str
    has_id: bool  # as opposed to only a name
    below: Any


def read_json(source: Source, options: Options) -> Outline:
    top = _load(source)
    if isinstance(top, list) and top and all(isinstance(row, dict) for row in top):
        keys = list(dict.fromkeys(name for row in top[:1000] for name in row))
        flat = not any(_field(row, CHILDREN, list | dict) for row in top)
        if flat and (options.parent is not None or roles(keys)["parent"]):
            columns = [records.json_column(source, top, name) for name in keys[:100]]
            cells = list(map(list, zip(*columns, strict=True)))
            return read_edges(Grid(source, keys, list(range(1, len(top) + 1)), cells), options)
    if isinstance(top, list) and top and all(isinstance(row, str) for row in top):
        return outline_paths(source, [(None, "", tidy(row)) for row in top], options.separator)[0]
    if isinstance(top, list) and top and all(map(_is_pair, top)):
        return Outline([(tidy(parent), tidy(child)) for parent, child in top])
    entries = list(_entries(source, -1, top))
    for at, entry in enumerate(entries):  # grows as it goes, breadth first
        entries.extend(_entries(source, at, entry.below))
    return _outline(source, entries, options)


def _load(source: Source) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
            raise source.error(f"An object has the key {shown(twice)} twice.")
        return found

    if source.suffix in (".jsonl", ".ndjson"):
        return [row for _, rows in records.json_objects(source) for row in rows]
    with source.parsing("JSON"):
        text = source.text()
        top = json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=without_repeats)
    if isinstance(top, dict) and _field(top, IDS + NAMES, str) is None:
        parts = [value for value in top.values() if isinstance(value, list | dict)]
        noted = any(isinstance(value, str) for value in top.values())
        if len(parts) == 1 and (noted or _field(top, CHILDREN, list)):
            return parts[0]  # such as {"version": "2", "categories": [...]}
    return top


def _is_pair(row: Any) -> bool:
    return isinstance(row, list) and len(row) == 2 and all(isinstance(end, str) for end in row)


def _field(record: dict[str, Any], names: tuple[str, ...], kind: Any) -> Any:
    found = {"".join(words(k)): value for k, value in record.items() if isinstance(value, kind)}
    return next((found[name] for name in names if name in found), None)


def _entries(source: Source, parent: int, value: Any) -> Iterator[Entry]:
    for item in value if isinstance(value, list) else () if value is None else [value]:
        if isinstance(item, str) and isinstance(value, list):
            yield Entry(parent, item, "", False, None)
        elif not isinstance(item, dict):
            raise source.error(f"Expected a node or a list of children, not {shown(item)}.")
        elif _field(item, IDS + NAMES, str) is not None:
            yield _record(source, parent, "", item)
        else:
            for node, below in item.items():
                if isinstance(below, dict) and _field(below, IDS + NAMES, str) is not None:
                    yield _record(source, parent, node, below)
                else:
                    yield Entry(parent, node, "", False, below)


def _record(source: Source, parent: int, key: str, record: dict[str, Any]) -> Entry:
    node, name = _field(record, IDS, str), _field(record, NAMES, str)
    below = _field(record, CHILDREN, list | dict)
    for field, value in record.items() if below is None else ():
        first = value[0] if isinstance(value, list) and value else None
        if isinstance(first, dict) and first.keys() >= record.keys() - {field}:
            raise source.error(f"If {field!r} holds a node's children, name it 'children'.")
    name = name or (key if node else "")
    return Entry(parent, node or key or name, name, bool(node or key), below)


def _outline(source: Source, entries: list[Entry], options: Options) -> Outline:
    if not all(entry.id.strip() for entry in entries):
        raise source.error("A node has an empty id or name.")
    if options.whole_paths:
        paths: list[list[str]] = []
        for entry in entries:
            paths.append(
                [*(paths[entry.parent] if entry.parent >= 0 else ()), entry.name or entry.id]
            )
        return outline_paths(source, [(None, "", path) for path in paths], options.separator)[0]
    outline, seen = Outline(), dict[str, str]()
    # In {parent: [children]} alone, a child seen twice has two parents, as in from_mapping.
    nested = any((entry.parent >= 0 and entry.below) or entry.name for entry in entries)
    for entry in entries:
        parent = tidy(entries[entry.parent].id) if entry.parent >= 0 else ""
        unsure = nested and parent and not entry.has_id and options.whole_paths is None
        if unsure and seen.setdefault(entry.id, parent) != parent:
            raise source.error(
                f"{entry.id!r} is under both {seen[entry.id]!r} and {parent!r}. Pass "
                "whole_paths=True if these are two nodes, or whole_paths=False if they are one."
            )
        outline.add(tidy(entry.id), parent, tidy(entry.name))
    return outline
