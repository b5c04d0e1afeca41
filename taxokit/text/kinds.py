"""The kinds of term, and what each is worth."""

import numpy as np

VERSION = 1
"""Of the rules that turn a text into keys. It is saved, as other rules would give other keys."""

LEAD = 12
"""Only a text's first words give prefixes, endings and pairs: a title, or all of a short text.
The rest of a document would add many non-zeros and little accuracy."""

WORD, PREFIX, ENDING, PAIR, BIGRAM, TRIGRAM = range(6)
KINDS = 8  # a key's lowest three bits

LEAST_ROWS = np.array([1, 1, 1, 2, 1, 2])
"""By kind. A term that is in fewer rows gets no column."""

LONG = 10
"""Texts are long if they average more distinct words than this."""

SHORT_WEIGHT = np.array([0.8, 1.0, 0.7, 0.5, 0.8, 0.8])
LONG_WEIGHT = np.array([1.0, 0.5, 0.0, 0.45, 1.0, 1.0])
"""By kind. A document's first words may be no title, so they must not outweigh the rest."""
