"""Finds the installed backends through pluggy, and loads one."""

import functools
import importlib
from collections.abc import Callable
from importlib.metadata import entry_points
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import pluggy

from taxokit import features, pattern, weights
from taxokit.arrays import Sparse, map_arrays
from taxokit.backend import BORROWED, EXTRAS, REQUIRED, SET_UP, BackendInfo, Operations
from taxokit.contract import VERSION

hookspec = pluggy.HookspecMarker("taxokit")
hookimpl = pluggy.HookimplMarker("taxokit")


class BackendError(RuntimeError):
    """A backend is unknown, or cannot run here."""


class Hooks:
    @hookspec(firstresult=True)
    def taxokit_backend(self) -> BackendInfo | None:
        """Describe this plugin's backend, without importing anything heavy."""


class BackendStatus(NamedTuple):
    """A line of :func:`backends`."""

    name: str
    problem: str | None  # why it cannot run here; None if it can
    borrowed: tuple[str, ...]  # the operations that the reference does for it


def backends() -> list[BackendStatus]:
    """List the installed backends, in the order in which ``backend="auto"`` tries them."""
    result = []
    for name in _ranked():
        try:
            module = _import(name)
        except BackendError as error:
            result.append(BackendStatus(name, str(error), ()))
        else:
            borrowed = tuple(op for op in BORROWED if not hasattr(module, op))
            result.append(BackendStatus(name, None, borrowed))
    return result


def resolve(name: str) -> str:
    """Return the name of the backend that ``backend=name`` means, if it can run here."""
    problems = []
    for candidate in _ranked() if name == "auto" else [name]:
        try:
            _import(candidate)
        except BackendError as error:
            problems.append(str(error))
        else:
            return candidate
    raise BackendError("\n".join(problems) or "No backend is registered: install taxokit with pip.")


def reference() -> str:
    """The name of the backend that defines the right results."""
    for name, info in discover().items():
        if isinstance(info, BackendInfo) and info.reference:
            return name
    raise BackendError("The reference backend is not registered: install taxokit with pip.")


@functools.cache
def operations(name: str) -> Operations:
    """Every operation of a backend, with the reference's in place of those that it lacks."""
    module = _import(name)
    found: dict[str, Any] = {"upload": _same, "download": _same, "take": Sparse.take}
    found |= {op: getattr(pattern, op, None) or getattr(weights, op, None) for op in SET_UP}
    found["trim"] = lambda rows, floor: features.trim(map_arrays(found["download"], rows), floor)
    for op in ("upload", "download", *EXTRAS, *SET_UP, *REQUIRED, *BORROWED):
        if hasattr(module, op):
            found[op] = getattr(module, op)
        elif op in BORROWED:
            function = getattr(_import(reference()), op)
            gets_uploads = hasattr(module, "upload") and op != "grow_pattern"
            found[op] = _on_host(function, module) if gets_uploads else function
    if number := name.partition(":")[2]:
        use = functools.partial(module.use_device, int(number))
        found |= {op: _within(use, value) for op, value in found.items() if callable(value)}
    return cast(Operations, SimpleNamespace(**found))


@functools.cache
def discover() -> dict[str, BackendInfo | str]:
    """Each plugin's backend by name, or what is wrong with the plugin."""
    found: dict[str, BackendInfo | str] = {}
    # taxokit's own come first, so that no plugin can take one of their names.
    points = entry_points(group="taxokit")
    for point in sorted(points, key=lambda p: getattr(p.dist, "name", "") != "taxokit"):
        try:
            # One manager each: pluggy's own loader lets a broken plugin stop the rest.
            manager = pluggy.PluginManager("taxokit")
            manager.add_hookspecs(Hooks)
            manager.register(point.load())
            manager.check_pending()
            info = manager.hook.taxokit_backend()
            if not isinstance(info, BackendInfo):
                raise TypeError("its taxokit_backend hook must return a BackendInfo")
            if info.name in found:
                raise ValueError(f"another plugin has the name {info.name!r}")
            found[info.name] = info
        except Exception as error:
            name = point.value if point.name in found else point.name
            found[name] = f"the plugin {point.value} is broken ({type(error).__name__}: {error})."
    return found


def _ranked() -> list[str]:
    return sorted(discover(), key=lambda name: -getattr(discover()[name], "rank", -1))


def _import(name: str) -> Any:
    plain, colon, number = str(name).partition(":")
    info = discover().get(plain)
    if info is None:
        raise BackendError(f"There is no backend {name!r}. Installed: {', '.join(_ranked())}.")
    cannot = f"The {name} backend cannot run here:"
    if isinstance(info, str):
        raise BackendError(f"{cannot} {info}")
    if info.contract != VERSION:
        raise BackendError(
            f"{cannot} it is written for contract {info.contract}, and this taxokit has "
            f"contract {VERSION}. Upgrade the older of the two."
        )
    try:
        module = importlib.import_module(info.module)
        if hasattr(module, "check"):
            module.check()
    except Exception as error:
        raise BackendError(f"{cannot} {error}. {info.install}".strip()) from error
    if missing := [op for op in REQUIRED if not hasattr(module, op)]:
        raise BackendError(f"{cannot} it lacks the operations {', '.join(missing)}.")
    if colon:
        if not (hasattr(module, "use_device") and number.isdecimal()):
            raise BackendError(f"{cannot} {plain} has no device {number!r} to choose.")
        try:
            module.use_device(int(number))
        except Exception as error:
            raise BackendError(f"{cannot} {error}.") from error
    return module


def _within(context: Callable[[], Any], function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*arguments: Any, **named: Any) -> Any:
        with context():
            return function(*arguments, **named)

    return run


def _same(array: Any) -> Any:
    return array


def _on_host(function: Callable[..., None], module: Any) -> Callable[..., None]:
    """Run a reference operation on host copies, and write them back."""

    def run(*arguments: Any) -> None:
        copies = []

        def fetch(array: Any) -> Any:
            copies.append((array, module.download(array)))
            return copies[-1][1]

        function(*(map_arrays(fetch, argument) for argument in arguments))
        for array, copy in copies:
            array[...] = module.upload(copy)

    return run
