"""Everything that a set of curves shows: each one's exponent, their collapses, and the rules one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from numpy.typing import ArrayLike

from zipf_rhm.errors import require_choice
from zipf_rhm.validation.fitting import rescaling
from zipf_rhm.validation.fitting.analysis import Analysis, analyse, attempt
from zipf_rhm.validation.fitting.rules import RuleByRule
from zipf_rhm.validation.measured import Curve
from zipf_rhm.validation.tables.grouping import families


@dataclass(frozen=True, eq=False)
class Findings:
    """`collapses` and `rules` hold one entry for each named family of curves, largest first."""

    curves: tuple[Analysis, ...]
    collapses: dict[str, rescaling.Collapse]
    rules: dict[str, RuleByRule]
    notes: tuple[str, ...]


def examine(curves: Sequence[Curve], predict: ArrayLike = (), collapse: str = "model") -> Findings:
    require_choice("collapse", collapse, rescaling.METHODS)
    analyses = tuple(analyse(curve, predict) for curve in curves)
    notes, collapses = list[str](), {}
    decaying = {found.curve for found in analyses if found.slope and found.slope.decays}
    sets = families(curves) if collapse == "model" else [("", list(curves))]
    for name, members in sorted(sets, key=lambda named: -len(named[1])):
        where = f" at {name}" if name else ""
        usable = [curve for curve in members if curve in decaying and (curve.scale or collapse != "model")]
        if left := [curve.label for curve in members if curve not in usable]:
            notes.append(f"Left out of the collapse{where}, having no fit: {'; '.join(left)}.")
        if found := attempt(notes, partial(rescaling.collapse, usable, collapse), f"No collapse{where}: "):
            collapses[name] = found
    return Findings(analyses, collapses, {}, tuple(notes))
