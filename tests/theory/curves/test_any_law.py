"""Every law, in any layers and with any threshold, against sums taken term by term."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from mpmath import mp

from zipf_rhm import RHM, InputError, theory
from zipf_rhm.theory import CutOffZipf, Geometric, LearningCurve, Mandelbrot, RuleLaw, Zipf

k = sp.Symbol("k", positive=True)
LAWS = {
    "zipf": (Zipf("3/2"), lambda k: k**-2.5),
    "mandelbrot": (Mandelbrot(1, "5/2"), lambda k: (k + 2.5) ** -2),
    "geometric": (Geometric("9/10"), lambda k: 0.9**k),
    "cutoff": (CutOffZipf("1/2", 40), lambda k: k**-1.5 * math.exp(-k / 40)),
    "stretched": (RuleLaw(sp.exp(-sp.sqrt(k)), k), lambda k: math.exp(-(k**0.5))),
    "logarithm": (RuleLaw(1 / (k * sp.log(k + 1)) ** 2, k), lambda k: (k * math.log(k + 1)) ** -2),
    "yule": (RuleLaw(sp.gamma(k) / sp.gamma(k + 3), k), lambda k: 1 / (k * (k + 1) * (k + 2))),
    "broken": (
        RuleLaw(sp.Piecewise((1 / k, k <= 300), (300**2 / k**3, True)), k),
        lambda k: min(1 / k, 300**2 / k**3),
    ),
}


def term_by_term(curve, P, n_c, m, s, L, weights, gamma=1):
    f = {
        l: np.array([weights[l](k) if l in weights else 1.0 for k in range(1, m + 1)])
        for l in range(1, L + 1)
    }
    f = {l: w / w.sum() for l, w in f.items()}
    log_success = 0
    for l in f if curve == "smooth" else weights:
        x, n = P / n_c * math.prod(f[j] @ f[j] for j in f if j != l), s ** (L - l)
        z = x * f[l] ** gamma
        u = f[l] @ {"staircase": z <= 1, "softened": np.exp(-z), "smooth": np.exp(-n * z)}[curve]
        log_success += n * math.log1p(-u) if u < 1 else -math.inf
    return -math.expm1(log_success) * (1 if curve == "staircase" else 1 - 1 / n_c)


@pytest.mark.parametrize("name", LAWS)
def test_curves_equal_their_sums_term_by_term(name):
    draw = random.Random(name)
    for m, several, gamma in [(7, True, 1), (400, False, 1), (60, draw.random() < 0.5, Fraction(3, 2))]:
        layers = draw.sample([1, 2, 3], 2)
        names = {layers[0]: name} | ({layers[1]: draw.choice(list(LAWS))} if several else {})
        sizes = {"n_c": 5, "m": m, "s": draw.choice([2, 3]), "L": 3}
        model = LearningCurve(
            **sizes, laws={l: LAWS[n][0] for l, n in names.items()}, threshold=lambda f, g=gamma: f**-g
        )
        ends = (float(model.threshold(rank, layers[0])) for rank in (1, m))
        grid = np.geomspace(*ends, 5) * [0.7, 1, 1, 1, 0.99]
        weights = {l: LAWS[n][1] for l, n in names.items()}
        for curve in ("staircase", "softened", "smooth")[: 3 if gamma == 1 else 2]:
            expected = [term_by_term(curve, P, **sizes, weights=weights, gamma=float(gamma)) for P in grid]
            assert model.predict(grid, curve) == pytest.approx(expected, rel=1e-10, abs=0)
            assert float(model.precise(grid[2], curve, 15)) == pytest.approx(expected[2], rel=1e-11, abs=0)


@pytest.mark.parametrize("name", LAWS)
def test_a_rule_is_unresolved_at_its_threshold_and_the_inverse_is_exact(name):
    model = LearningCurve(n_c=3, m=320, s=2, L=2, laws={1: LAWS[name][0]})
    P = model.threshold(17)
    assert list(theory.evaluate(model.resolved(), [P, P * (1 + sp.Rational(1, 10**25))])) == [16, 17]
    size = int(model.sample_size(0.03))
    before, after = model.predict([size - 1, size])
    assert before > 0.03 >= after


@pytest.mark.parametrize(
    ("law", "H"),
    [
        (CutOffZipf(1, 10**6), lambda: mp.polylog(2, mp.exp(mp.mpf(-1) / 10**6))),
        (RuleLaw(1 / (k**2 + 1), k), lambda: (mp.pi * mp.coth(mp.pi) - 1) / 2),
        (RuleLaw(sp.log(2 * k) / k ** sp.Rational(101, 100) / 100 + 1 / k**2, k), lambda: slow_tail()),
    ],
    ids=["cutoff", "rational", "slow"],
)
def test_infinite_sums_reach_their_closed_forms(law, H):
    with mp.workdps(30):
        value = LearningCurve(m=sp.oo, laws={1: law}).rare().ranks.H.evalf(30)
        assert abs(mp.mpf(value) / H() - 1) < 1e-25


def slow_tail():
    sigma = mp.mpf(101) / 100
    return (mp.log(2) * mp.zeta(sigma) - mp.zeta(sigma, derivative=1)) / 100 + mp.zeta(2)


def test_the_tail_between_ranks_is_hurwitz_zeta():
    # The sum of two powers has no closed form here, but its parts have.
    ranks = LearningCurve(m=90, laws={1: RuleLaw(k**-2 + k**-3, k)}).rare().ranks
    points = np.array([0.25, 3, 7.5, 89.9])
    expected = [sum(mp.zeta(s, K + 1) - mp.zeta(s, 91) for s in (2, 3)) / float(ranks.H) for K in points]
    assert theory.evaluate(ranks.tail(k), points, k) == pytest.approx(np.array(expected, float), rel=1e-11)
    assert float(ranks.tail(sp.Rational(15, 2))) == pytest.approx(float(expected[2]), rel=1e-13)


def test_a_geometric_law_is_exact_at_infinite_m():
    model = LearningCurve(m=sp.oo, s=2, L=2, laws={1: Geometric("1/2")})
    assert [model.lost_mass(x) for x in (8, 9)] == [sp.Rational(1, 4), sp.Rational(1, 8)]
    assert model.predict([2.0**900])[0] == pytest.approx(2.0**-898)


def test_several_layers_at_infinite_m_are_the_limit():
    laws = {1: Zipf(3), 3: Mandelbrot("3/2", 1)}
    infinite, huge = (LearningCurve(n_c=7, m=m, s=2, L=3, laws=laws) for m in (sp.oo, 10**20))
    x = np.array([30, 1e3, 1e8])
    for curve in ("staircase", "smooth"):
        assert infinite.predict(x, curve) == pytest.approx(huge.predict(7e20 * x, curve), rel=1e-11)


def test_the_size_for_a_target_with_several_layers_is_the_first_to_reach_it():
    model = LearningCurve.of(RHM(m=9, laws={1: Zipf(2), 2: Geometric("1/3")}))
    errors = model.predict(np.arange(1, 3001))
    for target in (0.9, 0.3, 0.05):
        assert model.sample_size(target) == 1 + np.argmax(errors <= target)


def test_a_tie_is_decided_for_a_threshold_with_many_digits():
    model = LearningCurve(n_c=3, m=10**6, s=2, L=2, a="0.618", layer=1, threshold=lambda f: f**-1.2345)
    assert model.resolved(model.threshold(5)) == 4


def test_a_steep_law_does_not_underflow():
    rhm = RHM(m=3, L=1, laws={1: Mandelbrot(1000, 3)})
    assert theory.predict(rhm, 10) == pytest.approx(0.8**1001, rel=1e-10, abs=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"laws": {1: RuleLaw(k * sp.exp(-k / 5), k)}}, "does not fall"),
        ({"laws": {1: RuleLaw(1 / (k - 3) ** 2, k)}}, "does not fall"),
        ({"laws": {1: RuleLaw(10 - k, k)}}, "does not fall"),
        ({"laws": {1: RuleLaw(1 / (k + sp.sqrt(k)), k)}}, "does not converge"),
        ({"laws": {1: Mandelbrot(0, 2)}}, "no finite normalisation"),
        ({"a": 1, "layer": 1, "threshold": lambda f: f}, "rise as f falls"),
        ({"a": 1, "layer": 1, "threshold": lambda f: math.log(f) / f}, "sympy.log"),
    ],
)
def test_what_the_theory_does_not_cover_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        LearningCurve(m=sp.oo, s=2, L=2, **arguments).predict(100)
