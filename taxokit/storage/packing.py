"""A model as named arrays, each with the narrowest type that holds it."""

import json

import numpy as np

from taxokit.arrays import Array
from taxokit.parts import Parts
from taxokit.storage.mapping import check_intact
from taxokit.storage.settings import method_to_json
from taxokit.storage.tensors import Cast

TEXT = "text."
MANY_ENTRIES = 2**22
"""From here the pattern is stored as kernels read it, so that processes share it. A smaller one
is stored narrow and without pointers, and is widened and linked on loading."""


def pack(parts: Parts) -> dict[str, Array | Cast]:
    taxonomy, reader, classes, (layout, pattern, weights), scorer, readout, history, recipe = parts
    check_intact(weights.bias)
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
    }
    linked = {}
    if len(pattern.node) < MANY_ENTRIES:
        indices["entry_node"] = pattern.node
    else:
        linked = {"entry_node": pattern.node, "below": pattern.below}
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
        **{name: Cast(a, np.min_scalar_type(a.max(initial=0))) for name, a in indices.items()},
        **{name: Cast(a, np.dtype(np.uint32)) for name, a in linked.items()},
        **{name: Cast(a, np.dtype(np.float16)) for name, a in halves.items()},
    }
