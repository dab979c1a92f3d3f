"""Whether a column that changes along a curve may be what moves its error. The thresholds are heuristic."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from zipf_rhm.arrays import FloatArray, IntArray
from zipf_rhm.validation.tables import names
from zipf_rhm.validation.tables.columns import Columns
from zipf_rhm.validation.tables.factors import Factor, Grouping
from zipf_rhm.validation.tables.refusals import listing

LEAST_CORRELATION = 0.8  # between the ranks of a column and of the size
DEGREE = 3  # of the polynomial in ln P that stands for any smooth curve
LEAST_SCATTER = 0.003  # in ln(error): below it, the curve is smooth already
LARGEST_REMAINDER = 0.2  # of the squared scatter
LEAST_F = 20


def find_confounders(
    found: Grouping, loose: dict[str, Factor], columns: Columns, notes: list[str]
) -> list[tuple[str, ...]]:
    """For each curve, the columns whose effect would pass for that of the size. A note names the others."""
    sizes, errors, members = found.runs["P"].to_numpy(), found.runs["error"].to_numpy(), found.members()
    confounders: list[tuple[str, ...]] = [() for _ in members]
    mixed, unused = list[str](), list[str]()
    for name, factor in loose.items():
        if not names.is_scale(name) and (names.is_counter(name) or names.is_called(name, names.RUN)):
            continue
        values, blocks = factor.numbers, found.in_blocks(factor)
        for n in np.flatnonzero(found.varying(factor)):
            i = members[n]
            if confounds(name, columns, sizes[i], errors[i], values[i], factor.codes[i] if blocks else None):
                confounders[n] += (name,)
        if not any(name in own for own in confounders):
            (mixed if blocks else unused).append(name)
    if mixed:
        notes.append(f"Rows that differ in {listing(mixed)} share a curve: --by would separate them.")
    if unused:
        notes.append(f"Also changing along the curve, and taken to have no effect: {listing(unused)}.")
    return confounders


def confounds(
    name: str,
    columns: Columns,
    sizes: FloatArray,
    errors: FloatArray,
    values: FloatArray,
    blocks: IntArray | None,
) -> bool:
    """`values` are NaN for text. `blocks` are the codes, if each value is held for several sizes."""
    # N is the usual letter for the size of a model, as well as for that of its data.
    if name in columns.labels or names.mentions(name, names.MODEL_SIZE, "^n$"):
        return True
    if names.words(name).endswith(f" {names.words(columns.size)}") and names.mentions(name, names.LOGARITHM):
        return False
    if names.is_scale(name):
        # Tokens, sentences and FLOPs in a fixed ratio are one quantity in several units.
        of_model = names.mentions(columns.size, names.MODEL_SIZE, "^n$")
        one_kind = not of_model or names.mentions(name, names.COMPUTE, "frac|fraction")
        return not (one_kind and is_proportional(sizes, values))
    if blocks is not None and explains_scatter(sizes, errors, blocks):
        return True
    # A learning rate follows its schedule, or is tuned for each size.
    if names.mentions(name, names.TUNING, names.INCIDENTAL) or np.isnan(values).all():
        return False
    # What differs between all the repeats of a size came of the runs.
    if len(np.unique(sizes)) < len(sizes) == len(np.unique(values)):
        return False
    ranks = pd.DataFrame({"size": sizes, "value": values}).corr("spearman").to_numpy()
    return bool(abs(ranks[0, 1]) > LEAST_CORRELATION) or explains_scatter(sizes, errors, values)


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


def is_proportional(sizes: FloatArray, values: FloatArray) -> bool:
    """To within rounding: 10%, or a twentieth of the range of the sizes in logarithms."""
    if not (known := values > 0).any():
        return False
    return bool(np.ptp(np.log(values[known] / sizes[known])) <= max(0.1, np.ptp(np.log(sizes)) / 20))
