"""The largest table that is read."""

from zipf_rhm.errors import InputError

LIMITS = {
    "bytes": 500_000_000,
    "rows": 5_000_000,
    "columns": 2000,
    "cells": 100_000_000,
    "curves": 2000,
    "pairs of seed and size": 10_000_000,
}


def require_within(unit: str, count: int) -> None:
    if count > LIMITS[unit]:
        raise InputError(f"the table is above the limit of {LIMITS[unit]:,} {unit}: split or thin it.")


def require_shape(rows: int, columns: int) -> None:
    for unit, count in (("rows", rows), ("columns", columns), ("cells", rows * columns)):
        require_within(unit, count)
