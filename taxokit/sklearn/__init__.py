"""The scikit-learn estimator, and scorers that know the taxonomy."""

from taxokit.extras import need

need("sklearn", "sklearn")

from taxokit.sklearn.classifier import TaxonomyClassifier  # noqa: E402
from taxokit.sklearn.scorers import SCORERS, Scorer  # noqa: E402

__all__ = ["SCORERS", "Scorer", "TaxonomyClassifier"]
