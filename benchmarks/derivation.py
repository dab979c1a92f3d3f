"""CPU time of a derivation to order 2 with symbolic parameters.

python benchmarks/derivation.py [LAW ...]

Each law gets a fresh process, so that no cache helps it. The time includes every check and the LaTeX.
"""

import multiprocessing
import sys
import time

import sympy as sp

from zipf_rhm import theory

GOAL = 10
k, a, b, q, r, K, gamma = sp.symbols("k a b q r K gamma", positive=True)
WEIGHTS = {
    "Zipf": k ** -(1 + a),
    "Mandelbrot": (k + q) ** -(1 + a),
    "geometric": r**k,
    "cut-off": k ** -(1 + a) * sp.exp(-k / K),
    "stretched": sp.exp(-(k**b)),
    "logarithm": k ** -(1 + a) * sp.log(k + 1) ** b,
    "two-powers": k ** -(1 + a) + q * k ** -(1 + b),
    "rational": 1 / (k**3 + q * k + 1),
    "Yule-Simon": sp.beta(k, 1 + a),
    "telescoping": 1 / (k * (k + 1)),
    "factorial": 1 / sp.factorial(k),
    "log-normal": sp.exp(-(sp.log(k) ** 2) / (2 * q**2)) / k,
}
MODELS = {name: {"laws": {1: theory.RuleLaw(weight, k)}} for name, weight in WEIGHTS.items()} | {
    "two-layers": {"laws": {1: theory.Zipf(a), 2: theory.Zipf(b)}},
    "threshold": {"layer": 1, "threshold": lambda f: f**-gamma},
}


def row(name: str) -> str:
    start = time.process_time()
    curve = theory.LearningCurve(m=sp.oo, s=2, L=2, **MODELS[name])
    derivation = curve.derive(order=2)
    derivation.render("latex")
    seconds = time.process_time() - start
    checks = sum(len(step.checks) for step in derivation)
    outcome = "pass" if derivation.passed else "FAIL"
    return f"| {name} | {curve.exponent} | {len(derivation)} | {checks} {outcome} | {seconds:.1f} | {GOAL} |"


if __name__ == "__main__":
    print("| Law | Exponent | Steps | Checks | CPU seconds | Goal |\n|---|---|---|---|---|---|")
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for line in pool.imap(row, sys.argv[1:] or MODELS):
            print(line, flush=True)
