"""Derivations: checked steps, and their rendering."""
