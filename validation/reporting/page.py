"""The report as one self-contained HTML page."""

import base64
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from zipf_rhm.validation.reporting import rows, wording
from zipf_rhm.validation.reporting.charts import COLUMN_WIDTH, DPI, Figure
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.figures import MOST_CURVES


@cache
def template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["marked"] = lambda cell: isinstance(cell, rows.Marked)
    return environment.get_template("report.html.jinja")


def columns(png: bytes) -> float:
    """The width of a picture in journal columns. A PNG states its pixels across in bytes 16 to 19."""
    return int.from_bytes(png[16:20]) / (COLUMN_WIDTH * DPI)


def as_html(contents: Contents, pictures: Sequence[tuple[Figure, bytes]]) -> str:
    """`pictures` holds each figure with its PNG."""
    embedded = [(figure, base64.b64encode(png).decode(), columns(png)) for figure, png in pictures]
    return template().render(
        report=contents, pictures=embedded, rows=rows, wording=wording, most_curves=MOST_CURVES
    )
