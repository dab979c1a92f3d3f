"""The exponents as a LaTeX table."""

from collections.abc import Sequence

from zipf_rhm import latex
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_integer
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.fitting.estimate import Estimate
from zipf_rhm.validation.reporting.wording import by_verdict, expected_name, printable

NONE = "--"
DAGGER = r"\textsuperscript{\dag}"
MOST_DIGITS = 12
EXPECTED = {"a/(1+a)": "$a/(1+a)$", "beta": r"$\beta$"}


def cell(estimate: Estimate | None, digits: int) -> str:
    if estimate is None:
        return NONE
    value, low, high = estimate.value, estimate.low, estimate.high
    if low is None or high is None:
        return f"${value:z.{digits}f}$"
    return f"${value:z.{digits}f}^{{+{high - value:z.{digits}f}}}_{{-{value - low:z.{digits}f}}}$"


def as_latex(
    results: Sequence[Analysis], estimates: str | Sequence[str] = (), digits: int = 3, verdicts: bool = True
) -> str:
    if (digits := as_integer("digits", digits, 0)) > MOST_DIGITS:
        raise InputError(f"digits = {digits} is above the limit of {MOST_DIGITS}: give fewer.")
    labels = {name: fit.label for found in results for name, fit in found.fits.items() if fit}
    names = list(labels) if estimates == "all" else [estimates] if isinstance(estimates, str) else estimates

    joint = {f for group in by_verdict(results) if len(group) > 1 for f in group if f.verdict.exponent}
    # Braces keep a leading [ or * from being read as part of the \\ before it.
    columns = [
        ["curve", *(f"{{{latex.escape(printable(found.curve.label))}}}" for found in results)],
        ["exponent", *(cell(f.verdict.exponent, digits) + DAGGER * (f in joint) for f in results)],
    ]
    for name in names:
        require_choice("estimate", name, results[0].fits)
        exponents = [fit.exponent if (fit := found.fits[name]) else None for found in results]
        columns.append([latex.escape(labels.get(name, name)), *(cell(it, digits) for it in exponents)])
    expected = [None if (value := found.verdict.expected) is None else Estimate(value) for found in results]
    if any(expected):
        columns.append(
            [EXPECTED.get(expected_name(results), "theory"), *(cell(it, digits) for it in expected)]
        )
        if verdicts:
            columns.append(["verdict", *(found.verdict.status for found in results)])
    header, *body = (" & ".join(row) for row in zip(*columns, strict=True))
    footnote = (
        rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\footnotesize {DAGGER}One fit, jointly over $m$.}}"
    )
    lines = [
        r"% Exponents with 95% intervals. Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{@{{}}{'l' * len(columns)}@{{}}}}",
        r"\toprule",
        header + r" \\ \midrule",
        *(row + r" \\[2pt]" for row in body),
        r"\bottomrule",
        *[footnote] * bool(joint),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
