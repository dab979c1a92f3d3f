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

    joint = [f for group in by_verdict(results) if len(group) > 1 for f in group if f.verdict.exponent]
    # Braces keep a leading [ or * from being read as part of the \\ before it.
    columns = {
        "curve": [f"{{{latex.escape(printable(found.curve.label))}}}" for found in results],
        "exponent": [cell(found.verdict.exponent, digits) + DAGGER * (found in joint) for found in results],
    }
    for name in names:
        require_choice("estimate", name, results[0].fits)
        fits = [found.fits[name] for found in results]
        columns[latex.escape(labels.get(name, name))] = [
            cell(fit.exponent if fit else None, digits) for fit in fits
        ]
    expected = [found.verdict.expected for found in results]
    if any(value is not None for value in expected):
        cells = [NONE if value is None else cell(Estimate(value), digits) for value in expected]
        columns[EXPECTED.get(expected_name(results), "theory")] = cells
        if verdicts:
            columns["verdict"] = [found.verdict.status for found in results]
    lines = [
        r"% Exponents with 95% intervals. Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{@{{}}{'l' * len(columns)}@{{}}}}",
        r"\toprule",
        " & ".join(columns) + r" \\ \midrule",
        *(" & ".join(row) + r" \\[2pt]" for row in zip(*columns.values(), strict=True)),
        r"\bottomrule",
        *[rf"\multicolumn{{{len(columns)}}}{{@{{}}l}}{{\footnotesize {DAGGER}One fit, jointly over $m$.}}"]
        * bool(joint),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
