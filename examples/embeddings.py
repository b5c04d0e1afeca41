"""Classify texts by their sentence embeddings, which taxokit takes as dense rows.

Install sentence-transformers, then run ``python examples/embeddings.py FOLDER``. The folder holds
``train.tsv.gz`` and ``test.tsv.gz`` (columns label and text) and ``tree.tsv`` (parent and child).
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
from sentence_transformers import SentenceTransformer

import taxokit

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def read(path: Path) -> Any:
    return pd.read_csv(path, sep="\t", dtype=str, quoting=3, na_filter=False)  # 3: no quoting


def main(folder: Path) -> None:
    train, test = read(folder / "train.tsv.gz"), read(folder / "test.tsv.gz")
    tree = list(read(folder / "tree.tsv").itertuples(index=False, name=None))

    encoder = SentenceTransformer(ENCODER)
    X = encoder.encode(train["text"].tolist(), normalize_embeddings=True)
    model = taxokit.fit(X, train["label"], tree)

    X_test = encoder.encode(test["text"].tolist(), normalize_embeddings=True)
    print(f"accuracy {(model.predict(X_test) == test['label']).mean():.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
