"""`reproduce`: the paper's figures, the verdicts on its claims, and the scores of the theory curves."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from zipf_rhm.empirics.settings import Settings
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.files import StrPath, read_document
from zipf_rhm.output_folder import OutputFolder
from zipf_rhm.validation.fitting.analysis import Analysis
from zipf_rhm.validation.measured import MeasuredCurve
from zipf_rhm.validation.paper.claims import judge_claims
from zipf_rhm.validation.paper.held_out import HELD_OUT, HELD_OUT_SEEDS, HELD_OUT_X
from zipf_rhm.validation.paper.last_token_claims import judge_last_token
from zipf_rhm.validation.paper.panels import Measurements, Panel
from zipf_rhm.validation.paper.plates import plates
from zipf_rhm.validation.paper.scales import QUICK, SCALES, Scale, Series
from zipf_rhm.validation.paper.scores import predictions, score_curves, scores_figure
from zipf_rhm.validation.paper.sources import (
    SHIPPED_HARDWARE,
    SHIPPED_SCALE,
    Computed,
    Shipped,
    Source,
    measure,
)
from zipf_rhm.validation.paper.verdicts import Reproduction
from zipf_rhm.validation.reporting.saving import all_pictures, collection_paused

PROBED_X = (1, 10, 100)
PROTOCOL = "Classification is trained by the `converged` protocol, unless a figure says otherwise."

Plans = dict[Series, list[Settings]]


def planned(panels: Iterable[Panel], scale: Scale) -> Plans:
    wanted = dict.fromkeys(series for panel in panels for series in panel.series.values())
    return {series: scale.runs(series) for series in wanted}


def planned_probes(panels: Iterable[Panel], scale: Scale) -> Plans:
    return {
        series: [run for run in runs if run.P / run.rhm.scale in PROBED_X]
        for series, runs in planned((panel for panel in panels if panel.probed), scale).items()
    }


def planned_scores() -> Plans:
    return {
        (series := Series(rhm)): series.runs({x * rhm.scale: HELD_OUT_SEEDS for x in HELD_OUT_X})
        for rhm in HELD_OUT
    }


def _measurements(source: Source, panels: Sequence[Panel], scale: Scale) -> Measurements:
    # The probed runs go first, so that they are trained once, with their weights kept.
    probes = {series: source.probes(runs) for series, runs in planned_probes(panels, scale).items()}
    return Measurements(measure(source, planned(panels, scale)), probes)


def _by_learner(data: Measurements) -> dict[str, list[Analysis]]:
    learners: dict[str, list[Analysis]] = {}
    for series in data.curves:
        if series.learner.task == "last_token":
            learners.setdefault(series.learner.name, []).append(data.analysis(series))
    return learners


def _failures(curves: Mapping[Series, MeasuredCurve]) -> list[str]:
    return [
        f"{series.rhm}, {series.learner.name}: P = {P:.0f} is left out, as {failed} of its runs failed."
        for series, curve in curves.items()
        for P, failed in zip(curve.sizes, curve.failures, strict=True)
        if failed
    ]


def _scale(name: str | None, folder: Path, *, shipped: bool) -> Scale:
    if name is not None:
        require_choice("scale", name, SCALES)
        if shipped and name != SHIPPED_SCALE.name:
            raise InputError(
                f"the shipped runs are at scale {SHIPPED_SCALE.name}, not {name}: leave out one of the two."
            )
        return SCALES[name]
    if shipped:
        return SHIPPED_SCALE
    if (earlier := _earlier_scale(folder)) not in (None, QUICK.name):
        # Quick figures must not replace larger ones just because no scale was named.
        raise InputError(f"{folder} holds figures at scale {earlier}: name a scale, or another folder.")
    return SCALES[QUICK.name]


def _earlier_scale(folder: Path) -> object:
    try:
        return read_document(folder / "verdicts.json", "reproduction", 1).get("scale")
    except (InputError, OSError):  # there is none, or it is the user's own and will be moved aside
        return None


def _chosen(wanted: str | Iterable[str | int], everything: list[str]) -> list[str]:
    known = {name.lower(): [name] for name in (*everything, "scores")} | {
        "all": everything,
        "1": ["1A", "1B", "1C", "1D"],
    }
    names = []
    for entry in [wanted] if isinstance(wanted, str | int) else wanted:
        for name in str(entry).lower().replace(",", " ").replace("_", "-").split():
            require_choice("figure", name, known)
            names += known[name]
    if not names:
        raise InputError("no figure is named: give all, or some of " + ", ".join(everything) + ".")
    return list(dict.fromkeys(names))


def reproduce(
    figures: str | Iterable[str | int] = "all",
    scale: str | None = None,
    out: StrPath = "reproduction",
    *,
    shipped: bool = False,
    device: str | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Reproduction:
    """Draw the `figures` in `out`, with verdicts.md and verdicts.json from the curves that they show.

    Runs already in `out` are reused. With `shipped`, nothing is trained: the package's own runs are drawn.
    """
    output = OutputFolder(out, "reproduction")
    sizes = _scale(scale, output.path, shipped=shipped)
    names = _chosen(figures, list(available := plates(sizes)))
    chosen = {name: available[name] for name in names if name in available}
    source: Source = Shipped() if shipped else Computed(output.path, device, scheduler, progress)

    data = _measurements(source, [panel for plate in chosen.values() for panel in plate.panels], sizes)
    drawn = {name: plate.figure(name, data) for name, plate in chosen.items()}
    notes, scores = _failures(data.curves), {}
    if "scores" in names:
        points = predictions(held_out := measure(source, planned_scores()))
        drawn["scores"], scores = scores_figure(points), score_curves(points)
        notes += _failures(held_out)

    result = Reproduction(
        sizes.name,
        f"{sizes.remark} {PROTOCOL}" + f" Shipped runs, from {SHIPPED_HARDWARE}." * shipped,
        {name: output.path / "figures" / f"{figure.name}.png" for name, figure in drawn.items()},
        {name: figure.caption for name, figure in drawn.items()},
        judge_claims(data.classification) | judge_last_token(_by_learner(data)),
        scores,
        notes,
    )
    texts = {
        "verdicts.md": result.to_markdown(),
        "verdicts.json": json.dumps(result.to_dict(), indent=2, allow_nan=False),
    }
    with collection_paused():
        files, made_from = all_pictures(drawn.values(), output)
    output.write({**files, **texts}, made_from=made_from)
    return result
