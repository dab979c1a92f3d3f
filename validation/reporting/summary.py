"""The report as text for a terminal."""

import shutil
import textwrap
from typing import TYPE_CHECKING

from zipf_rhm.validation.reporting import rows

if TYPE_CHECKING:
    from zipf_rhm.validation.report import Report


def printable(text: str) -> str:
    """A user's text on one line, with no codes that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)


def aligned(table: rows.Table) -> str:
    marked = [
        [printable(cell) + " *" * (j == mark) for j, cell in enumerate(row)]
        for row, mark in zip([table.header, *table.rows], [None, *table.marked], strict=True)
    ]
    widths = [max(map(len, column)) for column in zip(*marked, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in marked)


def as_text(report: "Report") -> str:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110)

    def paragraph(*sentences: str) -> str:
        return textwrap.fill(
            printable(" ".join(sentences)), width, subsequent_indent="  ", break_on_hyphens=False
        )

    blocks = [
        "Exponents, with 95% intervals (* marks the one to quote)\n"
        + aligned(rows.exponent_table(report.curves)),
        "\n".join(
            paragraph(
                *[f"{found.curve.label}:"] * (len(report.curves) > 1), found.verdict.statement, *found.notes
            )
            for found in report.curves
        ),
    ]
    if (predictions := rows.prediction_table(report.curves)).rows:
        blocks.append(aligned(predictions))
    for name, found in report.collapses.items():
        blocks.append(paragraph(f"Collapse at {name}:" if name else "Collapse:", *rows.collapse_lines(found)))
    if report.notes:
        blocks.append("\n".join(paragraph("Note:", note) for note in report.notes))
    return "\n\n".join(blocks)
