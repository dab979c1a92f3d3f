"""Figures, tables and HTML for fitted curves."""
