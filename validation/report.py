"""`fit`, and the report that it returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from zipf_rhm.files import StrPath
from zipf_rhm.validation.fitting.findings import examine
from zipf_rhm.validation.fitting.rescaling import Collapse
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.json_document import as_json
from zipf_rhm.validation.reporting.latex_table import as_latex
from zipf_rhm.validation.reporting.text import as_text
from zipf_rhm.validation.tables.loading import Source
from zipf_rhm.validation.tables.reading import ReadOptions, read_curves


class Report(Contents):
    """What `fit` found. `print` it for the answer, or `save` it for the figures.

    curves      an `Analysis` of each curve; `curves[0].verdict.exponent` is the estimate to quote
    collapses   a `Collapse` for each family of curves that differ in m alone, by name, largest first
    rules       for each family with errors by rank, the measured law of the sizes P_k
    notes       what was converted or left out
    reading     the measured curves, and the columns that they were read from
    """

    @property
    def collapse(self) -> Collapse | None:
        """The collapse of the largest family, if there is one."""
        return next(iter(self.collapses.values()), None)

    def to_text(self, *, details: bool = False) -> str:
        """What `print` shows. `details` adds every other estimate, and the scores of the theory curves."""
        return as_text(self, details=details)

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON: undefined values are None."""
        return as_json(self)

    def to_latex(self, *, estimates: str | Sequence[str] = (), digits: int = 3, verdicts: bool = True) -> str:
        """A `booktabs` table of each curve's exponent, with the theory's and the verdict if there are any.

        `estimates` adds a column for each fit that it names: "model", "power_law", "slope" or "all".
        """
        return as_latex(self.curves, estimates, digits, verdicts)

    def save(self, folder: StrPath) -> Path:
        """Write report.html, report.json, exponents.tex and figures/, and return the path of the first.

        A file in their way that you wrote or edited is moved aside, with a message.
        """
        from zipf_rhm.validation.reporting.saving import save

        return save(self, folder)

    def __repr__(self) -> str:
        return self.to_text()


def fit(
    data: Source,
    errors: ArrayLike | None = None,
    *,
    predict: ArrayLike | None = None,
    collapse: str = "model",
    **options: Unpack[ReadOptions],
) -> Report:
    """Estimate the exponent of every learning curve in a table, and compare it with the theory.

    data        a file, a run folder or a DataFrame; or, with `errors`, the n sizes
    errors      an array of shape (n,) or (seeds, n)
    predict     sizes to extrapolate to
    collapse    "model" collapses the curves that differ in m alone. "size" slides all curves onto each
                other along the size axis, and "both" along both axes; these two need no grammar
    size, error, accuracy, seed
                the columns to read, where their names are not common ones
    by, ignore  further columns that separate curves, and columns to pass over
    where       tests that a row must pass, such as "model=cnn" or "P>=1000"
    size_axis   the axis of a square array of `errors` along which the size changes
    m, n_c, v, s, L, layer, a, laws
                the grammar, where the table lacks it; the estimate does not use the value of a
    """
    reading = read_curves(data, errors, **options)
    found = examine(reading.curves, () if predict is None else predict, collapse)
    source = Path(data).resolve() if isinstance(data, str | os.PathLike) else None
    return Report(found.curves, found.collapses, found.rules, reading.notes + found.notes, reading, source)
