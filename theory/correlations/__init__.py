"""Tuple-label correlations of one grammar and of the ensemble."""
