"""The report as text: the answer, then a sentence a line."""

import re
import textwrap

from zipf_rhm.validation.reporting import rows, wording
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.wording import printable

WIDTH, INDENT = 120, "  "
CLAUSE_END = re.compile(r"(?<=[.:;]) |(?<=,) (?=and |but |or |so |since |which )")


def folded(text: str) -> list[str]:
    """Lines within the width. They break between clauses where they can, so that an interval stays whole."""
    clauses = [
        part
        for clause in CLAUSE_END.split(printable(text))
        for part in textwrap.wrap(clause, WIDTH - len(INDENT), break_long_words=False, break_on_hyphens=False)
    ]
    lines = clauses[:1]
    for clause in clauses[1:]:
        if len(joined := f"{lines[-1]} {clause}") <= WIDTH:
            lines[-1] = joined
        else:
            lines.append(INDENT + clause)
    return lines


def aligned(table: rows.Table) -> list[str]:
    cells = [
        [printable(cell) + " *" * isinstance(cell, rows.Marked) for cell in row]
        for row in (table.header, *table.rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def as_text(contents: Contents, *, details: bool = False) -> str:
    results = contents.curves
    groups = wording.by_verdict(results) if len(results) > 1 else []
    sentences = [
        wording.answer(contents),
        *(f"{wording.subject(group)}: {group[0].verdict.statement}" for group in groups),
        *(f"{name}: {said}" if name else said for name, said in wording.family_statements(contents)),
        *wording.remarks(contents),
        contents.reading.columns_text,
    ]
    lines = [line for sentence in sentences for line in folded(sentence)]
    tables = rows.family_tables(contents)
    tables["Predictions, with 95% intervals:"] = rows.prediction_table(results)
    if details:
        tables |= {
            "Every estimate, with its 95% interval (* is the one to quote):": rows.estimate_table(results),
            "RMS of ln(theory / measured), with nothing fitted (* is the closest):": rows.theory_table(
                results
            ),
        }
    for heading, table in tables.items():
        if table.rows:
            lines += ["", heading, *aligned(table)]
    return "\n".join(lines)
