"""Curves of several m in one pair of axes: as the paper draws them, and with their missing ranks put back."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from zipf_rhm.arrays import FloatArray
from zipf_rhm.theory.curves import tail
from zipf_rhm.theory.curves.tail import TAIL_START
from zipf_rhm.theory.grammar.laws import RuleLaw
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.measured import MeasuredCurve

LAST_RANK_UNLEARNT = 0.5  # in n x f_m; beyond it the missing ranks would have begun to be learnt too


@dataclass(frozen=True, eq=False)
class Line:
    x: FloatArray
    error: FloatArray
    standard_error: FloatArray | None = None


@dataclass(frozen=True, eq=False)
class View:
    """One line for each curve, and the RMS gap in ln(error) between them."""

    lines: tuple[Line, ...]
    overlap: float | None
    asymptote: Line | None = None


def gap_between(lines: Sequence[Line]) -> float | None:
    """The RMS gap in ln(error) between each two lines where both are measured; None if nowhere."""
    logs, gaps = [(np.log(line.x), np.log(line.error)) for line in lines if len(line.x)], []
    for (x1, y1), (x2, y2) in combinations(logs, 2):
        if (start := max(x1[0], x2[0])) <= (end := min(x1[-1], x2[-1])):
            shared = np.linspace(start, end, 50)
            gaps.append(np.interp(shared, x1, y1) - np.interp(shared, x2, y2))
    return float(np.sqrt(np.mean(np.square(gaps)))) if gaps else None


def rescaled(curve: MeasuredCurve, scale: float, error_scale: float = 1) -> Line:
    kept = curve.within(curve.usable)
    return Line(kept.sizes / scale, kept.mean / error_scale, kept.standard_error / error_scale)


def paper_view(curves: Sequence[MeasuredCurve], models: Sequence[RHM]) -> View:
    lines = tuple(rescaled(curve, tail.size_unit(rhm)) for curve, rhm in zip(curves, models, strict=True))
    return View(lines, gap_between(lines))


def corrected_line(line: Line, rhm: RHM, law: RuleLaw, missing: float) -> Line:
    kept = tail.choices(rhm) * line.x * tail.spectrum(law, rhm.m)[0][-1] < LAST_RANK_UNLEARNT
    x, error = line.x[kept], line.error[kept]
    bars = 0 * error if line.standard_error is None else line.standard_error[kept]
    (x, centre), (_, lower) = (tail.with_all_ranks(rhm, missing, x, e) for e in (error, error - bars))
    return Line(x, centre, centre - lower)


def corrected_view(paper: View, models: Sequence[RHM], law: RuleLaw) -> View | None:
    """None where the law has no limit at infinite m, or no point comes before the last rank is learnt."""
    lines = []
    for line, rhm in zip(paper.lines, models, strict=True):
        if (missing := tail.missing_share(law, rhm.m)) is None:
            return None
        lines.append(corrected_line(line, rhm, law, missing))
    if not len(x := np.concatenate([line.x for line in lines])):
        return None
    asymptote, alpha = None, law.alpha()
    if alpha and alpha < 1:
        ends = np.array([min(TAIL_START, x.max()) / 2, 2 * x.max()])
        asymptote = Line(ends, tail.asymptote(models[0], law, alpha, ends))
    return View(tuple(lines), gap_between(lines), asymptote)
