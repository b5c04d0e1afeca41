"""Runs the beam search on a backend."""

import numpy as np

from taxokit.arrays import Sparse
from taxokit.backend import Operations
from taxokit.contract import Found, Network, Scorer

BEAM = 10


def search(
    ops: Operations, net: Network, scorer: Scorer, rows: Sparse, beam: int, threads: int
) -> Found:
    """Search with a network and scorer that are uploaded already. The result is on the host."""
    shape = rows.n_rows, beam
    node, score = np.empty(shape, np.int32), np.empty(shape, np.float32)
    out = Found(*map(ops.upload, (node, score, np.empty((*shape, 3), np.float32))))
    if len(node):
        ops.search(net, scorer, Sparse(*map(ops.upload, rows)), threads, out)
    return Found(*map(ops.download, out))
