"""`zipf-rhm predict --task last_token`: the predicted loss, without training."""

import math
from typing import Any

from zipf_rhm.cli import options
from zipf_rhm.errors import require_choice

GRID_POINTS = 25


def predict_last_token(arguments: dict[str, Any], P: str | None, curve: str, *, as_json: bool) -> None:
    from zipf_rhm.exact_numbers import as_fraction
    from zipf_rhm.theory.correlations import last_token_loss
    from zipf_rhm.theory.correlations.last_token_exponent import last_token_advice, last_token_exponent
    from zipf_rhm.theory.grammar.rhm import RHM

    require_choice("--curve", curve, last_token_loss.LAST_TOKEN_CURVES)
    rhm = RHM(**arguments)
    thresholds = last_token_loss.last_token_thresholds(rhm)
    if P is None:
        reached = thresholds[thresholds < 1e300]
        last = math.ceil(2 * math.log10(reached.max(initial=100)))
        sizes: list[Any] = [(1 + 2 * (j % 2)) * 10 ** (j // 2) for j in range(2, last + 2)]
        sizes = sizes[:: len(sizes) // GRID_POINTS + 1]
    else:
        sizes = [as_fraction("P", size) for size in options.split_list("--P", P)]
    grammars = last_token_loss.grammars_of(rhm)
    entropies = last_token_loss.mean_entropies(grammars)
    excess = last_token_loss.excess_loss(rhm, entropies, sizes, curve).tolist()
    beta, advice, bayes_loss = last_token_exponent(rhm), last_token_advice(rhm), float(entropies[-1])
    first = [size if size < math.inf else None for size in thresholds.min(axis=1).tolist()]
    points = [
        {"P": int(size) if size % 1 == 0 else float(size), "excess_loss": x, "test_loss": bayes_loss + x}
        for size, x in zip(sizes, excess, strict=True)
    ]
    if as_json:
        options.print_json(
            {"task": "last_token", "curve": curve, "status": "heuristic", "unit": "examples"}
            | {"beta": beta if beta < math.inf else None, "advice": advice, "bayes_loss": bayes_loss}
            | {"entropies": entropies.tolist(), "first_thresholds": first, "points": points}
        )
        return
    print(advice or f"The loss falls to the Bayes loss as P^-beta, with beta = {beta:.3f} (heuristic).")
    print(f"\n{'P':>16}  {'test loss':<11} above the Bayes loss ({curve})")
    for point in points:
        print(f"{point['P']:>16.15g}  {point['test_loss']:<11.4g} {point['excess_loss']:.4g}")
    print(f"\n{'level':>16}  {'entropy':<11} P at which its commonest rule is resolved")
    print(f"{0:>16}  {entropies[0]:.4g}")
    for level, size in enumerate(first, 1):
        print(f"{level:>16}  {entropies[level]:<11.4g} {'never' if size is None else format(size, '.4g')}")
    seeds = (
        "the grammar of seed 0" if len(grammars) == 1 else f"the grammars of seeds 0 to {len(grammars) - 1}"
    )
    print(f"\nLosses are in nats. Entropies are those of {seeds}; the last is the Bayes loss.")
    print("Trained CNNs stay further above the Bayes loss than this: see docs/last_token_theory.md.")
