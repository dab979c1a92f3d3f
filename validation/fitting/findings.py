"""Everything that a set of curves shows: each one's exponent, their collapses, and the rules one by one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.validation.fitting import judging, rescaling
from zipf_rhm.validation.fitting.analysis import Analysis, PlainFits, attempt
from zipf_rhm.validation.fitting.evidence import Evidence, shape_of
from zipf_rhm.validation.fitting.last_token import judge_last_token
from zipf_rhm.validation.fitting.rules import RuleByRule, rule_by_rule
from zipf_rhm.validation.fitting.tail_fit import BAD_MISFIT, TailFit, weigh
from zipf_rhm.validation.fitting.verdict import no_exponent
from zipf_rhm.validation.measured import Family, MeasuredCurve
from zipf_rhm.validation.tables.cells import parse_sizes

FOREIGN = "The theory's curve for this grammar misfits, so a power law with a floor is fitted instead."
APART = "The curves of different m do not share one exponent, so each is fitted alone."


@dataclass(frozen=True, eq=False)
class Findings:
    """`collapses` and `rules` hold one entry for each named family of curves, largest first."""

    curves: tuple[Analysis, ...]
    collapses: dict[str, rescaling.Collapse]
    rules: dict[str, RuleByRule]
    notes: tuple[str, ...]


def without_tail(curve: MeasuredCurve) -> Analysis | None:
    """The analysis of a curve to which the tail fit does not apply; None if it does."""
    plain, rhm = PlainFits(curve), curve.rhm
    if verdict := judging.obstacle(curve):
        return Analysis(plain, replace(verdict, expected=judging.expected_exponent(curve)[0]))
    if rhm and curve.task == "last_token":
        fit, points, verdict = judge_last_token(curve, rhm)
        return Analysis(plain, verdict, fit, points)
    if attempt(lambda: shape_of(curve)):
        return None
    if rhm and not judging.is_foreign(plain, None):
        if not rhm.rare_layers:
            return Analysis(
                plain, no_exponent("With uniform rules the error falls off a cliff, which has no exponent.")
            )
        if rhm.m < 3:
            statement = f"Not testable at this size: {rhm.m} rules make no power law."
            verdict = no_exponent(statement, "not testable", "To decide, use m = 10 or more.")
            return Analysis(plain, replace(verdict, expected=judging.expected_exponent(curve)[0]))
    return Analysis(plain, judging.judge_power_law(plain))


def conflicts(joint: TailFit, alone: Sequence[TailFit | None]) -> bool:
    """Whether the joint fit misfits, or some curve's own interval does not even meet the joint one."""
    own = [fit.exponent for fit in alone if fit and fit.exponent]
    return joint.misfit > BAD_MISFIT or any(joint.exponent and not joint.exponent.meets(each) for each in own)


def of_one_fit(curves: Sequence[MeasuredCurve], fit: TailFit | None, *remarks: str) -> Iterator[Analysis]:
    verdict = judging.judge_tail(curves, fit)
    if fit and fit.exponent and len(curves) > 1:
        statement = verdict.statement.replace("The exponent", "The joint exponent", 1)
        verdict = replace(verdict, statement=statement)
    for curve in curves:
        own = fit and fit.of(curve)
        yield Analysis(PlainFits(curve), verdict, own, own.members[0].fitted if own else None, remarks)


def analyse_family(curves: Sequence[MeasuredCurve]) -> tuple[list[Analysis], TailFit | None]:
    """The analysis of each curve, in any order, and the joint fit of those that can share one."""
    found, short, sharing = list[Analysis](), list[MeasuredCurve](), dict[Evidence, TailFit | None]()
    for curve in curves:
        if analysis := without_tail(curve):
            found.append(analysis)
            continue
        evidence, plain = attempt(partial(Evidence, curve)), PlainFits(curve)
        alone = attempt(partial(weigh, [evidence])) if evidence else None
        if judging.is_foreign(plain, alone):
            found.append(Analysis(plain, judging.judge_power_law(plain), remarks=(FOREIGN,)))
        elif alone and alone.misfit > BAD_MISFIT:
            found += of_one_fit([curve], alone)
        elif evidence:
            sharing[evidence] = alone
        else:
            short.append(curve)

    joint = attempt(partial(weigh, list(sharing))) if len(sharing) > 1 else None
    if joint and not conflicts(joint, list(sharing.values())):
        found += of_one_fit([evidence.curve for evidence in sharing], joint)
    else:
        for evidence, alone in sharing.items():
            found += of_one_fit([evidence.curve], alone, *[APART] * bool(joint))
        joint = None
    if short:
        found += of_one_fit(short, None)
    return found, joint


def analyse(curve: MeasuredCurve, predict: ArrayLike = ()) -> Analysis:
    """One curve by itself. `predict` lists sizes to extrapolate to."""
    (found,), _ = analyse_family([curve])
    return replace(found, predict=np.asarray(parse_sizes("predict", predict), np.float64))


def collapse_family(found: Sequence[Analysis], joint: TailFit | None) -> rescaling.Collapse | None:
    """The collapse of the jointly fitted curves, or failing that of all that follow their grammar."""
    curves = [
        each.curve
        for each in found
        if each.curve.rhm
        and each.curve.task == "class"
        and FOREIGN not in each.remarks
        and not judging.obstacle(each.curve)
    ]
    if joint:
        curves = [member.curve for member in joint.members]
    if len({curve.rhm.m for curve in curves if curve.rhm}) < 2:
        return None
    return attempt(lambda: rescaling.by_theory(curves, joint))


def examine(curves: Sequence[MeasuredCurve], predict: ArrayLike = (), collapse: str = "model") -> Findings:
    """Curves that differ only in m are fitted jointly, and collapsed by the method `collapse`."""
    require_choice("collapse", collapse, rescaling.METHODS)
    families: dict[Family, list[MeasuredCurve]] = {}
    for curve in curves:
        families.setdefault(curve.family, []).append(curve)

    analyses, collapses, rules, notes = dict[MeasuredCurve, Analysis](), {}, {}, []
    for family, members in sorted(families.items(), key=lambda item: -len(item[1])):
        found, joint = analyse_family(members)
        analyses |= {each.curve: each for each in found}
        if collapse == "model" and (collapsed := collapse_family([analyses[c] for c in members], joint)):
            collapses[family.name] = collapsed
            if left := [curve.label for curve in members if curve not in collapsed.curves]:
                notes.append(f"Left out of the collapse, having no part in the joint fit: {'; '.join(left)}.")
        if by_rule := rule_by_rule(members):
            rules[family.name] = by_rule

    if collapse != "model":
        if left := [curve.label for curve in curves if judging.obstacle(curve)]:
            notes.append(f"Left out of the collapse, having no fit: {'; '.join(left)}.")
        try:
            collapses[""] = rescaling.collapse([c for c in curves if not judging.obstacle(c)], collapse)
        except InputError as error:
            notes.append(f"No collapse: {error}")
    sizes = np.asarray(parse_sizes("predict", predict), np.float64)
    return Findings(
        tuple(replace(analyses[c], predict=sizes) for c in curves), collapses, rules, tuple(notes)
    )
