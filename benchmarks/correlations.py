"""CPU time of the correlation statistics, as a Markdown table: python benchmarks/correlations.py"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from zipf_rhm import RHM, InputError, theory
from zipf_rhm.theory.correlations import correlation_tables, label_posterior, moments
from zipf_rhm.theory.correlations.distribution import TABLES, log10_grammar_count

REQUESTS: list[tuple[str, dict[str, Any]]] = [
    *(("enumerate", {"m": 3, "L": 3, "layer": layer}) for layer in (1, 2, 3)),
    ("enumerate", {"m": 4, "L": 3}),
    ("enumerate", {"n_c": 4, "v": 4, "m": 3, "L": 2, "layer": 2}),
    # Pairs on either side of the reach.
    *(("enumerate", {"m": m, "L": 2}) for m in (2000, 2500)),
    *(("enumerate", {"m": m, "L": 2, "layer": 2}) for m in (8, 9)),
    *(("enumerate", {"m": m, "L": 3}) for m in (13, 14)),
    *(("enumerate", {"m": m, "L": 3, "layer": 2}) for m in (5, 6)),
    *(("enumerate", {"m": m, "L": 3, "layer": 3}) for m in (4, 5)),
    *(("enumerate", {"m": m, "L": 4}) for m in (5, 6)),
    *(("enumerate", {"m": 3, "L": L}) for L in (10, 11)),
    ("literal", {"m": 2, "L": 4}),
    ("closed", {"m": 100, "L": 4}),
    ("closed", {"m": 10_000, "L": 4}),
    ("sample", {"m": 100, "L": 4}),
]


def seconds(work: Callable[[], object]) -> tuple[float, bool]:
    """CPU time, and whether the request was met."""
    start = time.process_time()
    try:
        work()
    except InputError:
        return time.process_time() - start, False
    return time.process_time() - start, True


def command(method: str, model: dict[str, Any]) -> tuple[float, float]:
    """CPU seconds and peak megabytes of `zipf-rhm moments`, with its start-up."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in model.items()]
    call = [sys.executable, "-m", "zipf_rhm", "moments", "--json", f"--method={method}", *flags]
    process = subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 2):  # 2 is a refusal
        raise RuntimeError(f"{call} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    # The commands run first: a child's peak memory starts from that of this process.
    commands = [command(method, model) for method, model in REQUESTS]
    print("| Method | Model | Grammars | Python, s | Command, s | Peak MB |\n|---|---|---|---|---|---|")
    for (method, model), (elapsed, megabytes) in zip(REQUESTS, commands, strict=True):
        rhm = RHM(**model)
        inside, met = seconds(partial(moments, rhm, method))
        sizes = ", ".join(f"{name}={value}" for name, value in model.items())
        print(
            f"| {method}{'' if met else ' (refused)'} | {sizes} | 10^{log10_grammar_count(rhm):.1f} "
            f"| {inside:.3f} | {elapsed:.2f} | {megabytes:.0f} |"
        )

    print("\n| One grammar | Model | Python, s |\n|---|---|---|")
    for m, L, exact in ((100, 4, False), (100, 4, True)):
        grammar, start = RHM(m=m, L=L).grammar(0), time.process_time()
        tables = correlation_tables(grammar, exact=exact)
        for name in TABLES:
            getattr(tables, name)
        kind = "fractions" if exact else "floats"
        print(f"| all five tables, {kind} | m={m}, L={L} | {time.process_time() - start:.3f} |")
    for m, L in ((10, 3), (100, 2)):
        grammar = RHM(m=m, L=L).grammar(0)
        tokens = grammar.sample(100_000).tokens
        hidden = np.random.default_rng(0).random(tokens.shape) < 0.3
        elapsed, _ = seconds(partial(label_posterior, grammar, tokens, hidden))
        print(f"| label posteriors of 1e5 sentences, 30% hidden | m={m}, L={L} | {elapsed:.3f} |")

    print("\n| Last token, n_c = v = 32, m = 8, L = 4 | Python, s |\n|---|---|")
    grammar = RHM(n_c=32, v=32, m=8, L=4).grammar(0)
    tokens = grammar.sample(100_000).tokens
    for title, work in {
        "the Bayes loss": partial(theory.last_token_entropy, grammar),
        "Bayes predictions of 1e5 sentences": partial(theory.last_token_posterior, grammar, tokens),
        "the same by general belief propagation": partial(
            theory.symbol_posterior, grammar, tokens, np.arange(16) == 15, position=-1
        ),
        "the exact variance at level 4": partial(moments, grammar.rhm, task="last_token", ancestor=4),
        "the predicted curve at 100 sizes": partial(
            theory.last_token_curve, grammar, np.geomspace(1, 1e9, 100)
        ),
    }.items():
        print(f"| {title} | {seconds(work)[0]:.3f} |")


if __name__ == "__main__":
    main()
