"""Pairs of persons whose answers are more alike than their abilities explain."""

from fastrt.security.similarity.comparison import (
    MAX_PAIRS,
    Similarity,
    check_size,
    compare,
    no_similarity,
)

__all__ = ["MAX_PAIRS", "Similarity", "check_size", "compare", "no_similarity"]
