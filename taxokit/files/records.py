"""Tables whose cells have types: JSON Lines and Parquet. Each cell is given as text."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from itertools import chain, repeat
from typing import Any

import numpy as np

from taxokit.extras import need
from taxokit.files.source import COMPRESSED, Source, filled_lines, shown

MAX_DICTIONARY = 1 << 24

Columns = tuple[list[int], list[list[str]]]
"""Some rows' line numbers, and their cells, a column at a time."""


class Number(str):
    """A JSON number as it was written, so that the ids 2166.1 and 2166.10 stay distinct."""


DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=lambda _: None)


def json_objects(source: Source) -> Iterator[tuple[list[int], list[dict[str, Any]]]]:
    if source.head.lstrip().startswith("["):
        yield _json_array(source)
        return
    for first, block in source.blocks():
        numbers, lines = filled_lines(first, block)
        rows = []
        with suppress(ValueError, RecursionError):  # one call for the block is twice as fast
            rows = DECODER.decode("[" + ",\n".join(lines) + "]")
        if len(rows) != len(lines) or set(map(type, rows)) - {dict}:
            rows = [_json_object(source, *pair) for pair in zip(numbers, lines, strict=True)]
        yield numbers, rows


def _json_array(source: Source) -> tuple[list[int], list[dict[str, Any]]]:
    with source.parsing("JSON"):
        rows = DECODER.decode(source.text())
    if set(map(type, rows)) - {dict}:
        raise source.error("Each item of its array must be an object.")
    return list(range(1, len(rows) + 1)), rows


def json_keys(source: Source) -> list[str]:
    """Every key of any row, as rows may leave some out."""
    rows = chain.from_iterable(rows for _, rows in json_objects(source))
    return list(dict.fromkeys(chain.from_iterable(rows)))


def json_column(source: Source, rows: list[dict[str, Any]], key: str) -> list[str]:
    cells: list[Any] = list(map(dict.get, rows, repeat(key)))
    if set(map(type, cells)) <= {str}:
        return cells
    with source.parsing("JSON Lines"):
        return ["" if c is None else str(c) if isinstance(c, str) else _dump(c) for c in cells]


def _json_object(source: Source, number: int, line: str) -> dict[str, Any]:
    try:
        if isinstance(row := DECODER.decode(line), dict):
            return row
        cause = shown(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at column {error.colno}"
    except RecursionError:
        cause = "it is nested too deeply"
    raise source.error(f"Each line must be one JSON object: {cause}.", number)


def _dump(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(_dump, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_dump(k)}: {_dump(v)}" for k, v in value.items()) + "}"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def parquet_names(source: Source) -> list[str]:
    with _parquet(source) as file:
        return file.schema_arrow.names


def parquet_columns(source: Source) -> Iterator[Columns]:
    with _parquet(source) as file:
        about, line = file.metadata, 1
        size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        # Repeated values are stored once, so the size alone would allow too many rows.
        row_size = max(size // max(about.num_rows, 1), 16 * about.num_columns, 1)
        for batch in file.iter_batches(max(source.block // row_size, 1), use_threads=False):
            yield list(range(line, line + len(batch))), list(map(_strings, batch.columns))
            line += len(batch)


@contextmanager
def _parquet(source: Source) -> Iterator[Any]:
    parquet = need("pyarrow.parquet", "files")
    wrapped = source.path.suffix.lower() in COMPRESSED
    with (
        BytesIO(source.read()) if wrapped else source.path.open("rb") as file,
        source.parsing("Parquet"),
    ):
        coded = _coded_columns(parquet.read_metadata(file))
        yield parquet.ParquetFile(
            file, read_dictionary=coded, buffer_size=1 << 20, pre_buffer=False
        )


def _coded_columns(about: Any) -> list[str]:
    """The columns whose repeated values need not be written out for each row."""

    def is_coded(part: Any) -> bool:
        # Arrow copies the dictionary for each batch, and cannot make one from deltas.
        small = part.total_uncompressed_size <= MAX_DICTIONARY
        return small and part.has_dictionary_page and "DELTA" not in "".join(part.encodings)

    groups = list(map(about.row_group, range(about.num_row_groups)))
    return [
        column.path
        for at, column in enumerate(about.schema)
        if column.path == column.name and all(is_coded(group.column(at)) for group in groups)
    ]


def _strings(column: Any) -> list[str]:
    if hasattr(column, "dictionary"):  # rows that repeat a value share one string
        codes = column.indices.cast("int64").fill_null(-1).to_numpy()
        used, at = np.unique(codes, return_inverse=True)
        shared = _strings(column.dictionary.take(used[used >= 0]))
        return np.array([""] * int((used < 0).sum()) + shared, object)[at].tolist()
    with suppress(NotImplementedError, ValueError):  # lists, structs and bytes have no such cast
        return column.cast("large_string").fill_null("").to_pylist()
    values = column.to_pylist()
    return ["" if v is None else json.dumps(v, ensure_ascii=False, default=str) for v in values]
