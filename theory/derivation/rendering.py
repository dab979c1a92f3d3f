"""Documents of numbered sections, as plain text, LaTeX and Markdown."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from zipf_rhm.latex import escape
from zipf_rhm.theory.derivation.printing import latex, lines, plain, text, width

TEXT_WIDTH = 100
FORMULA_WIDTH = 72
RELATIONS = {
    "~": ("~", r"\simeq"),
    "==": ("=", "="),
    "<=": ("<=", r"\le"),
    ">=": (">=", r"\ge"),
    "<": ("<", "<"),
    ">": (">", ">"),
}
PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage{amsmath,graphicx}
\setlength{\parindent}{0pt}
\setlength{\parskip}{4pt}
\setlength{\emergencystretch}{3em}
% Shrinks a formula that cannot be broken and would pass the margin.
\newcommand{\fitted}[1]{\begingroup\sbox0{$\displaystyle{}#1$}%
  \ifdim\wd0>0.85\linewidth\resizebox{0.85\linewidth}{!}{\usebox0}\else\usebox0\fi\endgroup}
\begin{document}"""


@dataclass(frozen=True)
class Section:
    """Text, lines of working, the result `symbol = expression`, the paper's form of it, and notes."""

    number: int | None
    heading: str
    label: str
    text: str
    working: tuple[sp.Basic, ...]
    symbol: sp.Expr
    approximate: bool
    expression: sp.Expr
    paper: sp.Expr | None
    notes: tuple[str, ...]

    @property
    def title(self) -> str:
        return self.heading if self.number is None else f"{self.number}. {self.heading}"

    def relations(self) -> list[tuple[sp.Basic, tuple[str, str], sp.Basic]]:
        """Each line's left side, its sign as text and as LaTeX, and its right side."""
        result = (self.symbol, RELATIONS["~" if self.approximate else "=="], self.expression)
        return [*((line.lhs, RELATIONS[line.rel_op], line.rhs) for line in self.working), result]


def section_as_text(section: Section) -> str:
    def paragraph(prose: str) -> str:
        return textwrap.fill(plain(prose), TEXT_WIDTH, initial_indent="   ", subsequent_indent="   ")

    formulas = []
    for left, (sign, _), right in section.relations():
        start = f"      {text(left)} {sign} "
        indent = " " * min(len(start), 24)
        formulas.append(start + f"\n{indent}".join(lines(right, text, len, TEXT_WIDTH - len(indent))))
    if section.paper is not None:
        formulas.append(f"      paper: {text(section.paper)}")
    head = f"{plain(section.title)}  [{section.label}]"
    return "\n".join([head, paragraph(section.text), "", *formulas, "", paragraph(" ".join(section.notes))])


def displayed(section: Section, fit: bool) -> list[str]:
    """Each relation as one LaTeX formula, on several lines if it is long."""

    def fitted(row: str) -> str:
        return rf"\fitted{{{row}}}" if fit and width(row) > FORMULA_WIDTH * 0.6 else row

    formulas = []
    for left, (_, sign), right in section.relations():
        start = latex(left)
        first, *others = lines(right, latex, width, max(FORMULA_WIDTH - width(start), FORMULA_WIDTH // 2))
        if others:
            rows = [f"{start} &{sign} {first}", *(rf"&\quad {row}" for row in others)]
            formulas.append("\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}")
        else:
            formulas.append(f"{start} {sign} {first}")
    return list(map(fitted, formulas))


def papers_form(section: Section) -> list[str]:
    return [] if section.paper is None else [f"The paper has ${latex(section.paper)}$."]


def section_as_markdown(section: Section) -> str:
    formulas = [f"$$\n{formula}\n$$" for formula in displayed(section, fit=False)]
    notes = " ".join([*papers_form(section), *section.notes])
    return "\n\n".join([f"## {section.title} ({section.label})", section.text, *formulas, notes])


def escaped(prose: str) -> str:
    parts = re.split(r"(\$.*?\$)", prose)
    return "".join(part if index % 2 else escape(part) for index, part in enumerate(parts))


def section_as_latex(section: Section) -> str:
    heading = escaped(section.heading[:1].upper() + section.heading[1:])
    title = rf"\subsection*{{{section.number}. {heading} \normalfont\small({escaped(section.label)})}}"
    body = " \\notag\\\\\n".join(displayed(section, fit=True))
    notes = escaped(" ".join([*papers_form(section), *section.notes]))
    formulas = f"\\begin{{gather}}\n{body} \\tag{{{section.number}}}\n\\end{{gather}}"
    return "\n".join([title, escaped(section.text), formulas, rf"{{\footnotesize\raggedright {notes}\par}}"])


def as_text(title: str, paragraphs: Sequence[str], sections: Sequence[Section]) -> str:
    opening = (textwrap.fill(plain(paragraph), TEXT_WIDTH) for paragraph in paragraphs)
    return "\n\n".join([plain(title), *opening, *map(section_as_text, sections)]) + "\n"


def as_markdown(title: str, paragraphs: Sequence[str], sections: Sequence[Section]) -> str:
    return "\n\n".join([f"# {title}", *paragraphs, *map(section_as_markdown, sections)]) + "\n"


def as_latex(title: str, paragraphs: Sequence[str], sections: Sequence[Section]) -> str:
    head = [PREAMBLE, rf"\section*{{{escaped(title)}}}", *map(escaped, paragraphs)]
    return "\n\n".join([*head, *map(section_as_latex, sections), r"\end{document}"]) + "\n"


FORMATS = {"text": as_text, "latex": as_latex, "markdown": as_markdown}
