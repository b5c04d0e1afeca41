"""The model file: named arrays with a version and a checksum, written atomically."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from taxokit.arrays import Array
from taxokit.parts import Parts
from taxokit.storage import sealing
from taxokit.storage.atomic import replacing
from taxokit.storage.mapping import ModelFileError as ModelFileError
from taxokit.storage.mapping import content_of
from taxokit.storage.migrations import MIGRATIONS
from taxokit.storage.packing import pack
from taxokit.storage.unpacking import unpack

VERSION = 2
STAMP = "taxokit"


def write(parts: Parts, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        sealing.write(file, pack(parts), STAMP, VERSION)


def read(path: str | os.PathLike[str]) -> Parts:
    return decode(content_of(path), os.fspath(path))


def encode(parts: Parts) -> bytes:
    return seal(pack(parts))


def seal(arrays: sealing.Arrays, version: int = VERSION) -> bytes:
    file = io.BytesIO()
    sealing.write(file, arrays, STAMP, version)
    return file.getvalue()


def decode(content: Any, name: str = "The model") -> Parts:
    """The weights stay in the buffer, as float16."""
    try:
        arrays, version, expected = sealing.read(content, STAMP)
    except ValueError as error:
        raise ModelFileError(f"{name} {error}.") from error
    if version > VERSION:
        raise ModelFileError(
            f"{name} has the newer format {version}, and this taxokit reads up to {VERSION}. "
            "Upgrade taxokit."
        )
    # Unpacking trusts nothing, so it need not wait for the checksum.
    with ThreadPoolExecutor(1, "taxokit") as pool:
        checksum = pool.submit(sealing.checksum, arrays)
        try:
            return _migrated(arrays, version)
        except sealing.MALFORMED as error:
            problem = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ModelFileError(f"{name} is corrupt: {problem}.") from error
        finally:
            if not version or checksum.result() != expected:
                raise ModelFileError(f"{name} is corrupt: its checksum does not match.") from None


def _migrated(arrays: dict[str, Array], version: int) -> Parts:
    for older in range(version, VERSION):
        arrays = MIGRATIONS[older](arrays)
    return unpack(arrays)
