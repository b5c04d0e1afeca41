"""The operations of the contract."""

from taxokit_cupy.device import check, free_bytes, upload, use_device
from taxokit_cupy.feeding import feed
from taxokit_cupy.finishing import centroids, narrow, without
from taxokit_cupy.inputs import download
from taxokit_cupy.loss import loss
from taxokit_cupy.node_layers import node_layers
from taxokit_cupy.pattern import by_leaf, grow_pattern
from taxokit_cupy.reading import read, take, trim
from taxokit_cupy.recursion import recursion
from taxokit_cupy.root_layer import root_layer
from taxokit_cupy.search import search
from taxokit_cupy.shortcut import shortcut, update_shortcut
from taxokit_cupy.survey import survey
from taxokit_cupy.train import train
from taxokit_cupy.update import update

interruptible = True

__all__ = [
    "by_leaf",
    "centroids",
    "check",
    "download",
    "feed",
    "free_bytes",
    "grow_pattern",
    "interruptible",
    "loss",
    "narrow",
    "node_layers",
    "read",
    "recursion",
    "root_layer",
    "search",
    "shortcut",
    "survey",
    "take",
    "train",
    "trim",
    "update",
    "update_shortcut",
    "upload",
    "use_device",
    "without",
]
