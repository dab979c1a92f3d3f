"""`zipf-rhm moments`: correlation statistics over random grammars, beside the paper's."""

import math
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from zipf_rhm.cli import options
from zipf_rhm.errors import InputError

if TYPE_CHECKING:
    from zipf_rhm.theory.correlations import Detectability, Moments

LONGEST_FRACTION = 10**16

Method = Annotated[str, Option("--method", metavar="NAME", help="closed, enumerate, literal or sample.")]
Rank = Annotated[str | None, Option("--rank", metavar="K", help="Given that mu is a rule of rank K, from 1.")]
Unit = Annotated[str, Option("--unit", metavar="NAME", help="What mu is: a tuple, or one symbol.")]
Level = Annotated[str, Option("--level", metavar="N", help="The level of mu; 0 holds the tokens.")]
Ancestor = Annotated[
    str | None,
    Option("--ancestor", metavar="N", help="For last_token: the level of its common ancestor with mu."),
]
Position = Annotated[
    str | None, Option("--position", metavar="N", help="For last_token: the place of mu, from 0, instead.")
]
Effort = Annotated[str, Option("--effort", metavar="X", help="Let enumerate work X times as long.")]
Samples = Annotated[
    str | None, Option("--samples", metavar="N", help="Grammars for sample.  [default: up to 20000]")
]
Seed = Annotated[str, Option("--seed", metavar="S", help="Seed for sample and for the figure.")]
Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="Also measure signal and noise against P, and draw them in DIR."),
]


def moments(
    n_c: options.Classes = None,
    v: options.Vocabulary = None,
    m: options.Rules = None,
    s: options.Branching = None,
    L: options.Depth = None,
    a: options.Exponent = None,
    layer: options.Layer = None,
    probabilities: options.Probabilities = None,
    laws: options.Laws = None,
    task: options.Task = "class",
    method: Method = "closed",
    rank: Rank = None,
    unit: Unit = "tuple",
    level: Level = "0",
    ancestor: Ancestor = None,
    position: Position = None,
    effort: Effort = "1",
    samples: Samples = None,
    seed: Seed = "0",
    out: Out = None,
    json: options.Json = False,
) -> None:
    """Means and variances, over grammars, of the correlations between the target and a tuple mu."""
    from zipf_rhm.theory import correlations

    rhm = options.model(probabilities, n_c=n_c, v=v, m=m, s=s, L=L, a=a, layer=layer, laws=laws)
    where: dict[str, Any] = {
        "unit": unit,
        "level": level,
        "task": task,
        "ancestor": ancestor,
        "position": position,
    }
    result = correlations.moments(rhm, method, rank=rank, effort=effort, samples=samples, seed=seed, **where)
    visible = correlations.detectability(rhm, rank, **where)
    if out is not None:
        _draw(result, seed, out)
    if json:
        options.print_json(result.to_dict() | visible.to_dict())
    else:
        _print_table(result, visible, where)


def _draw(result: "Moments", seed: str, folder: Path) -> None:
    from zipf_rhm.validation.reporting.signal_noise_plot import save_signal_noise
    from zipf_rhm.validation.signal_noise import measure_signal_noise

    if (result.unit, result.level, result.ancestor) != ("tuple", 0, None):
        raise InputError(
            "the figure shows tuples of tokens and the label: leave out --unit, --level and --task, or --out."
        )
    measured = measure_signal_noise(
        result.rhm, ranks=None if result.rank is None else [result.rank], seed=seed
    )
    print("wrote", *save_signal_noise(measured, folder), file=sys.stderr)


def _decimal(value: Any, digits: int = 6) -> str:
    if value is None:
        return "n/a"
    # Exact values can lie outside the range of floats.
    if isinstance(value, Fraction) and value and not 1e-300 < value < 1e300:
        return f"{Decimal(value.numerator) / Decimal(value.denominator):.{digits}g}"
    return f"{float(value):.{digits}g}"


def _print_table(result: "Moments", visible: "Detectability", where: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table

    from zipf_rhm.theory.correlations import detectability
    from zipf_rhm.theory.correlations.distribution import log10_grammar_count
    from zipf_rhm.theory.correlations.ensemble import QUANTITIES

    errors = result.standard_errors or {}
    of_label, beside = result.ancestor is None, ("paper", "ratio") if visible.paper else ()
    table = Table("quantity", "value", "std. error" if errors else "exactly", *beside, box=None)

    def add(title: str, value: Any, paper: Any = None, error: float | None = None) -> None:
        detail = ""
        if errors:
            detail = "" if error is None else _decimal(error, 2)
        elif isinstance(value, Fraction):
            short = max(value.numerator, value.denominator) < LONGEST_FRACTION
            detail = str(value) if short else "(long)"
        ratio = _decimal(Fraction(value) / paper, 3) if paper and value not in (None, math.inf) else ""
        table.add_row(title, _decimal(value), detail, *([_decimal(paper), ratio] if paper else []))

    for name in QUANTITIES:
        if of_label or getattr(result, name) is not None:
            add(name, getattr(result, name), visible.paper.get(name), errors.get(name))
    table.add_row()
    add("noise x P", visible.noise)
    add("noise_floor x P", visible.noise_floor)
    for name, title in (("posterior_variance", "~{}"), ("posterior_noise", "~{} x P")):
        if of_label:
            add(title.format(name), visible.linearised.get(name), visible.paper.get(name))
    add("threshold", visible.threshold, visible.paper.get("threshold"))
    if result.rank is None and result.unit == "tuple":
        for rank in sorted({1, min(2, result.rhm.m), result.rhm.m}):
            rule = detectability(result.rhm, rank, **where)
            add(f"threshold, rank {rank}", rule.threshold, rule.paper.get("threshold"))

    given = "" if result.rank is None else f", given that it is a rule of rank {result.rank}"
    drawn = f", {result.samples} of them drawn" if errors else ""
    digits = log10_grammar_count(result.rhm)
    count = result.grammar_count if digits < 20 else f"10^{digits:.1f}"
    target = "the label" if of_label else "the last token"
    place = "" if of_label else f" at position {result.position} (common ancestor at level {result.ancestor})"
    if visible.threshold is None:
        print(f"mu is not correlated with {target} in any grammar.\n")
    else:
        print(f"mu's correlation with {target} rises above the noise at P = {_decimal(visible.threshold)}.\n")
    print(f"{result.rhm}: {count} grammars{drawn}")
    print(f"mu is a {result.unit} of level {result.level}{place}{given}. Method: {result.method}.\n")
    Console(width=110, highlight=False).print(table)
    print("\nthreshold is the P at which noise_floor meets connected_variance, the signal.")
    print("The second block is in closed form.")
    if of_label:
        print("~ marks an approximation: P(mu) is replaced by its mean.")
    if not errors:
        print("--json gives every exact value in full. A value with no fraction beside it is rounded.")
    if visible.paper:
        print("ratio is value / paper. The paper's values are of leading order, with uniform rules above")
        print("layer 1. Its posterior variance, and its noise without a rank, are those of one token.")
    if of_label and result.posterior_mean is None:
        print("n/a: mu never occurs, so the posterior is undefined.")
    elif of_label and None in (result.posterior_variance, result.support_probability):
        print("n/a: no closed form here. Use --method enumerate or --method sample.")
