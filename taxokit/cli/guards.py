"""Checks, before any work, that a result can be written and would destroy no input."""

import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def check_output(path: str, flag: str, *inputs: str | None) -> None:
    target = Path(path).resolve()
    for other in filter(None, inputs):
        if target == Path(other).resolve() or _is_same(target, other):
            raise ValueError(f"{flag} {path} would overwrite {other}. Choose another file.")
    if path == "-" or path.endswith(os.sep) or (Path(path).exists() and not target.is_file()):
        raise ValueError(f"{flag} must name a file, not a folder or a stream: {path!r}.")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"Cannot write {flag} {path}: it is read-only.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise ValueError(f"Cannot write {flag} {path}: {error.strerror}.") from None


def check_stdout(*inputs: str | None) -> None:
    """Catch a shell's ``>> input``."""
    with suppress(OSError):  # it may be no file at all
        for other in filter(None, inputs):
            if _is_same(sys.stdout.fileno(), other):
                raise ValueError(f"Standard output is the input {other}. Choose another file.")


def _is_same(output: Path | int, path: str) -> bool:
    """Whether they are one regular file, through any link."""
    try:
        found = os.stat(sys.stdin.fileno() if path == "-" else path)
        return stat.S_ISREG(found.st_mode) and os.path.samestat(os.stat(output), found)
    except OSError:
        return False
