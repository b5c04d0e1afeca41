"""The two kinds of encoder while PyTorch trains them."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from taxokit.arrays import Array
from taxokit.encoders import Transformer, WordTable
from taxokit.encoders.transformer import device, torch, weights_of
from taxokit.text import FineTuned, WordVectors

SMALL_RATE, SMALL_SIZE = 5e-4, 384 * 6
"""The learning rate that suits an encoder of this width times depth. It falls as that grows."""


class TableStudent:
    scale, most_rows = 16.0, 256

    def __init__(self, table: WordTable, settings: WordVectors, texts: Array, threads: int) -> None:
        t = torch()
        self.table, self.rows = table, table.vocabulary.transform(texts, threads)
        self.cost, self.class_rate = np.zeros(len(texts)), settings.learning_rate
        self.vectors = t.tensor(table.vectors, dtype=t.float32, device=device(), requires_grad=True)
        self.optimiser = t.optim.SparseAdam([self.vectors], settings.learning_rate)

    def embed(self, chosen: Array) -> Any:
        t, rows = torch(), self.rows[chosen]
        index, start, value = (
            t.from_numpy(each).to(device()) for each in (rows.indices, rows.indptr[:-1], rows.data)
        )
        sums = t.nn.functional.embedding_bag(
            index, self.vectors, start, mode="sum", sparse=True, per_sample_weights=value
        )
        return t.nn.functional.normalize(sums, eps=1e-3)

    def encoder(self) -> WordTable:
        return replace(self.table, vectors=self.vectors.detach().half().cpu().numpy())


class TransformerStudent:
    """The token vectors and the lowest third of the layers stay, which spares their gradients."""

    scale, most_rows, class_rate = 15.0, 64, 0.002

    def __init__(self, source: Transformer, settings: FineTuned, texts: Array) -> None:
        self.source, self.module, self.ids = source, source.build(), source.tokenize(texts)
        self.cost = np.array(list(map(len, self.ids)))
        depth = self.module.config.num_hidden_layers
        for name, weight in self.module.named_parameters():
            layer = re.search(r"\.layer\.(\d+)\.", name)
            weight.requires_grad_(layer is not None and int(layer[1]) >= depth // 3)
        size = source.dimensions * depth
        rate = settings.learning_rate or SMALL_RATE * min(1, SMALL_SIZE / size)
        weights = [each for each in self.module.parameters() if each.requires_grad]
        self.optimiser = torch().optim.AdamW(weights, rate, fused=True)

    def embed(self, chosen: Array) -> Any:
        return self.source.run(self.module, [self.ids[row] for row in chosen])

    def encoder(self) -> Transformer:
        return replace(self.source, weights=weights_of(self.module))


type Student = TableStudent | TransformerStudent
