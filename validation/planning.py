"""`plan`: what a sweep will take on this machine, and whether its curves will be able to decide."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Unpack

from zipf_rhm.empirics.results import Keep
from zipf_rhm.empirics.settings import Recipe, Settings, TrainingOptions, listing_options
from zipf_rhm.empirics.sweeps.costs import Correction, work_of
from zipf_rhm.empirics.sweeps.forecast import Forecast, forecast, python_slowness
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.empirics.sweeps.progress import duration
from zipf_rhm.empirics.sweeps.scheduling import Request
from zipf_rhm.empirics.sweeps.storage import RunFolder
from zipf_rhm.files import StrPath
from zipf_rhm.output_folder import OutputFolder
from zipf_rhm.theory.grammar.rhm import RHM, Number
from zipf_rhm.validation.fitting.precision import Design, outlook

if TYPE_CHECKING:
    from zipf_rhm.empirics.networks.factories import Factory

# On the machine of the unit costs: starting the command, loading a report's libraries, a report, a curve.
COMMAND_SECONDS, IMPORT_SECONDS, REPORT_SECONDS, CURVE_SECONDS = 0.25, 1.2, 0.5, 0.15
COMMAND_BYTES = 2e8

CurveKey = tuple[RHM, Recipe]


@dataclass(frozen=True)
class PlannedCurve:
    """`half_width` is that of the exponent's 95% interval, if the curve follows the theory.

    It is None where no interval is expected. `advice` is None if nothing is amiss.
    """

    label: str
    half_width: float | None
    decisive: bool
    advice: str | None


@dataclass(frozen=True, repr=False)
class Plan:
    """`runs` counts those still to train. `seconds` is for the whole command, with its report."""

    runs: int
    stored: int
    seconds: float
    memory_bytes: int
    where: str
    curves: tuple[PlannedCurve, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"curves": list(map(asdict, self.curves))}

    def __repr__(self) -> str:
        lines = [f"Nothing to train: all {self.stored} runs are stored."]
        if self.runs:
            stored = f" ({self.stored} more are stored)" if self.stored else ""
            lines = [
                f"{self.runs} run{'s' * (self.runs > 1)} to train{stored}: about {duration(self.seconds)} "
                f"on {self.where}, and {self.memory_bytes / 1e9:.1f} GB of memory."
            ]
        alike = defaultdict(list)
        for curve in self.curves:
            alike[curve.half_width, curve.decisive, curve.advice].append(curve.label)
        for (width, decisive, advice), labels in alike.items():
            enough = "enough" if decisive else "too wide"
            reach = (
                width and f"The exponent will be known to about +/- {width:.2f}, which is {enough} to decide."
            )
            lines += ["; ".join(labels), *(f"  {sentence}" for sentence in (reach, advice) if sentence)]
        return "\n".join(lines)


def _choices(rhm: RHM, recipe: Recipe) -> dict[str, Any]:
    """What the user chose. The defaults follow m, so they must not part curves that are fitted jointly."""
    kind: TrainingOptions = {"task": recipe.task, "protocol": recipe.protocol, "optimiser": recipe.optimiser}
    usual = asdict(Recipe.resolve(rhm, kind, recipe.network)) | {"fingerprint": recipe.fingerprint}
    changed = {name: value for name, value in asdict(recipe).items() if value != usual[name]}
    return changed | dict(kind) | {"network": recipe.network}


def _design(runs: list[Settings]) -> Design:
    sizes = sorted({run.P for run in runs})
    recipe, seeds = runs[0].recipe, round(len(runs) / len(sizes))
    return Design(runs[0].rhm, tuple(sizes), seeds, recipe.task, online=recipe.protocol == "online")


def _seconds(design: Design) -> float:
    """With the default training, by which the cheapest advice is chosen."""
    recipe = Recipe.resolve(design.rhm, {})
    runs = (Settings(design.rhm, recipe, P, 0) for P in design.sizes)
    return design.seeds * sum(work_of([run], False, Correction()).seconds() for run in runs)


def _planned_curves(request: Request) -> list[PlannedCurve]:
    """The report will cover the whole folder, so its stored runs count, also those at other m."""
    wanted = dict.fromkeys((run.rhm, run.recipe) for run in request.runs)
    stored = [record.settings for key, record in request.folder.read().items() if record.settings.key == key]
    runs: dict[CurveKey, list[Settings]] = defaultdict(list)
    for run in dict.fromkeys([*request.runs, *stored]):
        runs[run.rhm, run.recipe].append(run)
    # The recipes of one request differ only in width, and each model has them in the same order.
    recipes: dict[RHM, list[Recipe]] = defaultdict(list)
    for rhm, recipe in wanted:
        recipes[rhm].append(recipe)
    planned = {}
    for same_width in zip(*recipes.values(), strict=True):
        curves = list(zip(recipes, same_width, strict=True))
        choices = [_choices(*curve) for curve in curves]
        others = [curve for curve in runs if curve not in wanted and _choices(*curve) in choices]
        outlooks = outlook([_design(runs[curve]) for curve in curves + others], _seconds)
        for curve, found in zip(curves, outlooks, strict=False):
            label = _label(*curve, with_width=len(wanted) > len(recipes))
            planned[curve] = PlannedCurve(label, found.half_width, found.decisive, found.advice)
    return [planned[curve] for curve in wanted]


def _label(rhm: RHM, recipe: Recipe, with_width: bool) -> str:
    usual = {"n_c": rhm.m, "v": rhm.m, "s": 2, "L": 2}
    sizes = [f"{name} = {getattr(rhm, name)}" for name in usual if getattr(rhm, name) != usual[name]]
    return ", ".join([f"m = {rhm.m}", *sizes, rhm.law_label, *[f"width = {recipe.width}"] * with_width])


def plan_request(request: Request) -> Plan:
    missing = request.missing()
    training = forecast(request, missing) if missing else Forecast(0, 0, "this machine")
    seconds = COMMAND_SECONDS
    if missing or not OutputFolder(request.folder.path, "report").intact():
        in_folder = [*missing, *(record.settings for record in request.folder.read().values())]
        seconds += (
            IMPORT_SECONDS
            + REPORT_SECONDS
            + CURVE_SECONDS * len({(run.rhm, run.recipe) for run in in_folder})
        )
    return Plan(
        runs=len(missing),
        stored=len(request.runs) - len(missing),
        seconds=training.seconds + seconds * python_slowness(),
        memory_bytes=round(COMMAND_BYTES + training.memory_bytes),
        where=training.where,
        curves=tuple(_planned_curves(request)),
    )


@listing_options
def plan(
    models: RHM | Iterable[RHM],
    sizes: Iterable[Number] | Number | None = None,
    seeds: Iterable[Number] | Number = 3,
    out: StrPath = "runs",
    *,
    x: Iterable[Number] | Number | None = None,
    network: str | Factory = "cnn",
    device: str | None = None,
    scheduler: str | None = None,
    history: bool = False,
    keep_weights: bool = False,
    **options: Unpack[TrainingOptions],
) -> Plan:
    """The runs, time and memory that `empirics.sweep` with these arguments needs, and the precision it gives.

    It times a few short trainings on this machine, and stores nothing. Runs already in `out` cost nothing.
    """
    runs = plan_sweep(models, sizes, seeds, x=x, network=network, **options)
    return plan_request(
        Request(runs, RunFolder(out), network, device, scheduler, Keep(history, keep_weights))
    )
