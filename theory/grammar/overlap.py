"""What a layer leaves of the correlations above it. Both the moments and the curves rest on it."""

from typing import Any


def overlap_factor(F: Any, *, v: Any, N: Any) -> Any:
    """lambda: what is left of an overlap after a layer whose squared probabilities sum to F."""
    return F * (1 - 1 / v) * N / (N - 1)
