"""Turns a user's ``X`` into a model's rows."""

from typing import Any, NamedTuple

from taxokit.arrays import Sparse, map_arrays
from taxokit.backend import Operations
from taxokit.features import Features, Survey, choose_features, survey_rows
from taxokit.inputs.matrices import as_rows, check_names, column_names
from taxokit.text import Vocabulary, is_text

LONG_ROW = 150
FLOOR = 0.035
"""Where the training rows average more values than ``LONG_ROW``, most are faint ones of common
features, which cost the most to score. Those below this are dropped."""


class Reader(NamedTuple):
    """What was learnt of the input from the training rows."""

    names: list[str] | None  # of the columns, if X was a data frame
    text: Vocabulary | None
    features: Features
    floor: float

    def read(self, X: Any, ops: Operations, threads: int, name: str = "X") -> Sparse:
        """Check and transform X. The result may be uploaded."""
        if self.names:
            check_names(column_names(X), self.names)
        return self.scale(X if self.text is None else self.text.transform(X, threads), ops, name)

    def scale(self, X: Any, ops: Operations, name: str = "X") -> Sparse:
        """Transform a matrix, or a ``Sparse`` that has been checked."""
        features = self.features
        rows = ops.read(features, X) if hasattr(ops, "read") else None
        if rows is None and isinstance(X, Sparse):
            rows = features.transform(X)
        elif rows is None:
            rows = features.read(ops.download(X), name)
        return ops.trim(rows, self.floor) if self.floor else rows


def make_reader(
    names: list[str] | None, text: Vocabulary | None, survey: Survey, scaled: bool
) -> Reader:
    features = choose_features(survey, scaled, sparse=text is not None)
    is_long = features.unit and survey.counts.sum() > LONG_ROW * survey.rows
    return Reader(names, text, features, FLOOR if is_long else 0.0)


def learn_reader(
    X: Any, names: list[str] | None, scaled: bool, ops: Operations, threads: int
) -> tuple[Reader, Sparse]:
    """Learn how to read from the training rows, and read them."""
    text = None
    if is_text(X):
        text, X = Vocabulary.learn(X, threads)
    # Rows that are in the backend's memory stay there.
    if hasattr(ops, "survey") and (survey := ops.survey(X)) is not None:
        reader = make_reader(names, text, survey, scaled)
        return reader, reader.scale(X, ops)
    rows, columns = as_rows(ops.download(X))
    reader = make_reader(names, text, survey_rows(rows, columns), scaled)
    return reader, map_arrays(ops.download, reader.scale(rows, ops))
