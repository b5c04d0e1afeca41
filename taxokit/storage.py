"""The model file: safetensors, with a version and a checksum, written atomically."""

import json
import os
import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from taxokit.arrays import Array
from taxokit.atomic import replacing
from taxokit.migrations import MIGRATIONS
from taxokit.packing import pack, unpack
from taxokit.parts import Parts

VERSION = 2


class ModelFileError(ValueError):
    """A file is not a model that this version can open."""


def write(parts: Parts, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        file.write(encode(parts))


def read(path: str | os.PathLike[str]) -> Parts:
    return decode(Path(path).read_bytes(), os.fspath(path))


def encode(parts: Parts) -> bytes:
    return seal(pack(parts))


def seal(arrays: dict[str, Array], version: int = VERSION) -> bytes:
    stamp = np.array([version, _checksum(arrays)], np.uint32)
    return safetensors.numpy.save({**arrays, "taxokit": stamp})


def decode(content: bytes, name: str = "The model") -> Parts:
    try:
        arrays = safetensors.numpy.load(content)
    except (SafetensorError, KeyError, ValueError) as error:
        raise ModelFileError(f"{name} {_unreadable(content)}.") from error
    stamp = arrays.pop("taxokit", None)
    if stamp is None or stamp.shape != (2,) or stamp.dtype != np.uint32:
        raise ModelFileError(f"{name} is corrupt, or is not a taxokit model.")
    if stamp[0] > VERSION:
        raise ModelFileError(
            f"{name} has the newer format {stamp[0]}, and this taxokit reads up to {VERSION}. "
            "Upgrade taxokit."
        )
    if not stamp[0] or stamp[1] != _checksum(arrays):
        raise ModelFileError(f"{name} is corrupt: its checksum does not match.")
    try:
        for version in range(stamp[0], VERSION):
            arrays = MIGRATIONS[version](arrays)
        return unpack(arrays)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{name} is corrupt: {error}.") from error


def _checksum(arrays: dict[str, Array]) -> int:
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(array, total)
    return total


def _unreadable(content: bytes) -> str:
    """Why safetensors refused it. The format is 8 bytes of length, a JSON header, and the data."""
    if content[8:9] not in (b"{", b""):
        return "is corrupt, or is not a taxokit model"
    end = 8 + int.from_bytes(content[:8], "little")
    try:
        if end <= len(content):
            end += max(entry["data_offsets"][1] for entry in json.loads(content[8:end]).values())
    except (ValueError, TypeError, LookupError, RecursionError):
        return "is corrupt: its header cannot be read"
    return "is cut off" if end > len(content) else "is corrupt: its header does not match its data"
