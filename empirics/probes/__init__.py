"""Measurements on a trained network."""
