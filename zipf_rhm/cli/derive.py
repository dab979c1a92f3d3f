"""`zipf-rhm derive`: the argument from the grammar to the exponent, step by step."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from zipf_rhm.cli import options
from zipf_rhm.errors import require_choice

if TYPE_CHECKING:
    from zipf_rhm.theory.derivation.steps import Step


def record(step: "Step") -> dict[str, Any]:
    import sympy

    return {
        "name": step.name,
        "status": step.status,
        "equation": step.equation,
        "text": step.text,
        "assumptions": step.assumptions,
        "symbol": str(step.symbol),
        "expression": str(step.expression),
        "latex": sympy.latex(step.expression),
        "paper": None if step.paper is None else str(step.paper),
        "passed": step.passed,
    }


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
    order: Annotated[int, Option(metavar="N", help="Order of the series; 1 is the power law.")] = 2,
    format: Annotated[str, Option(metavar="NAME", help="text, latex or markdown.")] = "text",
    as_json: options.Json = False,
) -> None:
    """Derive the learning curve and check each step. Parameters that are left out stay symbols."""
    from zipf_rhm.theory.derivation.rendering import FORMATS
    from zipf_rhm.theory.grammar.tasks import as_task
    from zipf_rhm.theory.learning_curve import LearningCurve

    require_choice("--format", format, FORMATS)
    arguments = options.model_arguments(
        probabilities, n_c=n_c, v=v, m=m, s=s, L=L, a=a, layer=layer, laws=laws
    )
    curve = LearningCurve(**arguments)
    if as_task(task).name == "last_token":
        from zipf_rhm.theory.derivation.last_token import derive_last_token

        derivation = derive_last_token(curve)
    else:
        derivation = curve.derive(order)
    if as_json:
        options.print_json({"passed": derivation.passed, "steps": [record(step) for step in derivation]})
    else:
        print(derivation.render(format), end="")
    if not derivation.passed:
        raise Exit(1)
