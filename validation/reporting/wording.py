"""The sentences of a report that speak of several curves at once. Text, JSON and HTML share them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.rescaling import Collapse
from zipf_rhm.validation.fitting.rules import RuleByRule
from zipf_rhm.validation.fitting.tail_shape import TailShape
from zipf_rhm.validation.fitting.verdict import Status
from zipf_rhm.validation.measured import Family, MeasuredCurve
from zipf_rhm.validation.reporting.contents import Contents

UNNAMED_EXPONENT = "the theory's exponent"
MOST_SENTENCES = 3  # of one kind about families; more are easier to compare in a table

# What one curve does, and what several do.
VERBS: dict[Status, tuple[str, str]] = {
    "agrees": ("agrees with {}", "agree with {}"),
    "disagrees": ("disagrees with {}", "disagree with {}"),
    "undecided": ("is undecided", "are undecided"),
    "not testable": ("cannot test {}", "cannot test {}"),
    "measured": ("has an exponent", "have an exponent"),
    "no exponent": ("has no exponent", "have no exponent"),
}


def printable(text: str) -> str:
    """A user's text on one line, with no codes that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def label_parts(label: str) -> list[str]:
    """A comma inside brackets, as in "Mandelbrot(a=3, q=1)", separates nothing."""
    return re.split(r", (?![^(]{0,80}\))", label)


def by_family(results: Sequence[Analysis]) -> list[list[Analysis]]:
    families: dict[Family, list[Analysis]] = {}
    for found in results:
        families.setdefault(found.curve.family, []).append(found)
    return list(families.values())


def subject(results: Sequence[Analysis]) -> str:
    """One name for several curves, such as "m = 12, 18 and 27, a = 2"."""
    labels = [found.curve.label for found in results]
    places = [list(dict.fromkeys(place)) for place in zip_longest(*map(label_parts, labels))]
    varying = [place for place in places if len(place) > 1]
    if len(varying) != 1 or None in varying[0]:
        families = by_family(results)
        return "; ".join(map(subject, families) if 1 < len(families) < len(results) else labels)
    key = varying[0][0].partition(" = ")[0] + " = "
    return ", ".join(listed([first, *(part.removeprefix(key) for part in rest)]) for first, *rest in places)


def exponent_name(curve: MeasuredCurve) -> str:
    """What the theory calls the exponent of a curve."""
    if curve.task == "last_token":
        return "beta"
    return "a/(1+a)" if curve.rhm and TailShape(curve.rhm).varies_a else UNNAMED_EXPONENT


def expected_name(results: Sequence[Analysis]) -> str:
    names = {exponent_name(found.curve) for found in results if found.verdict.expected is not None}
    return names.pop() if len(names) == 1 else UNNAMED_EXPONENT


def by_verdict(results: Sequence[Analysis]) -> list[list[Analysis]]:
    """The curves of a joint fit share a verdict, and so do those that lack an exponent for one reason."""
    groups: dict[object, list[Analysis]] = {}
    for found in results:
        verdict = found.verdict
        key = id(verdict) if verdict.exponent else (verdict.statement, verdict.expected)
        groups.setdefault(key, []).append(found)
    return list(groups.values())


def answer(contents: Contents) -> str:
    """The whole report in one sentence."""
    results, count = contents.curves, len(contents.curves)
    if count == 1:
        return results[0].verdict.statement
    target = expected_name(results)
    if len(values := {found.verdict.expected for found in results}) == 1 and (value := values.pop()):
        target += f" of {value:.3f}" if target == UNNAMED_EXPONENT else f" = {value:.3f}"
    statuses = Counter(found.verdict.status for found in results)
    if len(statuses) > 1:
        parts = [f"{n} {verbs[n > 1]}" for name, verbs in VERBS.items() if (n := statuses[name])]
        # Only the first part that compares says with what.
        tally = listed(parts).replace("{}", target, 1).replace(" with {}", "").replace("{}", "it")
        return f"Of the {count} curves, {tally}."

    (status,) = statuses
    finding = VERBS[status][1].format(target)
    if status == "measured":
        exponents = sorted(f.verdict.exponent.value for f in results if f.verdict.exponent)
        ends = dict.fromkeys(f"{value:z.3f}" for value in (exponents[0], exponents[-1]))
        finding = f"have {'exponents from' if len(ends) > 1 else 'the exponent'} {' to '.join(ends)}"
    whole = next((found for found in contents.collapses.values() if len(found.curves) == count), None)
    if whole is None or whole.collapses is None:
        return f"The {count} curves {finding}."
    joint = "and" if whole.collapses == (status == "agrees") else "but"
    return f"The {count} curves {'collapse' if whole.collapses else 'do not collapse'}, {joint} {finding}."


def tabulated(contents: Contents) -> tuple[dict[str, Collapse], dict[str, RuleByRule]]:
    """The collapses and the laws of P_k that have an estimate, where there are too many for sentences."""
    collapses = {name: found for name, found in contents.collapses.items() if found.z}
    rules = {name: found for name, found in contents.rules.items() if found.gamma}
    return collapses if len(collapses) > MOST_SENTENCES else {}, rules if len(rules) > MOST_SENTENCES else {}


def family_statements(contents: Contents) -> list[tuple[str, str]]:
    """Each family's name, with its collapse and then its rules, unless a table holds them."""
    collapses, rules = tabulated(contents)
    return [(name, it.statement) for name, it in contents.collapses.items() if name not in collapses] + [
        (name, it.statement) for name, it in contents.rules.items() if name not in rules
    ]


def remarks(contents: Contents) -> list[str]:
    """Advice and notes. One that several curves share is given once."""
    about: dict[str, list[Analysis]] = {}
    for found in contents.curves:
        for remark in filter(None, [found.verdict.advice, *found.notes]):
            about.setdefault(remark, []).append(found)
    return [
        remark if len(results) == len(contents.curves) else f"{subject(results)}: {remark}"
        for remark, results in about.items()
    ] + list(contents.notes)
