"""Turns a user's ``X`` into a model's rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from taxokit.arrays import Array, Sparse, map_arrays
from taxokit.backend import Operations
from taxokit.data.sample import Sample
from taxokit.data.scaling import (
    Scaling,
    choose_scaling,
    column_stats,
    fits,
    more_columns,
    more_words,
    sparse_features,
    word_features,
)
from taxokit.data.seen import row_keys
from taxokit.data.table import Table
from taxokit.features import ColumnStats, Features
from taxokit.frames import column_names, is_column
from taxokit.matrices import as_rows, check_names
from taxokit.run import Run
from taxokit.text import Vocabulary, as_strings, is_text

LONG_ROW = 150
FLOOR = 0.035
"""Where the training rows average more values than ``LONG_ROW``, most are faint ones of common
features, which cost the most to score. Those below this are dropped."""


class Query(NamedTuple):
    """A user's rows as a model takes them."""

    rows: Sparse  # they may be uploaded
    known: Array | None = None  # the share of each text's weight that is on known terms
    key: Array | None = None  # as in ``SeenRows``
    texts: Array | None = None  # if the model has an encoder

    def take(self, chosen: Array, ops: Operations) -> "Query":
        return Query(
            ops.take(self.rows, chosen), *(a if a is None else a[chosen] for a in self[1:])
        )

    def between(self, first: int, stop: int) -> "Query":
        rest = (a if a is None else a[first:stop] for a in self[1:])
        return Query(self.rows.between(first, stop), *rest)


class Preprocessor(NamedTuple):
    """What was learnt of the input from the training rows."""

    names: list[str] | None  # of the columns, if X was a data frame
    text: Vocabulary | None
    features: Features
    floor: float
    table: Table | None = None  # if there is one, it takes the place of the features' own transform

    @classmethod
    def of(
        cls,
        names: list[str] | None,
        text: Vocabulary | None,
        stats: ColumnStats,
        sample: Callable[[], Sample],
        run: Run,
        choose: "Choose | None",
    ) -> "Preprocessor":
        """``choose`` picks among scalings by position. With None, nothing is scaled."""
        if not len(stats.ids):
            raise ValueError(
                "X has no rows or holds only zeros, so there is nothing to learn from."
            )
        floor = FLOOR if choose and stats.counts.sum() > LONG_ROW * stats.rows else 0.0
        if text is not None or choose is None:
            return cls(names, text, word_features(stats, None, choose is not None), floor)
        drawn = sample()

        def made(features: Features, table: Table | None) -> Preprocessor:
            return cls(names, None, features, floor * features.unit, table)

        def best(options: list[Scaling]) -> Scaling:
            return options[choose([made(*option) for option in options], drawn, run)]

        return made(*choose_scaling(stats, drawn.rows, best))

    @classmethod
    def learn(
        cls,
        X: Any,
        names: list[str] | None,
        labels: Sparse | None,
        run: Run,
        choose: "Choose | None" = lambda *_: 0,
    ) -> tuple["Preprocessor", Query]:
        """Learn from the training rows, and transform them."""
        text, key, ops = None, None, run.ops
        if is_text(X):
            text, X, key = Vocabulary.learn_distinct(X, run.threads)
        if (
            stats := ops.survey(X := ops.stage(X))
        ) is not None:  # rows in the backend's memory stay there
            every = sparse_features(stats.columns, np.arange(stats.columns), np.float32(1), False)
            given = partial(cls(None, None, every, 0.0).scale, X, ops)
            made = cls.of(names, text, stats, lambda: Sample.of(given(), labels, run), run, choose)
            return made, Query(made.scale(X, ops), key=key)
        rows, columns = as_rows(ops.download(X))
        sample = partial(Sample.of, rows, labels, run)
        made = cls.of(names, text, column_stats(rows, columns), sample, run, choose)
        return made, Query(map_arrays(ops.download, made.scale(rows, ops)), key=key)

    def extended(
        self, X: Any, names: list[str] | None, labels: Sparse | None, run: Run, rows_before: float
    ) -> tuple["Preprocessor", Query]:
        """A copy that knows the new features of more training rows too, and those rows."""
        old, text = self.features, self.text
        check_names(names, self.names)
        key = row_keys(X, text is not None, run.ops)
        if text is not None:
            text, X = text.extended(X, run.threads)
        rows, columns = as_rows(run.ops.download(X))
        if not rows.n_rows:
            raise ValueError("X has no rows.")
        if columns < old.columns:
            raise ValueError(
                f"X has {columns:,} columns, but the model has {old.columns:,}. "
                "New ones go at the end."
            )
        stats, table = column_stats(rows, columns), self.table
        if not len(old.mean):
            features = more_words(old, stats, rows_before)
        elif table or not fits(old, stats, rows):
            features, table = more_columns((old, table), stats, Sample.of(rows, labels, run).rows)
        else:
            features = old
        wider = Preprocessor(names or self.names, text, features, self.floor, table)
        return wider, Query(map_arrays(run.ops.download, wider.scale(rows, run.ops)), key=key)

    def read(self, X: Any, ops: Operations, threads: int, name: str = "X") -> Query:
        """Check and transform X."""
        if self.names:
            check_names(column_names(X), self.names)
        if self.text is None:
            rows = self.scale(X, ops, name)
            return Query(rows)
        X, key, known = self.text.read(X, threads)
        return Query(self.scale(X, ops, name), known, key)

    def scale(self, X: Any, ops: Operations, name: str = "X") -> Sparse:
        """Transform a matrix, or a ``Sparse`` that has been checked."""
        if self.table is not None:
            if "read_table" in ops.own:  # making the splines would slow one row
                rows = ops.read_table(self.features, self.table.splines(self.features), X)
                if rows is not None:
                    return rows
            given = X if isinstance(X, Sparse) else self.features.checked(ops.download(X), name)
            return self.table.transform(self.features, given)
        rows = ops.read(self.features, X)
        if rows is None and isinstance(X, Sparse):
            rows = self.features.transform(X)
        elif rows is None:
            rows = self.features.read(ops.download(X), name)
        return ops.trim(rows, self.floor) if self.floor else rows


type Choose = Callable[[list[Preprocessor], Sample, Run], int]


def on_host(X: Any, ops: Operations) -> Any:
    """X in a form whose rows can be indexed: an array of strings, or a CSR matrix."""
    if is_text(X):
        return np.array(as_strings(X), object)
    rows, columns = as_rows(ops.download(X))
    return rows.to_scipy(columns)


def count_rows(X: Any, ops: Operations) -> int:
    if len(getattr(X, "shape", ())) == 2:
        return int(X.shape[0])
    is_empty = is_column(X) and not len(X)
    return len(X) if is_empty or is_text(X) else as_rows(ops.download(X))[0].n_rows
