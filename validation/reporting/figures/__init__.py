"""The figures of a report. Each module here has `figures(contents)`, and a `PLACE` in their order."""

import importlib
import pkgutil
from collections import Counter
from dataclasses import replace

from zipf_rhm.validation.reporting.charts import Figure
from zipf_rhm.validation.reporting.contents import Contents

MOST_CURVES = 30


def first_curves(contents: Contents) -> Contents:
    """The curves that get figures, with their families."""
    results = contents.curves[:MOST_CURVES]
    curves = {found.curve for found in results}
    collapses = {name: found for name, found in contents.collapses.items() if curves & set(found.curves)}
    rules = {name: found for name, found in contents.rules.items() if found.curves[0].curve in curves}
    return replace(contents, curves=results, collapses=collapses, rules=rules)


def report_figures(contents: Contents) -> list[Figure]:
    """Figures of one name are numbered: curves, curves-2 and so on."""
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    figures, seen, shown = [], Counter[str](), first_curves(contents)
    for module in sorted(modules, key=lambda module: module.PLACE):
        for figure in module.figures(shown):
            seen[figure.name] += 1
            number = f"-{seen[figure.name]}" if seen[figure.name] > 1 else ""
            figures.append(replace(figure, name=figure.name + number))
    return figures
