"""What every reader of data gives: runs of rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

Labels = tuple[str, ...]


class Chunk(NamedTuple):
    X: Any
    labels: list[Labels] | None
    lines: list[int]
    cells: list[list[str]]
    listed: bool = False  # the labels were written as lists, even where a row has only one


class Reader(Protocol):
    header: list[str]
    kind: str
    labelled: bool

    def chunks(self) -> Iterator[Chunk]: ...
