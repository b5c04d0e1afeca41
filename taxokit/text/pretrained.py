"""The settings of the two ways to use a pretrained model."""

import math
from dataclasses import dataclass
from os import PathLike
from typing import Any, ClassVar

from taxokit.methods import check_count

MOST_TOKENS, MOST_DIMENSIONS = 512, 4096


@dataclass(frozen=True)
class WordVectors:
    """Train word vectors that start from a pretrained model. Prediction needs no PyTorch.

    Attributes
    ----------
    name
        A sentence-transformers model on the Hugging Face hub, or its folder.
    dimensions
        The vectors are cut down to this many principal components.
    epochs, learning_rate
    """

    name: str | PathLike[str]
    dimensions: int = 128
    epochs: int = 3
    learning_rate: float = 0.005
    tokens: ClassVar[int] = 16  # of a word

    def __post_init__(self) -> None:
        check_count("dimensions", self.dimensions, 2, MOST_DIMENSIONS)
        _check(self)


@dataclass(frozen=True)
class FineTuned:
    """Fine-tune a pretrained encoder. ``encoder=name`` is short for ``FineTuned(name)``.

    Attributes
    ----------
    name
        A sentence-transformers model on the Hugging Face hub, or its folder.
    tokens
        The encoder reads this many of a text's first tokens, and its cost is in proportion.
    epochs
        0 keeps the pretrained weights.
    learning_rate
        At its peak. None chooses a lower one for a larger encoder.
    """

    name: str | PathLike[str]
    tokens: int = 64
    epochs: int = 4
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        check_count("tokens", self.tokens, 4, MOST_TOKENS)
        _check(self)


def as_pretrained(encoder: Any) -> WordVectors | FineTuned:
    """Take ``fit``'s ``encoder`` in any of its forms."""
    return encoder if isinstance(encoder, WordVectors | FineTuned) else FineTuned(encoder)


def _check(settings: WordVectors | FineTuned) -> None:
    if not isinstance(name := settings.name, str | PathLike):
        raise TypeError(
            "encoder must be a model's name or folder, or WordVectors or FineTuned from "
            f"taxokit.text, not {name!r:.80}."
        )
    check_count("epochs", settings.epochs, 0)
    if (rate := settings.learning_rate) is not None and not 0 < rate < math.inf:
        raise ValueError(f"learning_rate must be a number above 0, not {rate!r}.")
