"""A report as files in a folder. A figure is drawn only if the folder does not hold it already."""

import gc
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from zipf_rhm.errors import InputError
from zipf_rhm.files import StrPath
from zipf_rhm.output_folder import OutputFolder, digest
from zipf_rhm.validation.reporting.charts import Figure
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.figures import report_figures
from zipf_rhm.validation.reporting.json_document import as_json
from zipf_rhm.validation.reporting.latex_table import as_latex
from zipf_rhm.validation.reporting.page import as_html

HTML, JSON, LATEX = "report.html", "report.json", "exponents.tex"


def fingerprint(figure: Figure, code: str) -> str:
    """Equal for two figures that the same `code` would draw alike."""
    parts = [[asdict(chart) for chart in figure.charts], figure.same_y, figure.columns, code]
    data = json.dumps(parts, default=lambda x: digest(np.asarray(x, float).tobytes()))
    return digest(data.encode())


@contextmanager
def collection_paused() -> Iterator[None]:
    """matplotlib makes so many objects that looking for garbage among them slows it markedly."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def pictures(figure: Figure, made_from: str, output: OutputFolder) -> dict[str, bytes]:
    stem = f"figures/{figure.name}"
    kept = {
        name: data for name in (f"{stem}.png", f"{stem}.pdf") if (data := output.unchanged(name, made_from))
    }
    if len(kept) == 2:
        return kept
    from zipf_rhm.validation.reporting.layout import laid_out
    from zipf_rhm.validation.reporting.style import figure_files

    return figure_files(laid_out(figure), stem)


def all_pictures(figures: Iterable[Figure], output: OutputFolder) -> tuple[dict[str, bytes], dict[str, str]]:
    """The files of the figures, and what each was made from, as `output.write` takes them."""
    code = digest(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
    files, made_from = dict[str, bytes](), dict[str, str]()
    for figure in figures:
        drawn = pictures(figure, inputs := fingerprint(figure, code), output)
        files |= drawn
        made_from |= dict.fromkeys(drawn, inputs)
    return files, made_from


@collection_paused()
def save(contents: Contents, folder: StrPath) -> Path:
    output, source = OutputFolder(folder, "report"), contents.source
    paths = [output.path / name for name in (HTML, JSON, LATEX)]
    if source and source.exists() and any(path.exists() and path.samefile(source) for path in paths):
        raise InputError(f"the report would overwrite its own input, {source}: choose another folder.")

    files, made_from = all_pictures(figures := report_figures(contents), output)
    texts = {
        HTML: as_html(contents, [(figure, files[f"figures/{figure.name}.png"]) for figure in figures]),
        JSON: json.dumps(as_json(contents), indent=2, allow_nan=False),
        LATEX: as_latex(contents.curves),
    }
    output.write({**files, **texts}, made_from=made_from, remove_others=True)
    return paths[0]
