import itertools
import math

import pytest
from mpmath import mp


@pytest.fixture(scope="session")
def direct():
    """The curves from their definitions, term by term, with 50 digits: direct("smooth", P, n_c=..., ...)."""

    def curve(name, P, *, n_c, m, s, L, a, layer):
        with mp.workdps(50):
            P, sigma = mp.convert(P), 1 + mp.convert(a)
            total = mp.fsum(k**-sigma for k in range(1, m + 1))
            f = [k**-sigma / total for k in range(1, m + 1)]
            laws = {l: f if l == layer else [mp.one / m] * m for l in range(1, L + 1)}
            x, n, chance = P / (n_c * m ** (L - 1)), s ** (L - layer), 1 - mp.one / n_c

            def failure(*pairs):
                return -mp.expm1(mp.fsum(count * mp.log1p(-min(u, 1)) for u, count in pairs))

            if name == "staircase":
                return failure((mp.fsum(f_k for f_k in f if x * f_k <= 1 + mp.mpf("1e-45")), n))
            if name == "softened":
                return chance * failure((mp.fsum(f_k * mp.exp(-x * f_k) for f_k in f), n))
            if name == "smooth":
                pairs = []
                for l, law in laws.items():
                    others = mp.fprod(mp.fsum(p * p for p in laws[j]) for j in laws if j != l)
                    rate = s ** (L - l) * P * others / n_c
                    pairs.append((mp.fsum(p * mp.exp(-rate * p) for p in law), s ** (L - l)))
                return chance * failure(*pairs)
            W = n_c * m ** (sum(s**j for j in range(L)) - n)
            products = map(math.prod, itertools.product(f, repeat=n))
            return chance * mp.fsum(q * mp.exp(P * mp.log1p(-q / W)) for q in products)

    return curve
