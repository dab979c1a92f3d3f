"""What a column that changes within a curve does to its error. The thresholds are heuristic."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.columns import Columns
from zipf_rhm.validation.tables.factors import Factor, Grouping
from zipf_rhm.validation.tables.messages import listing

Test = Callable[[FloatArray, FloatArray, IntArray, FloatArray], bool]

DEGREE = 3  # of the polynomial in ln P that stands for any smooth curve
LEAST_SCATTER = 0.003  # in ln(error): below it, the curve is smooth already
LARGEST_REMAINDER = 0.2  # of the squared scatter
LEAST_F = 20


def separates_curves(name: str, factor: Factor, found: Grouping) -> bool:
    """Whether the values of `factor` make curves that cover the same range of sizes at different heights."""
    if names.is_counter(name) or names.is_called(name, names.RUN) or not found.in_blocks(factor):
        return False
    sizes, errors, codes = found.runs["P"].to_numpy(), found.runs["error"].to_numpy(), factor.codes
    return any(
        not rises_or_falls(sizes[i], codes[i]) and explains_scatter(sizes[i], errors[i], codes[i])
        for i in found.members()
    )


def find_confounders(
    found: Grouping, loose: dict[str, Factor], columns: Columns, notes: list[str]
) -> list[tuple[str, ...]]:
    """For each curve, the columns whose effect would pass for that of the size. Notes name the others."""
    sizes, errors, members = found.runs["P"].to_numpy(), found.runs["error"].to_numpy(), found.members()
    confounders: list[tuple[str, ...]] = [() for _ in members]
    mixed, unused = list[str](), list[str]()
    for name, factor in loose.items():
        varying, values, blocks = (
            np.flatnonzero(found.varying(factor)),
            factor.numbers,
            found.in_blocks(factor),
        )
        # Steps count the work done, and text that differs in every row is the name of a run.
        naming = name not in columns.labels and not blocks and np.isnan(values).all()
        if names.is_counter(name) or names.is_called(name, names.RUN) or naming:
            continue
        test = confounding_test(name, columns, blocks=blocks, whole=not np.nansum(np.modf(values)[0]))
        hits = [n for n in varying if test(sizes[i := members[n]], errors[i], factor.codes[i], values[i])]
        for n in hits:
            confounders[n] += (name,)
        if len(varying) and not hits and not names.is_scale(name):
            (mixed if blocks else unused).append(name)
    if mixed:
        notes.append(f"Rows that differ in {listing(mixed)} share a curve: --by would separate them.")
    if unused:
        notes.append(f"Also changing along the curve, and taken to have no effect: {listing(unused)}.")
    return confounders


def confounding_test(name: str, columns: Columns, *, blocks: bool, whole: bool) -> Test:
    """`blocks` says that each value holds several sizes, and `whole` that the values are whole numbers."""
    if name in columns.labels or names.mentions(name, names.MODEL_SIZE, "^n$"):
        return lambda sizes, errors, codes, values: True
    if names.is_scale(name):
        # Tokens, sentences and FLOPs in a fixed ratio are one quantity in several units.
        one_kind = not names.mentions(columns.size, names.MODEL_SIZE, "^n$") or names.mentions(
            name, names.COMPUTE
        )
        return lambda sizes, errors, codes, values: not (one_kind and is_proportional(sizes, values))
    # A learning rate may follow a schedule, and fractions that differ from run to run are results.
    if names.mentions(name, names.TUNING) or name in columns.settings or not (blocks or whole):
        return lambda sizes, errors, codes, values: False
    if blocks:
        return lambda sizes, errors, codes, values: explains_scatter(sizes, errors, codes)
    # A steady function of the size would only stand in for the curve's own bend.
    return lambda sizes, errors, codes, values: (
        not rises_or_falls(sizes, codes) and explains_scatter(sizes, errors, values)
    )


def explains_scatter(sizes: FloatArray, errors: FloatArray, values: NDArray[Any]) -> bool:
    """Whether `values` account for most of the scatter about a smooth curve, beyond what chance would.

    Integer `values` are codes, each with an offset of its own. Floats enter as a power.
    """
    coded = values.dtype.kind == "i"
    kept = (errors > 0) & (coded | (values > 0))
    x, y, values = np.log(sizes[kept]), np.log(errors[kept]), values[kept]
    if len(y) < DEGREE + 4:
        return False
    smooth = np.vander((x - x.mean()) / (x.std() or 1), DEGREE + 1)
    if coded:
        codes = np.unique(values, return_inverse=True)[1]
        counts, both = np.bincount(codes), np.column_stack([smooth, y])
        centred = both - np.column_stack([np.bincount(codes, c) / counts for c in both.T])[codes]
        remainder, added = squared_residuals(centred[:, :-1], centred[:, -1]), len(counts) - 1
    else:
        remainder, added = squared_residuals(np.column_stack([smooth, np.log(values)]), y), 1
    scatter, freedom = squared_residuals(smooth, y), len(y) - DEGREE - 1 - added
    return (
        min(added, freedom) > 0
        and scatter > len(y) * LEAST_SCATTER**2
        and remainder < LARGEST_REMAINDER * scatter
        and (scatter - remainder) * freedom > LEAST_F * added * remainder
    )


def squared_residuals(design: FloatArray, y: FloatArray) -> float:
    return float(np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2))


def rises_or_falls(sizes: FloatArray, codes: NDArray[Any]) -> bool:
    """Whether the values move one way as the size grows, so that each holds a range of sizes to itself."""
    steps = np.diff(codes[np.argsort(sizes, kind="stable")])
    return bool((steps >= 0).all() or (steps <= 0).all())


def is_proportional(sizes: FloatArray, values: FloatArray) -> bool:
    """To within rounding: 10%, or a twentieth of the range of the sizes in logarithms."""
    if not (known := values > 0).any():
        return False
    return bool(np.ptp(np.log(values[known] / sizes[known])) <= max(0.1, np.ptp(np.log(sizes)) / 20))
