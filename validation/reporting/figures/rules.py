"""The paper's assumption rule by rule: the error by rank, and the size at which each rule is learnt."""

from collections.abc import Iterator

import numpy as np

from zipf_rhm.theory.curves.tail import size_unit
from zipf_rhm.validation.fitting.rules import RuleByRule
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Mark, Math, Points, span
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import MOST_FIGURES

PLACE = 20


def ranks_chart(rules: RuleByRule) -> Chart:
    marks = list[Mark]()
    for index, ranks in enumerate(rules.curves):
        known = np.isfinite(ranks.errors)
        marks.append(Points(ranks.sightings[known], ranks.errors[known], series=index))
    title = "Every rank and size" + ("" if rules.overlap is None else f": gap {rules.overlap:.2f}")
    names = [ranks.curve.label for ranks in rules.curves]
    return Chart(marks, names, Math(r"$n \cdot x \cdot f_k$"), "error / chance", title, log="x")


def thresholds_chart(rules: RuleByRule) -> Chart:
    """In the paper's unit, where its law is one line for every m."""
    marks, lines = list[Mark](), list[Line]()
    powers = {r"$\gamma$": rules.gamma, "$z$": rules.z}
    law = Math("fit: " + ", ".join(f"{name} = {it.value:.2f}" for name, it in powers.items() if it))
    for index, ranks in enumerate(rules.curves):
        known, unit = np.isfinite(ranks.learnt_at), size_unit(ranks.rhm)
        marks.append(Points(ranks.probabilities[known], ranks.learnt_at[known] / unit, series=index))
        if rules.gamma and known.any():
            f = span(ranks.probabilities[known], 2)
            lines.append(Line(f, rules.learnt_at(ranks.rhm, f) / unit, series=index, name=law))
    if len(learnt := np.concatenate([np.asarray(mark.x) for mark in marks])):
        f = span(learnt, 2)
        lines.append(Line(f, 1 / f, name=Math(r"the paper's $1\,/\,f_k$"), dashes=1, measured=True))
    names = [ranks.curve.label for ranks in rules.curves]
    labels = Math("probability of the rule, $f_k$"), Math(r"$P_k\,/\,P_0$")
    return Chart([*marks, *lines], names, *labels, "When rule k is learnt")


def figures(contents: Contents) -> Iterator[Figure]:
    for name, rules in list(contents.rules.items())[:MOST_FIGURES]:
        learnt = any(np.isfinite(ranks.learnt_at).any() for ranks in rules.curves)
        caption = (
            f"Rule by rule{f' at {name}' if name else ''}. Each point is the error on the sentences whose "
            "rarest rule has one rank k, at one size. A sentence holds n rules of that layer, and "
            "x = P / P₀ with P₀ = n_c m^(L-1)."
            + " On the right is the size P_k at which each rule is learnt."
            * learnt
        )
        yield Figure("rules", [ranks_chart(rules), *[thresholds_chart(rules)] * learnt], caption)
