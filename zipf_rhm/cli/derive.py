"""`zipf-rhm derive`: the argument from the grammar to the exponent, step by step."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from zipf_rhm.cli import options
from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.exact_numbers import as_fraction

if TYPE_CHECKING:
    from zipf_rhm.theory.derivation.steps import Step

MAX_GAMMA = 100


def record(step: "Step") -> dict[str, Any]:
    from zipf_rhm.theory.derivation.printing import latex, text

    return {
        "name": step.name,
        "status": step.status,
        "method": step.method,
        "rests_on": step.rests_on,
        "equation": step.equation,
        "text": step.text,
        "assumptions": step.assumptions,
        "symbol": str(step.symbol),
        "expression": text(step.expression),
        "latex": latex(step.expression),
        "paper": None if step.paper is None else text(step.paper),
        "passed": step.passed,
    }


def power_threshold(gamma: str) -> Callable[[Any], Any]:
    import sympy

    if gamma.strip().lower() == "gamma":
        return lambda f: f ** -sympy.Symbol("gamma", positive=True)
    if not 1 / MAX_GAMMA <= (power := as_fraction("--gamma", gamma)) <= MAX_GAMMA:
        raise InputError(
            f"--gamma = {gamma} is not allowed: give a power from {1 / MAX_GAMMA} to {MAX_GAMMA}."
        )
    return lambda f: f ** -sympy.Rational(power)


def with_symbols(texts: list[str] | None) -> Any:
    """The laws of --law, with a symbol for each number that is left out: a, or a_2 among several layers."""
    import sympy

    from zipf_rhm.theory.grammar.laws import RuleLaw

    def symbol(suffix: str, name: str) -> Any:
        return sympy.Symbol(name + suffix, positive=True)

    parts = [part.partition(":")[::2] for text in texts or [] for part in text.split(";")]
    if not parts or not all(layer.strip().isdecimal() for layer, _ in parts):
        return texts  # the model explains the form
    laws: dict[int, RuleLaw] = {}
    for layer, spec in parts:
        if (index := int(layer)) in laws:
            raise InputError(f"layer {index} has two laws: give --law once for each layer.")
        laws[index] = RuleLaw.parse(spec, partial(symbol, "" if len(parts) == 1 else f"_{index}"))
    return laws


def derive(
    n_c: Annotated[str | None, Option("--n-c", metavar="N", help="Classes.")] = None,
    v: Annotated[str | None, Option("--v", metavar="N", help="Symbols per level.")] = None,
    m: Annotated[str | None, Option("--m", metavar="N", help="Rules per symbol; may be inf.")] = None,
    s: Annotated[str | None, Option("--s", metavar="N", help="Symbols per rule.")] = None,
    L: Annotated[str | None, Option("--L", metavar="N", help="Layers.")] = None,
    a: Annotated[str | None, Option("--a", metavar="A", help="Zipf exponent.")] = None,
    layer: Annotated[str | None, Option("--layer", metavar="N", help="The Zipf layer.")] = None,
    probabilities: options.Probabilities = None,
    laws: options.Laws = None,
    task: options.Task = "class",
    gamma: Annotated[
        str | None,
        Option(metavar="G", help="Learn a rule at P0 / f^G, in place of P0 / f. 'gamma' keeps it a symbol."),
    ] = None,
    order: Annotated[int, Option(metavar="N", help="Order of the series; 1 is the leading term.")] = 2,
    format: Annotated[str, Option(metavar="NAME", help="text, latex or markdown.")] = "text",
    as_json: options.Json = False,
) -> None:
    """Derive the learning curve and check each step. Parameters that are left out stay symbols."""
    from zipf_rhm.theory.derivation.printing import plain
    from zipf_rhm.theory.derivation.rendering import FORMATS
    from zipf_rhm.theory.grammar.tasks import as_task
    from zipf_rhm.theory.learning_curve import LearningCurve

    require_choice("--format", format, FORMATS)
    arguments = options.model_arguments(
        probabilities, n_c=n_c, v=v, m=m, s=s, L=L, a=a, layer=layer, laws=with_symbols(laws)
    )
    curve = LearningCurve(**arguments, threshold=None if gamma is None else power_threshold(gamma))
    if as_task(task).name == "last_token":
        from zipf_rhm.theory.derivation.last_token import derive_last_token

        if gamma is not None:
            raise InputError("--gamma is for the classification task: leave it out.")
        derivation = derive_last_token(curve)
    else:
        derivation = curve.derive(order)
    if as_json:
        options.print_json(
            {
                "passed": derivation.passed,
                "conclusion": plain(derivation.conclusion),
                "steps": [record(step) for step in derivation],
            }
        )
    else:
        print(derivation.render(format), end="")
    if not derivation.passed:
        raise Exit(1)
