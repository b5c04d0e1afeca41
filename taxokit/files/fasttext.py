"""fastText's files: a text a line, among words that start with ``__label__``."""

import re
from collections.abc import Iterator

from taxokit.files.chunks import Chunk
from taxokit.files.source import Source, filled_lines, tidy

LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")


class FastTextReader:
    kind = "text"

    def __init__(self, source: Source, labelled: bool) -> None:
        self.source, self.labelled, self.header = source, labelled, ["text"]

    def chunks(self) -> Iterator[Chunk]:
        for first, block in self.source.blocks():
            numbers, lines = filled_lines(first, block)
            parts = list(map(LABEL.split, lines))
            texts = ["".join(part[::2]).strip() for part in parts]
            labels = (
                [tuple(dict.fromkeys(map(tidy, part[1::2]))) for part in parts]
                if self.labelled
                else None
            )
            if lines:
                yield Chunk(texts, labels, numbers, [texts])
