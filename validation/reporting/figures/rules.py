"""The paper's assumption rule by rule: the error by rank, and the size at which each rule is learnt."""

from collections.abc import Iterator

import numpy as np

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
    return Chart(marks, names, Math(r"$n\,x\,f_k$"), "error / chance", title, log="x")


def thresholds_chart(rules: RuleByRule) -> Chart:
    marks = list[Mark]()
    for index, ranks in enumerate(rules.curves):
        known = np.isfinite(ranks.learnt_at)
        marks.append(Points(ranks.probabilities[known], ranks.learnt_at[known], series=index))
    for index, ranks in enumerate(rules.curves):
        if (known := np.isfinite(ranks.learnt_at)).any() and (rhm := ranks.curve.rhm):
            f = span(ranks.probabilities[known], 2)
            marks.append(
                Line(f, float(rhm.scale) / f, series=index, name=Math(r"paper: $P_0\,/\,f_k$"), dashes=1)
            )
            if rules.gamma:
                marks.append(Line(f, rules.learnt_at(rhm, f), series=index, name="measured law"))
    title = "When rule k is learnt"
    names = [ranks.curve.label for ranks in rules.curves]
    return Chart(marks, names, Math("probability of the rule, $f_k$"), Math("$P_k$"), title)


def figures(contents: Contents) -> Iterator[Figure]:
    for name, rules in list(contents.rules.items())[:MOST_FIGURES]:
        learnt = any(np.isfinite(ranks.learnt_at).any() for ranks in rules.curves)
        caption = (
            f"Rule by rule{f' at {name}' if name else ''}. Each point is the error on the sentences whose "
            "rarest rule has one rank k, at one size. A sentence holds n rules of that layer, and x = P / P₀."
            + " On the right is the size at which each rule is learnt."
            * learnt
        )
        yield Figure("rules", [ranks_chart(rules), *[thresholds_chart(rules)] * learnt], caption)
