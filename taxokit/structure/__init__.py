"""Learn a taxonomy from data, or clean the one that you have."""

from taxokit.structure.learners import KMeans, Learner

__all__ = ["KMeans", "Learner"]
