"""A user's file as bytes or text, and the error that says where it is wrong."""

import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

from taxokit.extras import need

BLOCK = 1 << 21
MAX_LINE = 1 << 26
MAX_WHOLE = 1 << 30
MEAN_ID = 2000
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp932", "gb18030", "cp949", "big5", *(f"cp{n}" for n in range(1250, 1258))),
)


class FileError(ValueError):
    """A file cannot be read as it is. The message gives its path, the line and the cause."""


@dataclass(frozen=True)
class Source:
    """A file, and what the user said of its form."""

    path: Path
    encoding: str | None = None
    delimiter: str | None = None
    quoted: bool | None = None
    sheet: str | None = None
    block: int = BLOCK

    def __post_init__(self) -> None:
        self.path.stat()  # raises the usual error for a missing file
        if not self.path.is_file():
            raise self.error("This is a folder or a pipe, not a file that can be read twice.")
        if self.suffix in (".zip", ".tar", ".tgz", ".7z"):
            raise self.error("This is an archive. Unpack it, and read the file inside.")
        if self.suffix in (".xls", ".xlsb", ".ods", ".numbers"):
            raise self.error("This kind of workbook cannot be read. Save it as .xlsx or .csv.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError(f"delimiter must be one character, such as ';': {self.delimiter!r}.")
        if self.block < 1:
            raise ValueError(f"chunk_size must be at least 1, not {self.block}.")

    @property
    def suffix(self) -> str:
        """The extension that comes before any for compression."""
        name = Path(self.path.name.lower())
        return Path(name.stem).suffix if name.suffix in COMPRESSED else name.suffix

    def error(self, cause: str, line: int | None = None) -> FileError:
        return FileError(f"{self.path}{'' if line is None else f', line {line}'}: {cause}")

    def warn(self, cause: str) -> None:
        warnings.warn(f"{self.path}: {cause}", stacklevel=2)

    @contextmanager
    def parsing(self, form: str) -> Iterator[None]:
        """Name the file when a library fails on it. Each raises its own kinds of exception."""
        try:
            yield
        except (FileError, ImportError, MemoryError, PermissionError):
            raise
        except RecursionError:
            raise self.error("It is nested too deeply.") from None
        except Exception as error:
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise self.error(f"It cannot be read as {form}: {cause}") from error

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.parsing("a plain or compressed file"):
            file = need("xopen", "files").xopen(self.path, "rb", threads=0)
        with file:
            yield file

    def read(self, size: int = MAX_WHOLE) -> bytes:
        """The first bytes, or with no size, all of them."""
        parts: list[bytes] = []
        with self.open() as file, self.parsing("a plain or compressed file"):
            while len(parts) * BLOCK < size and (part := file.read(min(size, BLOCK))):
                parts.append(part)
        if len(parts) * BLOCK >= MAX_WHOLE:
            raise self.error(f"A file that is read whole must be under {MAX_WHOLE:,} bytes.")
        return b"".join(parts)

    @cached_property
    def codec(self) -> str:
        codec = self.encoding or need("chardet", "files").detect(
            self.read(4 * BLOCK), max_bytes=4 * BLOCK, include_encodings=ENCODINGS
        ).get("encoding")
        if codec is None:
            raise self.error("It does not look like text. If it is, give its encoding=.")
        return "utf-8" if codec == "ascii" else codec  # only the start was looked at

    def blocks(self, size: int | None = None) -> Iterator[tuple[int, str]]:
        """The text in runs of whole lines that end in LF, each with its first line's number."""
        line = 1
        with self.open() as file, self.parsing(f"{self.codec} text"):
            # Bad bytes become lone surrogates, so that their line can be found.
            text = TextIOWrapper(file, self.codec, "surrogateescape")
            while start := text.read(size or self.block):
                rest = "" if start.endswith("\n") else text.readline(MAX_LINE)
                if len(rest) == MAX_LINE:
                    at = line + start.count("\n")
                    raise self.error(f"A line must be under {MAX_LINE:,} characters.", at)
                block = (start.removeprefix("\ufeff") if line == 1 else start) + rest
                self._check_decoded(block, line)
                yield line, block if block.endswith("\n") else block + "\n"
                line += block.count("\n")

    @cached_property
    def head(self) -> str:
        """The first lines, to tell the form by."""
        return next(self.blocks(BLOCK // 8), (1, ""))[1]

    def text(self) -> str:
        blocks, size = [], 0
        for _, block in self.blocks():
            blocks.append(block)
            if (size := size + len(block)) >= MAX_WHOLE:
                raise self.error(f"A file that is read whole must be under {MAX_WHOLE:,} bytes.")
        return "".join(blocks)

    def _check_decoded(self, block: str, line: int) -> None:
        try:
            block.encode()
        except UnicodeEncodeError as error:
            raise self.error(
                f"This is not {self.codec} text. Give the file's encoding=, such as 'cp1252'.",
                line + block.count("\n", 0, error.start),
            ) from None


class Spelling:
    """Counts the ids that are spelt out from parts, as one long part can recur in them all."""

    def __init__(self, source: Source) -> None:
        self.source, self.spare = source, MAX_LINE

    def count(self, spelt: str, line: int | None = None) -> None:
        self.spare += MEAN_ID - len(spelt)
        if self.spare < 0:
            cause = f"Spelt out, its ids average over {MEAN_ID:,} characters."
            raise self.source.error(cause, line)


def filled_lines(first: int, block: str) -> tuple[list[int], list[str]]:
    """The numbers and the text of a block's lines that are not blank."""
    lines = block.split("\n")
    numbers = [number for number, line in enumerate(lines, first) if line.strip()]
    return numbers, list(filter(str.strip, lines))


def tidy(node: str) -> str:
    """An id without stray spaces, and with its accents spelt one way."""
    return unicodedata.normalize("NFC", node.strip())


def shown(value: Any) -> str:
    """A value for a message, cut short."""
    text = repr(value)
    return text if len(text) <= 200 else text[:200] + "..."
