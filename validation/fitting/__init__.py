"""Estimates of the exponent of a learning curve."""
