"""One run: its loop, its optimiser and its test."""
