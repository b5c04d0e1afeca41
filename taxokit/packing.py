"""A model as named arrays, and back. Kernels trust their indices, so all are checked here."""

import json
from typing import Any

import numpy as np

from taxokit.arrays import Array, aligned, offsets, owners
from taxokit.calibration import NEVER, Outside, Readout
from taxokit.contract import Layout, Network, Scorer, Weights
from taxokit.course import Epoch
from taxokit.features import Features
from taxokit.learning import Recipe
from taxokit.matrices import MAX_COLUMNS
from taxokit.methods import MAX_WIDTH, check_count
from taxokit.parts import Classes, Parts, labels_of
from taxokit.pattern import link
from taxokit.reader import Reader
from taxokit.settings import method_from_json, method_to_json
from taxokit.taxonomy import Taxonomy
from taxokit.text import Vocabulary
from taxokit.trees import first_children
from taxokit.weights import LARGEST, stride_of

TEXT = "text."


def pack(parts: Parts) -> dict[str, Array]:
    taxonomy, reader, classes, (layout, pattern, weights), scorer, readout, history, recipe = parts
    labels, features = classes.labels.dtype, reader.features
    about = {
        "nodes": taxonomy.nodes,
        "node_names": list(map(taxonomy.names.get, taxonomy.nodes)) if taxonomy.names else [],
        "labels": labels.str if labels.kind in "biuf" else labels.kind,
        "columns": int(features.columns),
        "names": reader.names,
        "floor": reader.floor,
        "unit": features.unit,
        "residual": layout.residual,
        "softmax": scorer.softmax,
        "factors": [scorer.path, scorer.cosine, scorer.coverage],
        "usual": scorer.usual,
        **readout._asdict(),
        "total": classes.total,
        "method": method_to_json(recipe.method),
        "size_factor": recipe.size_factor,
        "tree": recipe.tree,
        "history": history,
    }
    indices = {
        "links": taxonomy.links,
        "feature_ids": features.ids,
        "class_node": classes.node,
        "leaf_class": classes.of_leaf,
        "children": np.diff(layout.first),
        "width": layout.width,
        "units": np.diff(layout.layer),
        "entries": np.diff(pattern.start),
        "entry_node": pattern.node,
    }
    halves = {**weights._asdict(), "centroids": scorer.centroids}
    text = json.dumps(about, separators=(",", ":"), default=lambda value: value.tolist())
    return {
        "about": np.frombuffer(text.encode(), np.uint8),
        "scale": features.scale,
        "mean": features.mean,
        "size": classes.size,
        "lengths": recipe.lengths,
        **{TEXT + name: a for name, a in (reader.text.pack() if reader.text else {}).items()},
        "offset": scorer.offset,
        **{name: a.astype(np.min_scalar_type(a.max(initial=0))) for name, a in indices.items()},
        **{name: values.astype(np.float16) for name, values in halves.items()},
    }


def unpack(arrays: dict[str, Array]) -> Parts:
    """Raises ValueError, TypeError or LookupError unless the arrays are a consistent model."""
    about, read = json.loads(arrays["about"].tobytes()), _Arrays(arrays)
    taxonomy, reader, layout = _taxonomy(read, about), _reader(read, about), _layout(read, about)
    features = reader.features
    nodes, stride = len(layout.parent), stride_of(layout)

    entry_node = read.indices("entry_node", nodes, -1)
    start = offsets(read.indices("entries", nodes + 1, features.size))
    _require(start[-1] == len(entry_node), "the shortcut's size does not match its entries")
    weights = Weights(
        read.floats("root", features.size, stride),
        read.floats("layers", layout.layer[-1], stride),
        read.floats("outputs", nodes, stride),
        read.floats("bias", nodes),
        read.floats("shortcut", len(entry_node)),
    )
    net = Network(layout, link(layout, start, entry_node), weights)

    classes, history = (
        _classes(read, about, taxonomy, layout),
        [Epoch(*e) for e in about["history"]],
    )
    lengths = read.floats("lengths", len(classes.of_leaf))
    method, size_factor = method_from_json(about["method"]), _number(about["size_factor"])
    recipe = Recipe(method, size_factor, lengths, str(about["tree"]))
    outside, base = about["outside"], about["base"]
    readout = Readout(outside and Outside(*map(_number, outside)), base and _number(base))
    return Parts(
        taxonomy, reader, classes, net, _scorer(read, about, net), readout, history, recipe
    )


