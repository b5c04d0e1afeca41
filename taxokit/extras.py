"""Imports the libraries that only some features need."""

from importlib import import_module
from typing import Any


def need(module: str, extra: str) -> Any:
    """Import a module, or say which of taxokit's extras brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {error.name}, which taxokit's {extra!r} extra installs: "
            f'run pip install ".[{extra}]" in its folder.'
        ) from error
