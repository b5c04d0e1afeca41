"""The kinds of term, and what each is worth."""

import numpy as np

VERSION = 1
"""Of the rules that turn a text into keys. It is saved, as other rules would give other keys."""

LEAD = 12
"""Only a text's first words give prefixes, stems, endings and pairs: a title, or all of a short
text. The rest of a document would add many non-zeros and little accuracy."""

WORD, PREFIX, STEM, ENDING, PAIR, BIGRAM, TRIGRAM = range(7)
KINDS = 8  # a key's lowest three bits

WEIGHT = np.array([0.8, 1.0, 0.7, 0.7, 0.5, 0.8, 0.8])
LEAST_ROWS = np.array([1, 1, 1, 1, 2, 1, 2])  # a term in fewer rows gets no column
