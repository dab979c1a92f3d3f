"""Checking and timing every fast path on this machine."""
