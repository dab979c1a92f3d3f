"""`reproduce`: the paper's figures, the verdicts on its claims, and the scores of the theory curves."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from zipf_rhm import theory
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.files import StrPath, read_document, stamp
from zipf_rhm.output_folder import OutputFolder
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.fitting.comparison import SMALLEST_ERROR, Score, score
from zipf_rhm.validation.measured import Curve
from zipf_rhm.validation.paper import paper_figures
from zipf_rhm.validation.paper.claims import judge_claims
from zipf_rhm.validation.paper.criteria import Finding, combined
from zipf_rhm.validation.paper.held_out import HELD_OUT
from zipf_rhm.validation.paper.panels import SCALES, Series, figures, probed_models
from zipf_rhm.validation.paper.sources import (
    SHIPPED_HARDWARE,
    SHIPPED_SCALE,
    Computed,
    Shipped,
    Source,
    runs_of,
)
from zipf_rhm.validation.reporting.style import figure_files
from zipf_rhm.validation.tables.reading import read_curves


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def _tally(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.outcome for finding in findings)
    return (
        f"{combined(findings)} ({counts['holds']} / {counts['undecided']} / {counts['fails']})"
        if findings
        else "not tested"
    )


def _range(finding: Finding) -> str:
    return (
        f"{finding.low:.3g} to {finding.high:.3g}"
        if math.isfinite(finding.high)
        else f"above {finding.low:.3g}"
    )


@dataclass(frozen=True, repr=False)
class Reproduction:
    """`print` it for the verdicts. `scores` is empty unless the figure `scores` was asked for."""

    scale: str
    remark: str
    figures: dict[str, Path]
    claims: dict[str, list[Finding]]
    scores: dict[str, Score]
    notes: list[str]

    def verdict_table(self) -> str:
        rows = (
            (
                claim,
                combined(found) if found else "not tested",
                *(_tally([one for one in found if one.L == L]) for L in (2, 3)),
            )
            for claim, found in self.claims.items()
        )
        return markdown_table(
            ("Claim", "Verdict", "L = 2 (tests that hold / are undecided / fail)", "L = 3"), rows
        )

    def score_table(self) -> str:
        rows = (
            (f"`{name}`", f"{found.rms:.3f}", f"{found.bias:+.2f}", found.points, found.zeros)
            for name, found in sorted(self.scores.items(), key=lambda item: item[1].rms or 0)
        )
        return markdown_table(
            ("Curve", "RMS of ln(predicted / measured)", "Mean", "Points", "Predicts 0"), rows
        )

    def to_markdown(self) -> str:
        parts = ["# Reproduction", repr(self)]
        parts += [
            f"## Figure {name}\n\n![Figure {name}](figures/{path.name})"
            for name, path in self.figures.items()
        ]
        for claim, found in self.claims.items():
            rows = [
                (
                    f"L = {one.L}, {one.case}",
                    one.quantity,
                    f"{one.estimate or 'not identified'}{', misfit' * one.misfits}",
                    _range(one),
                    one.outcome,
                )
                for one in found
            ]
            if rows:
                parts += [
                    f"## {claim}",
                    markdown_table(("Case", "Quantity", "Estimate [95%]", "Claimed", "Test"), rows),
                ]
        return "\n\n".join(parts) + "\n"

    def to_dict(self) -> dict[str, Any]:
        def test(finding: Finding) -> dict[str, Any]:
            return asdict(finding) | {
                "high": None if math.isinf(finding.high) else finding.high,
                "verdict": finding.outcome,
            }

        return stamp("reproduction", 1) | {
            "scale": self.scale,
            "remark": self.remark,
            "notes": self.notes,
            "figures": {name: str(path) for name, path in self.figures.items()},
            "claims": [
                {
                    "claim": claim,
                    "verdict": combined(found) if found else None,
                    "tests": list(map(test, found)),
                }
                for claim, found in self.claims.items()
            ],
            "scores": {name: asdict(found) for name, found in self.scores.items()},
        }

    def __repr__(self) -> str:
        verdicts = [self.verdict_table()] if any(self.claims.values()) else []
        return "\n\n".join(
            [self.remark, *verdicts, *([self.score_table()] if self.scores else []), *self.notes]
        )


def predictions(curves: Mapping[RHM, Curve]) -> pd.DataFrame:
    """Every point whose mean error is above 0.01, with the prediction of each theory curve."""
    tables = []
    for rhm, curve in curves.items():
        if (points := curve.usable & (curve.mean > SMALLEST_ERROR)).any():
            predicted = {name: theory.predict(rhm, curve.sizes[points], curve=name) for name in theory.CURVES}
            tables.append(pd.DataFrame({"L": rhm.L, "error": curve.mean[points]} | predicted))
    return pd.concat(tables)


def _curve(table: pd.DataFrame, series: Series) -> Curve:
    (curve,) = read_curves(runs_of(table, series)).curves
    return curve


def _failures(curves: Mapping[Series, Curve]) -> list[str]:
    return [
        f"{one.rhm}, {one.network}, {one.protocol}: P = {P:.0f} is left out, as {failed} of its runs failed."
        for one, curve in curves.items()
        for P, failed in zip(curve.sizes, curve.failures, strict=True)
        if failed
    ]


def _default_scale(folder: Path) -> str:
    """Quick figures must not replace larger ones just because no scale was named."""
    if (verdicts := folder / "verdicts.json").exists():
        earlier = read_document(verdicts, "reproduction", 1).get("scale")
        if earlier != "quick":
            raise InputError(f"{folder} holds figures at scale {earlier}: name a scale, or another folder.")
    return "quick"


def _chosen(wanted: str | Iterable[str | int], everything: list[str]) -> list[str]:
    known = {name.lower(): [name] for name in (*everything, "scores")} | {
        "all": everything,
        "1": ["1A", "1B", "1C", "1D"],
    }
    names = []
    for entry in [wanted] if isinstance(wanted, str | int) else wanted:
        for name in str(entry).lower().replace(",", " ").split():
            require_choice("figure", name, known)
            names += known[name]
    if not names:
        raise InputError("no figure is named: give all, or some of " + ", ".join(everything) + ".")
    return list(dict.fromkeys(names))


def reproduce(
    wanted: str | Iterable[str | int] = "all",
    scale: str | None = None,
    out: StrPath = "reproduction",
    *,
    shipped: bool = False,
    device: str | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Reproduction:
    """Draw the `wanted` figures in `out`, with verdicts.md and verdicts.json from the curves that they show.

    Runs already in `out` are reused. With `shipped`, nothing is trained: the package's own runs are drawn.
    """
    require_choice(
        "scale", scale := scale or (SHIPPED_SCALE if shipped else _default_scale(Path(out))), SCALES
    )
    if shipped and scale != SHIPPED_SCALE:
        raise InputError(
            f"the shipped runs are at scale {SHIPPED_SCALE}, not {scale}: leave out one of the two."
        )
    sizes, folder = SCALES[scale], Path(out)
    panels = figures(sizes)
    names = _chosen(wanted, [*panels, "mechanism"])
    source: Source = Shipped() if shipped else Computed(sizes, folder, device, scheduler, progress)
    origin = f" Shipped runs, from {SHIPPED_HARDWARE}." if shipped else ""
    remark = sizes.remark + origin

    series = list(
        dict.fromkeys(one for name in names for panel in panels.get(name, ()) for one in panel.series)
    )
    table = source.runs(series) if series else pd.DataFrame()
    curves, saved, scores = {one: _curve(table, one) for one in series}, {}, {}
    notes, files = _failures(curves), dict[str, bytes | str]()
    for name in names:
        if name == "mechanism":
            figure = paper_figures.draw_mechanism(
                {rhm: source.probes(rhm) for rhm in probed_models(sizes)}, remark
            )
        elif name == "scores":
            runs = source.held_out()
            scored = {rhm: _curve(runs, Series(rhm)) for rhm in HELD_OUT}
            notes += _failures({Series(rhm): curve for rhm, curve in scored.items()})
            points = predictions(scored)
            scores = {
                curve: score(points[curve].to_numpy(), points["error"].to_numpy()) for curve in theory.CURVES
            }
            figure = paper_figures.draw_scores(
                points, f"{len(HELD_OUT)} held-out grammars, 3 seeds." + origin
            )
        else:
            figure = paper_figures.draw_panels(panels[name], curves, remark)
        files |= figure_files(figure, f"figures/figure_{name}")
        saved[name] = folder / "figures" / f"figure_{name}.png"

    claims = judge_claims({one.rhm: curve for one, curve in curves.items() if one == Series(one.rhm)})
    result = Reproduction(scale, remark, saved, claims, scores, notes)
    files["verdicts.md"] = result.to_markdown()
    files["verdicts.json"] = json.dumps(result.to_dict(), indent=2, allow_nan=False)
    OutputFolder(folder, "reproduction").write(files)
    return result
