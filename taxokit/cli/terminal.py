"""Text for people. Users' files may hold control sequences, which a terminal would obey."""

import re
import sys
from collections.abc import Iterable

from taxokit.cli.options import DATA, RUN, with_flags

# Both Python's regular expressions and Arrow's read this. Tabs and line feeds are harmless.
CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def plain(text: object) -> str:
    """One line with no control character.

    >>> plain("red\\x1b[0m\\nfox")
    'red?[0m fox'
    """
    return re.sub(CONTROLS, "?", re.sub(r"\r?\n|\t", " ", str(text)))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def show(lines: Iterable[tuple[str, object]]) -> None:
    """Print two columns on standard output."""
    pairs = [(plain(name), plain(value)) for name, value in lines]
    width, encoding = max(len(name) for name, _ in pairs), sys.stdout.encoding or "utf-8"
    for name, value in pairs:
        print(f"{name:<{width}}  {value}".rstrip().encode(encoding, "replace").decode(encoding))


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return with_flags(str(error), DATA | RUN) or type(error).__name__
