"""How numba compiles the kernels of its backend and of the texts, and caches them on disk."""

import contextlib
import functools
import hashlib
import pickle
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize

# Kernels allocate nothing, so they need no reference counts, which threads would fight over.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INTERNAL = {**OPTIONS, "no_cpython_wrapper": True}
CORE = Path(__file__).parent
FEW_ITEMS, FEW_SECONDS = 1000, 0.2

inline: Any = numba.njit(forceinline=True, **INTERNAL)
"""Compiles a small function into its callers."""

pasted: Any = numba.njit(inline="always", **INTERNAL)
"""Pastes a large function into its only caller, so that its callees are not optimised once more."""

kernel: Any = numba.njit(**INTERNAL)
"""Compiles a function that only other compiled code calls."""


def entry(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It lets go of the GIL."""
    compiled: Any = numba.njit(nogil=True, **OPTIONS)(function)
    with contextlib.suppress(RuntimeError, OSError):  # no folder is writable
        compiled._cache = _Cache(function)
    return compiled


def awaits_cache(compiled: Any) -> bool:
    """Whether an ``entry`` has never been compiled, and has a cache to be saved in."""
    cache = compiled._cache
    return not compiled.overloads and isinstance(cache, _Cache) and cache.is_empty()


def entry_for_many(items: str) -> Callable[[Callable[..., Any]], Any]:
    """As ``entry``, but Python runs the first calls whose argument of this name is short.

    That spares a toy job from compiling. The function must give the same bits either way.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        compiled, at = entry(function), function.__code__.co_varnames.index(items)
        spent = 0.0

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            nonlocal spent
            if compiled.overloads or len(arguments[at]) > FEW_ITEMS or spent > FEW_SECONDS:
                return compiled(*arguments)
            began = time.perf_counter()
            with np.errstate(over="ignore"):  # hashes wrap round
                result = _interpreted(function)(*arguments)
            spent += time.perf_counter() - began
            return result

        vars(call)["compiled"] = compiled
        return call

    return decorate


@functools.cache
def _interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy that calls Python's versions of the kernels that it uses."""
    code, names = function.__code__, dict(function.__globals__)
    for name in code.co_names:
        if hasattr(names.get(name), "py_func"):
            names[name] = _interpreted(names[name].py_func)
    return types.FunctionType(code, names)


@functools.cache
def _source_digest(folder: Path) -> bytes:
    """Covers all that a kernel may import: the modules beside it, and the core."""
    digest = hashlib.sha256(numba.__version__.encode())
    for each in (folder, CORE, CORE / "graphs"):
        for path in sorted(each.glob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()


class _Cache(caching.FunctionCache):
    """A file for each signature, in the folder that numba chooses.

    numba's own cache misses changes in other files, and raises when an entry is damaged. Here an
    entry starts with a hash of the source and of its own content, so either is merely a miss.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._source = _source_digest(Path(function.__code__.co_filename).parent)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        content = self._read(self._path(sig, target_context.codegen()))
        return self._impl.rebuild(target_context, pickle.loads(content)) if content else None

    def is_empty(self) -> bool:
        return not any(map(self._read, Path(self.cache_path).glob(f"{self._impl.filename_base}.*")))

    def save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            content = serialize.dumps(self._impl.reduce(data))
            with contextlib.suppress(OSError):
                self._path(sig, data.codegen).write_bytes(self._checksum(content) + content)

    def _read(self, path: Path) -> bytes | None:
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            if stored[:32] == self._checksum(stored[32:]):
                return stored[32:]
        return None

    def _checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._source + content).digest()

    def _path(self, sig: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr(self._index_key(sig, codegen)).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{key}.nbc")
