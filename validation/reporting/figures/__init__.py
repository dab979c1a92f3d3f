"""The figures of a report. Each module here has `figures(contents)`, and a `PLACE` in their order."""

import importlib
import pkgutil
from collections import Counter
from dataclasses import replace

from zipf_rhm.validation.reporting.charts import Figure
from zipf_rhm.validation.reporting.contents import Contents


def report_figures(contents: Contents) -> list[Figure]:
    """Figures of one name are numbered: curves, curves-2 and so on."""
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    figures, seen = [], Counter[str]()
    for module in sorted(modules, key=lambda module: module.PLACE):
        for figure in module.figures(contents):
            seen[figure.name] += 1
            number = f"-{seen[figure.name]}" if seen[figure.name] > 1 else ""
            figures.append(replace(figure, name=figure.name + number))
    return figures
