"""The paper's assumption rule by rule: the error by rank, and the size at which each rule is learnt."""

from collections.abc import Iterator, Sequence

import numpy as np

from zipf_rhm.theory.curves.tail import size_unit
from zipf_rhm.validation.fitting.rules import RankErrors, RuleByRule
from zipf_rhm.validation.reporting.charts import Chart, Figure, Line, Mark, Math, Points, span
from zipf_rhm.validation.reporting.contents import Contents
from zipf_rhm.validation.reporting.curve_marks import packed, unit_caption

PLACE = 20

Member = tuple[RankErrors, RuleByRule]


def members_of(family: RuleByRule) -> list[Member]:
    return [(ranks, family) for ranks in family.curves]


def only_family(members: Sequence[Member]) -> RuleByRule | None:
    return members[0][1] if len({family for _, family in members}) == 1 else None


def ranks_chart(members: Sequence[Member]) -> Chart:
    marks = list[Mark]()
    for index, (ranks, _) in enumerate(members):
        known = np.isfinite(ranks.errors)
        marks.append(Points(ranks.sightings[known], ranks.errors[known], series=index))
    title = "Every rank and size"
    if (family := only_family(members)) and family.overlap is not None:
        title += f": gap {family.overlap:.2f}"
    names = [ranks.curve.label for ranks, _ in members]
    return Chart(marks, names, Math(r"$n \cdot x \cdot f_k$"), "error / chance", title, log="x")


def thresholds_chart(members: Sequence[Member]) -> Chart:
    """In the paper's unit, where its law is one line for every model."""
    marks, lines, law = list[Mark](), list[Line](), "fitted law"
    if only := only_family(members):
        powers = {r"$\gamma$": only.gamma, "$z$": only.z}
        law = Math("fit: " + ", ".join(f"{name} = {it.value:.2f}" for name, it in powers.items() if it))
    for index, (ranks, family) in enumerate(members):
        known, unit = np.isfinite(ranks.learnt_at) & (ranks.probabilities > 0), size_unit(ranks.rhm)
        marks.append(Points(ranks.probabilities[known], ranks.learnt_at[known] / unit, series=index))
        if family.gamma and known.any():
            f = span(ranks.probabilities[known], 2)
            lines.append(Line(f, family.learnt_at(ranks.rhm, f) / unit, series=index, name=law))
    if len(learnt := np.concatenate([np.asarray(mark.x) for mark in marks])):
        f = span(learnt, 2)
        lines.append(Line(f, 1 / f, name=Math(r"the paper's $1\,/\,f_k$"), dashes=1, measured=True))
    names = [ranks.curve.label for ranks, _ in members]
    labels = Math("probability of the rule, $f_k$"), Math(r"$P_k\,/\,P_0$")
    return Chart([*marks, *lines], names, *labels, "When rule k is learnt")


def figures(contents: Contents) -> Iterator[Figure]:
    for members in packed(map(members_of, contents.rules.values())):
        charts = [ranks_chart(members)]
        caption = (
            "Rule by rule. Each point is the error on the sentences whose rarest rule has one rank k, at one "
            "size. A sentence holds n rules of that layer, and " + unit_caption([r.curve for r, _ in members])
        )
        if any(np.isfinite(ranks.learnt_at).any() for ranks, _ in members):
            charts.append(thresholds_chart(members))
            caption += " On the right is the size P_k at which each rule is learnt."
        yield Figure("rules", charts, caption)
