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
    from zipf_rhm.theory.grammar.rhm import RHM
    from zipf_rhm.theory.learning_curve import LearningCurve

    if "probabilities" in arguments or "laws" in arguments or "m" not in arguments:
        return LearningCurve.of(RHM(**arguments))
    m = LearningCurve(m=arguments["m"]).m
    return LearningCurve(**{"n_c": m, "v": m, "s": 2, "L": 2, "a": 1, "layer": 1} | arguments)


def default_sizes(model: "LearningCurve", curve: str) -> list[int]:
    """Sizes 1, 3, 10, 30, ... from below P0 to where the error is small, thinned to fit a screen."""
    first = max(0, math.floor(2 * math.log10(model.scale.p)) - 1)
    if first > 500:
        raise InputError(f"this model needs sizes from 1e{first // 2} on, above 1e250: lower m or L.")
    for span in (20, 100):
        sizes = [(1 + 2 * (j % 2)) * 10 ** (j // 2) for j in range(first, first + span)]
        if (large := int((model.predict(sizes, curve) > SMALL_ERROR).sum())) < span:
            break
    return sizes[: max(large + 1, 6) : large // GRID_POINTS + 1]


def as_json_number(value: Any) -> int | float:
    return int(value) if value.is_Integer else float(value)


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
        Option(
            metavar="NAME", help="eq6, eq7, staircase, asymptotic, softened, smooth, refined or memorisation."
        ),
    ] = "staircase",
    target: Annotated[
        str | None,
        Option(metavar="ERROR", help="Predict at the size that reaches this error, in place of --P."),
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
    from zipf_rhm.theory.symbolic.evaluation import exact_number, require_fraction

    require_choice("--curve", curve, CURVES)
    if P is not None and target is not None:
        raise InputError("--target finds the size itself: give either --P or --target.")
    model = learning_curve(arguments)
    if target is not None:
        sizes = [exact_number("P", model.sample_size(target, curve))]
    elif P is not None:
        sizes = [exact_number("P", size) for size in options.split_list("--P", P)]
    else:
        sizes = [exact_number("P", size) for size in default_sizes(model, curve)]
    errors = model.predict(sizes, curve)
    if not all(map(math.isfinite, errors)):
        raise InputError(f"the {curve} curve is above 1e308 at these sizes: give larger ones.")
    values = [model.error(size, curve) for size in sizes]
    fractions = [
        require_fraction(value) if exact else value if value.is_Rational else None for value in values
    ]
    points = [
        {
            "P": as_json_number(size),
            "error": float(error if fraction is None else fraction),
            "exact": None if fraction is None else str(fraction),
        }
        for size, error, fraction in zip(sizes, errors, fractions, strict=True)
    ]
    entry, unit = CURVES[curve], "P0" if model.in_units_of_scale else "examples"
    if as_json:
        options.print_json({"curve": curve, "status": entry.status, "unit": unit, "points": points})
        return
    print(f"{entry.label} ({entry.status}). {entry.description}\n")
    print(f"{'P / P0' if model.in_units_of_scale else 'P':>16}  {'error':<13} exact")
    for point in points:
        text = str(point["exact"] or "")
        if len(text) > TABLE_DIGITS and not exact:
            text = f"({len(text) - 1} digits; see --exact)"
        print(f"{point['P']:>16.15g}  {point['error']:<13.6g} {text}".rstrip())
    print(f"\nPower law of the staircase. {model.window()}")
