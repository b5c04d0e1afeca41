"""Classify items into a large taxonomy."""

from importlib import import_module
from typing import TYPE_CHECKING

from taxokit.backend import BackendInfo
from taxokit.fitting import estimate_memory, fit
from taxokit.losses import Hinge, Logistic, Loss, Softmax, SquaredSigmoid
from taxokit.methods import Method, Rates
from taxokit.model import Model, load
from taxokit.optimisers import SGD, Adagrad
from taxokit.registry import BackendError, backends, hookimpl
from taxokit.schedules import DepthCycle, LinearDecay, Schedule
from taxokit.storage.model_file import ModelFileError
from taxokit.taxonomy import Taxonomy
from taxokit.training.checkpoints import CheckpointError

if TYPE_CHECKING:
    from taxokit import family, files, metrics, report, review, structure
else:

    def __getattr__(name: str) -> object:
        """Load what lies around the core on first use."""
        if name in ("family", "files", "metrics", "report", "review", "structure"):
            return import_module(f"taxokit.{name}")
        if name == "TaxonomyClassifier":
            return import_module("taxokit.sklearn").TaxonomyClassifier
        raise AttributeError(f"module 'taxokit' has no attribute {name!r}")


__all__ = [
    "SGD",
    "Adagrad",
    "BackendError",
    "BackendInfo",
    "CheckpointError",
    "DepthCycle",
    "Hinge",
    "LinearDecay",
    "Logistic",
    "Loss",
    "Method",
    "Model",
    "ModelFileError",
    "Rates",
    "Schedule",
    "Softmax",
    "SquaredSigmoid",
    "Taxonomy",
    "backends",
    "estimate_memory",
    "family",
    "files",
    "fit",
    "hookimpl",
    "load",
    "metrics",
    "report",
    "review",
    "structure",
]
