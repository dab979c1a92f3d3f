"""The sentences of a report that speak of several curves at once. Text, JSON and HTML share them."""

from collections import Counter
from collections.abc import Sequence

from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.reporting.contents import Contents

# What one curve does, and what several do.
VERBS = {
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


def expected_name(results: Sequence[Analysis]) -> str:
    """What the theory calls the exponent of these curves."""
    curves = [found.curve for found in results if found.verdict.expected is not None]
    if curves and all(curve.task == "last_token" for curve in curves):
        return "beta"
    zipf = all(curve.task == "class" and curve.rhm and curve.rhm.a is not None for curve in curves)
    return "a/(1+a)" if zipf else "the theory"


def answer(contents: Contents) -> str:
    """The whole report in one sentence."""
    results, count = contents.curves, len(contents.curves)
    if count == 1:
        statement = results[0].verdict.statement
        return statement[0].upper() + statement[1:]
    target = expected_name(results)
    if len(values := {found.verdict.expected for found in results}) == 1 and (value := values.pop()):
        target += f"'s {value:.3f}" if target == "the theory" else f" = {value:.3f}"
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


def family_statements(contents: Contents) -> list[str]:
    """What each family of curves shows together: its collapse, and its rules one by one."""
    return [
        f"At {name}: {found.statement}" if name else found.statement
        for families in (contents.collapses.items(), contents.rules.items())
        for name, found in families
    ]


def remarks(contents: Contents) -> list[str]:
    """Advice and notes. One that several curves share is given once."""
    about: dict[str, list[str]] = {}
    for found in contents.curves:
        for remark in filter(None, [found.verdict.advice, *found.notes]):
            about.setdefault(remark, []).append(found.curve.label)
    return [
        remark if len(labels) == len(contents.curves) else f"{'; '.join(labels)}: {remark}"
        for remark, labels in about.items()
    ] + list(contents.notes)


def columns_read(contents: Contents) -> str:
    return f"Read {contents.reading.error_name} against {contents.reading.size_name}."
