"""The kinds of term, and what each is worth."""

import numpy as np

VERSION = 1
"""Of the hashes that turn a term into its key. It is saved, as others would give other keys."""

LEAD = 12
"""Only a text's first words give prefixes, endings and pairs: a title, or all of a short text.
The rest of a document would add many non-zeros and little accuracy."""

WORD, PREFIX, ENDING, PAIR, BIGRAM, TRIGRAM, INNER, CELL = range(8)
KINDS = 8  # a key's lowest three bits

LEAST_ROWS = np.array([1, 1, 1, 2, 1, 2, 1, 2])
"""By kind. A term that is in fewer rows gets no column."""

SHORTEST_MENDED, LONGEST_MENDED, SHORTEST_PART, SHORTEST_COMPOUND = 3, 30, 4, 7
LONGEST_CATEGORY = 60

LONG = 10
"""Texts are long if they average more distinct words than this."""

ONCE, INNER_TERMS = 0.15, 1.8
"""Short texts are of compounds if words that occur in one row are over this share of the words,
and the words have over this many inner terms each."""

PLAIN_TITLES, PLAIN_DOCUMENTS, TITLES, DOCUMENTS, COMPOUNDS, WORDS = range(6)
"""Styles of vocabulary. The plain ones, of formats 1 and 2, know nothing of accents, cells, typos
or where a text starts and ends. The last is for word vectors."""

WEIGHTS = np.array(
    [
        [0.8, 1.0, 0.7, 0.5, 0.8, 0.8, 0.0, 0.0],
        [1.0, 0.5, 0.0, 0.45, 1.0, 1.0, 0.0, 0.0],
        [0.8, 1.0, 0.6, 0.6, 0.8, 0.8, 0.0, 0.4],
        [1.0, 0.8, 0.5, 0.55, 1.0, 1.0, 0.0, 0.8],
        [0.6, 1.0, 0.8, 0.45, 0.8, 0.8, 0.8, 0.4],
        [1.0, 1.0, 0.5, 0.7, 0.0, 0.0, 0.0, 0.0],
    ]
)
"""By style and kind. A document's first words may be no title, so they must not swamp the rest."""

POWERS = np.array([1, 1, 0.8, 1.2, 1, 0.5])
"""By style, on the inverse document frequency. In a title, even a common word matters."""
