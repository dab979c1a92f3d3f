"""Derivations as plain text, LaTeX and Markdown."""

import re
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING

import sympy as sp
from mpmath import mp

from zipf_rhm.latex import escape

if TYPE_CHECKING:
    from zipf_rhm.theory.derivation.steps import Derivation, Step

WIDTH = 100
LONG_SUM = 22  # operations; a longer sum is set with one term a line
PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt}
\begin{document}"""


def number(value: sp.Expr, digits: int = 7) -> str:
    if value.is_Rational and max(abs(value.p), value.q) < 10**digits:
        return str(value)
    return str(mp.nstr(mp.mpf(value.evalf(17)), digits, min_fixed=-4)) if value.is_comparable else str(value)


def label(step: "Step") -> str:
    return ", ".join(filter(None, (step.status, step.equation)))


def remarks(step: "Step") -> list[str]:
    """The sentences that follow a step's formula."""
    check, reference = step.check, step.check.value(step.check.reference)
    point = ", ".join(f"${sp.latex(name)}$ = {number(sp.sympify(x))}" for name, x in check.at.items())
    allowed = f" (allowed: {number(check.value(check.tolerance), 2)})" if check.tolerance else ""
    sentences = [f"Assumes: {'; '.join(step.assumptions)}."] if step.assumptions else []
    sentences.append(
        f"Check {'passed' if step.passed else 'FAILED'}{point and ' at ' + point}: "
        f"{number(step.value)} against {number(reference)} from {check.against}{allowed}."
    )
    if step.paper_value is not None:
        ratio = f", {number((step.paper_value / reference).evalf(), 4)} times as much" if reference else ""
        sentences.append(f"There the paper's form gives {number(step.paper_value)}{ratio}.")
    return sentences


def lines(expression: sp.Expr, printer: Callable[[sp.Expr], str]) -> list[str]:
    if not expression.is_Add or sp.count_ops(expression) <= LONG_SUM:
        return [printer(expression)]
    first, *others = (printer(term) for term in expression.args)
    return [first, *(f"- {term[1:].lstrip()}" if term[0] == "-" else f"+ {term}" for term in others)]


def plain(prose: str) -> str:
    """Prose without its LaTeX markup."""

    def unmark(match: re.Match[str]) -> str:
        math = re.sub(r"_\{(\w+)\}", r"_\1", match[1])
        for command, sign in {"leq?": "<=", "geq?": ">=", "gg": ">>", "ll": "<<", "to": "->"}.items():
            math = re.sub(rf"\\{command}\b", sign, math)
        return math.translate(str.maketrans("{}", "()", "\\"))

    return re.sub(r"\$(.*?)\$", unmark, prose)


def escaped(prose: str) -> str:
    parts = re.split(r"(\$.*?\$)", prose)
    return "".join(part if index % 2 else escape(part) for index, part in enumerate(parts))


def aligned(step: "Step") -> str:
    """The formula and the paper's form of it, as the rows of an alignment."""
    relation = r"\simeq" if step.status == "asymptotic" else "="
    first, *others = lines(step.expression, sp.latex)
    rows = [f"{sp.latex(step.symbol)} &{relation} {first}", *(rf"&\quad {row}" for row in others)]
    if step.paper is not None:
        rows.append(rf"\text{{paper:}} &\quad {sp.latex(step.paper)}")
    return " \\\\\n".join(rows)


def step_as_text(step: "Step", heading: str) -> str:
    def paragraph(prose: str) -> str:
        return textwrap.fill(plain(prose), WIDTH, initial_indent="   ", subsequent_indent="   ")

    left = f"      {step.symbol} {'~' if step.status == 'asymptotic' else '='} "
    formula = [left + ("\n" + " " * len(left)).join(lines(step.expression, str))]
    if step.paper is not None:
        formula.append(f"      paper: {step.paper}")
    head = f"{plain(heading)}  [{label(step)}]"
    return "\n".join([head, paragraph(step.text), "", *formula, "", *map(paragraph, remarks(step))])


def step_as_markdown(step: "Step", heading: str) -> str:
    formula = f"$$\n\\begin{{aligned}}\n{aligned(step)}\n\\end{{aligned}}\n$$"
    notes = "\n".join(f"- {sentence}" for sentence in remarks(step))
    return "\n\n".join([f"## {heading} ({label(step)})", step.text, formula, notes])


def step_as_latex(step: "Step", heading: str) -> str:
    title = rf"\subsection*{{{escaped(heading)} \normalfont\normalsize({escaped(label(step))})}}"
    notes = " ".join(map(escaped, remarks(step)))
    formula = f"\\begin{{align*}}\n{aligned(step)}\n\\end{{align*}}"
    return "\n".join([title, escaped(step.text), formula, rf"{{\small\raggedright {notes}\par}}"])


def numbered(derivation: "Derivation", render: Callable[["Step", str], str]) -> list[str]:
    return [render(step, f"{index}. {step.name}") for index, step in enumerate(derivation, 1)]


def as_text(derivation: "Derivation") -> str:
    introduction = textwrap.fill(plain(derivation.introduction), WIDTH)
    return "\n\n".join([plain(derivation.title), introduction, *numbered(derivation, step_as_text)]) + "\n"


def as_markdown(derivation: "Derivation") -> str:
    head = [f"# {derivation.title}", derivation.introduction]
    return "\n\n".join([*head, *numbered(derivation, step_as_markdown)]) + "\n"


def as_latex(derivation: "Derivation") -> str:
    head = [PREAMBLE, rf"\section*{{{escaped(derivation.title)}}}", escaped(derivation.introduction)]
    return "\n\n".join([*head, *numbered(derivation, step_as_latex), r"\end{document}"]) + "\n"


FORMATS = {"text": as_text, "latex": as_latex, "markdown": as_markdown}
