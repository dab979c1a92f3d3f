"""`zipf-rhm predict`: a theoretical learning curve, without training."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from zipf_rhm.cli import options
from zipf_rhm.cli.predict_last_token import predict_last_token
from zipf_rhm.errors import InputError, require_choice

if TYPE_CHECKING:
    from zipf_rhm.theory.learning_curve import LearningCurve

TABLE_DIGITS = 40
GRID_POINTS = 25
SMALL_ERROR = 1e-4


def learning_curve(arguments: dict[str, Any]) -> "LearningCurve":
    """The model with the defaults of `RHM`, but free of its limits on m."""
    from zipf_rhm.theory.grammar.hierarchy import SIZES
    from zipf_rhm.theory.grammar.rhm import default
    from zipf_rhm.theory.learning_curve import LearningCurve

    if not arguments.keys() & {"probabilities", "laws"}:
        arguments = {name: default(name) for name in ("a", "layer")} | arguments
    given = LearningCurve(**arguments)
    missing = [name for name in SIZES if getattr(given, name).free_symbols]
    m = default("m") if "m" in missing else given.m
    return LearningCurve(**arguments, **{name: default(name, m) for name in missing})


def default_sizes(model: "LearningCurve", curve: str) -> list[int]:
    """Sizes 1, 3, 10, 30, ... over the fall of the curve, thinned to fit a screen."""
    first = max(0, math.floor(2 * math.log10(model.base.p)) - 1)
    if first > 500:
        raise InputError(f"this model needs sizes from 1e{first // 2} on, above 1e250: lower m or L.")
    for span in (20, 100):
        sizes = [(1 + 2 * (j % 2)) * 10 ** (j // 2) for j in range(first, first + span)]
        if (large := int((model.predict(sizes, curve) > SMALL_ERROR).sum())) < span:
            break
    return sizes[: max(large + 1, 6) : large // GRID_POINTS + 1]


def as_json_number(value: Any) -> int | float:
    return int(value) if value.is_Integer else float(value)


def curve_points(
    model: "LearningCurve", curve: str, sizes: list[Any], *, exact: bool
) -> list[dict[str, Any]]:
    from zipf_rhm.theory.symbolic.evaluation import require_fraction

    errors = model.predict(sizes, curve)
    if not all(map(math.isfinite, errors)):
        raise InputError(f"the {curve} curve is above 1e308 at these sizes: give larger ones.")
    values = [model.error(size, curve) for size in sizes]
    fractions = [
        require_fraction(value) if exact else value if value.is_Rational else None for value in values
    ]
    return [
        {
            "P": as_json_number(size),
            "error": float(error if fraction is None else fraction),
            "exact": None if fraction is None else str(fraction),
        }
        for size, error, fraction in zip(sizes, errors, fractions, strict=True)
    ]


def size_name(model: "LearningCurve") -> str:
    if not model.in_units_of_scale:
        return "P"
    uniform_layers = model.L - len(model.layers)
    return "P / P0" if len(model.layers) == 1 else f"P / (n_c m^{uniform_layers})".replace("^1)", ")")


def target_answer(document: dict[str, Any], name: str) -> str:
    opening, curve, cnn = f"For an error of {document['target']:g}", document["curve"], document["cnn"]
    size = document["points"][0]["P"]
    # Where sizes are not whole, the staircase's answer is the step that they must pass.
    relation = ">" if curve == "staircase" and name != "P" else "="
    asked = f"the {curve} curve needs {name} {relation} {size:{'.15g' if isinstance(size, int) else '.4g'}}"
    if cnn is None:
        return f"{opening}, {asked}. The curves that follow a CNN do not cross this error."
    rounded = float(f"{cnn['P']:.2g}")
    source = f"{opening}, a CNN needs about {name} = {rounded:g} (by the heuristic {cnn['curve']} curve)"
    return f"{source}." if cnn["curve"] == curve else f"{source}, and {asked}."


def predict(
    n_c: options.Classes = None,
    v: options.Vocabulary = None,
    m: Annotated[
        str | None,
        Option("--m", metavar="N", help="Rules per symbol. At inf, sizes are in units of P0 = n_c m^(L-1)."),
    ] = None,
    s: options.Branching = None,
    L: options.Depth = None,
    a: options.Exponent = None,
    layer: options.Layer = None,
    probabilities: options.Probabilities = None,
    laws: options.Laws = None,
    task: options.Task = "class",
    P: Annotated[
        str | None, Option("--P", metavar="LIST", help="Training-set sizes.  [default: the whole curve]")
    ] = None,
    curve: Annotated[
        str,
        Option(metavar="NAME", help="The predictor, such as smooth. --curve list describes them all."),
    ] = "staircase",
    target: Annotated[
        str | None,
        Option(metavar="ERROR", help="Find the size that reaches this error, and what a CNN needs."),
    ] = None,
    exact: Annotated[
        bool, Option("--exact", help="Write out every fraction, however long, or refuse.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Predict the test error from the theory, as a float and, where it is one, as an exact fraction."""
    from zipf_rhm.theory.grammar.tasks import as_task

    arguments = options.model_arguments(
        probabilities, n_c=n_c, v=v, m=m, s=s, L=L, a=a, layer=layer, laws=laws
    )
    if as_task(task).name == "last_token":
        if target is not None or exact:
            raise InputError(
                "--target and --exact concern the classification error: for last_token, give --P."
            )
        predict_last_token(arguments, P, curve, as_json=as_json)
        return
    from zipf_rhm.theory.curves.predictors import CURVES
    from zipf_rhm.theory.curves.refined import outside_calibration
    from zipf_rhm.theory.symbolic.evaluation import exact_number

    if curve == "list":
        for name, entry in CURVES.items():
            print(f"{name} ({entry.status}). {entry.description}")
        return
    require_choice("--curve", curve, CURVES)
    if P is not None and target is not None:
        raise InputError("--target finds the size itself: give either --P or --target.")
    model = learning_curve(arguments)
    sizes: list[Any]
    if target is not None:
        sizes = [model.sample_size(target, curve)]
    else:
        sizes = default_sizes(model, curve) if P is None else options.split_list("--P", P)
    points = curve_points(model, curve, [exact_number("P", size) for size in sizes], exact=exact)
    entry, unit = CURVES[curve], "P0" if model.in_units_of_scale else "examples"
    document: dict[str, Any] = {"curve": curve, "status": entry.status, "unit": unit, "points": points}
    if caveat := curve == "refined" and outside_calibration(model):
        document["caveat"] = caveat
    if target is not None:
        from zipf_rhm.theory.curves.cnn_size import cnn_sample_size

        cnn = cnn_sample_size(model, goal := exact_number("target", target))
        document |= {"target": float(goal), "cnn": cnn and cnn._asdict()}
    if as_json:
        options.print_json(document)
        return
    name = size_name(model)
    if target is not None:
        print(target_answer(document, name), end="\n\n")
    print(f"{entry.label} ({entry.status}). {entry.description}\n")
    if caveat:
        print(f"This is an extrapolation, as {caveat}\n")
    print(f"{name:>16}  {'error':<13} exact")
    for point in points:
        text = str(point["exact"] or "")
        if len(text) > TABLE_DIGITS and not exact:
            text = f"({len(text) - 1} digits; see --exact)"
        print(f"{point['P']:>16.15g}  {point['error']:<13.6g} {text}".rstrip())
    print(f"\nPower law of the staircase. {model.window()}")
