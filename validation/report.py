"""`fit`, and the report that it returns."""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.files import StrPath
from zipf_rhm.output_folder import OutputFolder
from zipf_rhm.validation.fitting import rescaling
from zipf_rhm.validation.fitting.analysis import Analysis, analyse, attempt
from zipf_rhm.validation.reporting import documents, summary
from zipf_rhm.validation.tables.cells import parse_sizes
from zipf_rhm.validation.tables.grouping import families
from zipf_rhm.validation.tables.loading import Source
from zipf_rhm.validation.tables.reading import Reading, ReadOptions, read_curves

FILES = ("report.html", "report.json", "exponents.tex")


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """`print` it for a summary. `collapses` holds one for each named set of curves, largest first."""

    reading: Reading
    curves: tuple[Analysis, ...]
    collapses: dict[str, rescaling.Collapse]
    notes: tuple[str, ...]
    source: Path | None

    @property
    def collapse(self) -> rescaling.Collapse | None:
        return next(iter(self.collapses.values()), None)

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON: undefined values are None."""
        return documents.as_json(self)

    def to_latex(self) -> str:
        """The table of exponents."""
        return documents.as_latex(self)

    def save(self, folder: StrPath) -> Path:
        """Write report.html, report.json, exponents.tex and figures/, and return the path of the first."""
        from zipf_rhm.validation.reporting.figures import draw_figures

        paths = [Path(folder) / name for name in FILES]
        if (
            self.source
            and self.source.exists()
            and any(p.exists() and p.samefile(self.source) for p in paths)
        ):
            raise InputError(
                f"the report would overwrite its own input, {self.source}: choose another folder."
            )
        figures = draw_figures(self)
        texts = documents.as_html(self, figures), json.dumps(self.to_dict(), indent=2), self.to_latex()
        pictures = {name: data for figure in figures for name, data in figure.files.items()}
        files = pictures | {name: text.encode() for name, text in zip(FILES, texts, strict=True)}
        OutputFolder(folder, "report").write(files, remove_others=True)
        return paths[0]

    def __repr__(self) -> str:
        return summary.as_text(self)


def fit(
    data: Source,
    errors: ArrayLike | None = None,
    *,
    predict: ArrayLike | None = None,
    collapse: str = "model",
    **options: Unpack[ReadOptions],
) -> Report:
    """Estimate the exponent of every learning curve in a file, a run folder, a DataFrame or arrays.

    With `errors`, of shape (n,) or (seeds, n), `data` holds the n sizes. `predict` lists sizes to extrapolate
    to. Curves that differ only in m are collapsed with the finite-m model; `collapse="size"` or `"both"`
    instead slides all curves onto each other along one axis or both. `options` name columns (`size`, `error`,
    `accuracy`, `seed`, `by`) or give the grammar (`m`, `n_c`, `s`, `L`, `layer`, and `a` for comparison).
    """
    require_choice("collapse", collapse, rescaling.METHODS)
    sizes = parse_sizes("predict", () if predict is None else predict).to_numpy()
    reading = read_curves(data, errors, **options)
    analyses = tuple(analyse(curve, sizes) for curve in reading.curves)

    notes, collapses = list(reading.notes), {}
    decaying = {found.curve for found in analyses if found.slope and found.slope.decays}
    sets = families(reading.curves) if collapse == "model" else [("", list(reading.curves))]
    for name, members in sorted(sets, key=lambda named: -len(named[1])):
        where = f" at {name}" if name else ""
        usable = [
            curve for curve in members if curve in decaying and (curve.structure or collapse != "model")
        ]
        if left := [curve.label for curve in members if curve not in usable]:
            notes.append(f"Left out of the collapse{where}, having no fit: {'; '.join(left)}.")
        if found := attempt(notes, partial(rescaling.collapse, usable, collapse), f"No collapse{where}: "):
            collapses[name] = found
    source = Path(data).resolve() if isinstance(data, str | os.PathLike) else None
    return Report(reading, analyses, collapses, tuple(notes), source)
