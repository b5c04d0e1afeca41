"""Why a model gave an answer, and which training labels look wrong. See docs/review.md."""

from taxokit.review.explaining import explain
from taxokit.review.suspects import suspect_labels
from taxokit.review.values import Explanation, Feature, Listing, Option, Step, Suspect

__all__ = [
    "Explanation",
    "Feature",
    "Listing",
    "Option",
    "Step",
    "Suspect",
    "explain",
    "suspect_labels",
]