class _Arrays:
    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays

    def indices(self, name: str, limit: int, *shape: int) -> Array:
        array = self._get(name, "u", shape)
        _require(not array.size or int(array.max()) < limit, f"{name} is out of range")
        return array.astype(np.int32)

    def floats(self, name: str, *shape: int) -> Array:
        array = self._get(name, "f", shape)
        result = aligned(*array.shape) if array.ndim == 2 else np.empty(array.shape, np.float32)
        result[...] = array
        _require(np.isfinite(result).all(), f"{name} is not finite")
        return result

    def _get(self, name: str, kind: str, shape: tuple[int, ...]) -> Array:
        """An array of that shape, in which -1 stands for any size."""
        _require(name in self.arrays, f"{name} is missing")
        array = self.arrays[name]
        sizes = zip(shape, array.shape, strict=False)
        fits = array.ndim == len(shape) and all(wanted in (-1, size) for wanted, size in sizes)
        _require(fits and array.dtype.kind == kind, f"{name} has the wrong shape or type")
        return array


def _taxonomy(read: _Arrays, about: dict[str, Any]) -> Taxonomy:
    nodes = about["nodes"]
    names = {n: name for n, name in zip(nodes, about["node_names"], strict=False) if name}
    taxonomy = Taxonomy(nodes, read.indices("links", len(nodes), -1, 2), names)
    _require(taxonomy.nodes == tuple(nodes), "the nodes are out of order")
    _require(len(taxonomy.index) == len(taxonomy), "a node is repeated")
    return taxonomy


def _reader(read: _Arrays, about: dict[str, Any]) -> Reader:
    columns = check_count("columns", about["columns"], 1, MAX_COLUMNS)
    ids = read.indices("feature_ids", columns, -1)
    scale, mean = read.floats("scale", len(ids) or columns), read.floats("mean", -1)
    _require((np.diff(ids) > 0).all() and len(mean) in (0, len(scale)), "the features do not match")
    features = Features(columns, ids, scale, mean, bool(about["unit"]))
    words = {name.removeprefix(TEXT): a for name, a in read.arrays.items() if name.startswith(TEXT)}
    text = Vocabulary.unpack(words) if words else None
    _require(text is None or text.columns == columns, "the vocabulary does not match the features")
    names = None if about["names"] is None else list(map(str, about["names"]))
    return Reader(names, text, features, _number(about["floor"]))


def _layout(read: _Arrays, about: dict[str, Any]) -> Layout:
    width = read.indices("width", MAX_WIDTH + 1, -1)
    nodes = len(width)
    children, units = (
        read.indices("children", nodes, nodes),
        read.indices("units", MAX_WIDTH + 1, nodes),
    )
    _require(nodes > 1 and children.sum() == nodes - 1, "the layout is not a tree")
    parent = np.append(-1, owners(offsets(children))).astype(np.int32)
    _require((parent < np.arange(nodes)).all(), "the layout is not a tree")
    inherited = np.where(units > 0, units, width[parent])
    _require(units[0] == 0 and (width == inherited)[1:].all(), "the widths do not match the layers")
    layer = offsets(units)
    _require(layer[-1] < 2**31, "the layers are too large")
    return Layout(
        first_children(parent), parent, width, layer.astype(np.int32), bool(about["residual"])
    )


def _scorer(read: _Arrays, about: dict[str, Any], net: Network) -> Scorer:
    (path, cosine, coverage), usual = map(_number, about["factors"]), float(about["usual"])
    _require(1 <= usual <= NEVER, "a factor is out of range")
    offset = read.floats("offset", len(net.layout.parent))
    centroids = read.floats("centroids", len(net.pattern.node))
    return Scorer(bool(about["softmax"]), path, cosine, coverage, usual, offset, centroids)


def _classes(read: _Arrays, about: dict[str, Any], taxonomy: Taxonomy, layout: Layout) -> Classes:
    node = read.indices("class_node", len(taxonomy), -1)
    of_leaf = read.indices("leaf_class", len(node), (np.diff(layout.first) == 0).sum())
    size, total = read.floats("size", len(node)), float(about["total"])
    matched = np.bincount(of_leaf, minlength=len(node)).all() and (np.diff(node) > 0).all()
    _require(matched and (size > 0).all(), "the classes do not match the layout")
    _require(0 < total < np.inf, "the total weight is out of range")
    kind = about["labels"]
    _require(
        kind in ("O", "U", "T") or np.dtype(kind).kind in "biuf", "the labels have no known type"
    )
    return Classes(labels_of(taxonomy, node, kind), node, size, total, of_leaf)


def _number(value: Any) -> float:
    _require(abs(float(value)) <= LARGEST, "a factor is out of range")
    return float(value)


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
