"""The report as text: the answer, then a sentence a line. Wrapping is left to the terminal."""

from zipf_rhm.validation.reporting import rows, wording
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.wording import printable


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
    lines = [
        wording.answer(contents),
        *(f"{wording.subject(group)}: {group[0].verdict.statement}" for group in groups),
        *(f"{name}: {said}" if name else said for name, said in wording.family_statements(contents)),
        *wording.remarks(contents),
        contents.reading.columns_text,
    ]
    tables = {"Predictions, with 95% intervals:": rows.prediction_table(results)}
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
    return "\n".join(map(printable, lines))
