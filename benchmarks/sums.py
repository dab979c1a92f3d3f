"""CPU time of Euler-Maclaurin sums, as a Markdown table: python benchmarks/sums.py"""

import time

import sympy as sp

from zipf_rhm.theory import euler_maclaurin

k = sp.Symbol("k")
SUMMANDS = (
    (k + 2) ** -2,
    1 / ((k + 1) * (k + 3) * (k + 6)),
    sp.exp(-k / 50) / k**2,
    1 / (k ** sp.Rational(101, 100) + 1),
    sp.exp(-k / 5) * sp.cos(k),
    sp.gamma(k) / sp.gamma(k + sp.Rational(5, 2)),
)


def main() -> None:
    print("| Summand, from 10 to infinity | Expansion, s | Its value, s | Bound, s | Remainder, s |")
    print("|---|---|---|---|---|")
    for summand in SUMMANDS:
        start = time.process_time()
        expansion = euler_maclaurin(summand, (k, 10, sp.oo))
        times = [time.process_time() - start]
        for part in (expansion.approximation, expansion.bound, expansion.remainder):
            start = time.process_time()
            part.evalf()
            times.append(time.process_time() - start)
        print(f"| `{summand}` | {' | '.join(f'{x:.2f}' for x in times)} |")


if __name__ == "__main__":
    main()
