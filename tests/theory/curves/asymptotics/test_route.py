"""The route on laws other than Zipf's, against sums over every rank."""

import numpy as np
import pytest
import sympy as sp
from mpmath import mp

from zipf_rhm import InputError, theory
from zipf_rhm.theory import CutOffZipf, Geometric, LearningCurve, Mandelbrot, RuleLaw, Zipf

k, a, b, q, r, K, gamma = sp.symbols("k a b q r K gamma", positive=True)
P, HALF = LearningCurve.P, sp.S.Half


def curve_of(weight, m=sp.oo, L=2, **more):
    """Sizes are in units of P0."""
    law = weight if isinstance(weight, RuleLaw) else RuleLaw(weight, k)
    return LearningCurve(n_c=sp.oo, m=m, s=2, L=L, laws={1: law}, **more)


def summed_error(weight, m, sizes):
    f = sp.lambdify(k, weight)(np.arange(1.0, m + 1))
    f = f / f.sum()
    return np.array([1 - (1 - f[x * f <= 1].sum()) ** 2 for x in sizes])


@pytest.mark.parametrize(
    ("weight", "exponent", "assumptions"),
    [
        ((k + q) ** -(1 + a), a / (1 + a), ()),
        (r**k, 1, (r < 1,)),
        (k ** -(1 + a) * sp.exp(-k / K), 1, ()),
        (k**-b, (b - 1) / b, (b > 1,)),
        (k ** -(1 + a) + q * k ** -(1 + b), sp.Min(a / (1 + a), b / (1 + b)), (a > b,)),
        (k**-a - (k + 1) ** -a, a / (1 + a), ()),
        (1 / ((k + 1) * sp.log(k + 1) ** 2), 0, ()),
        (sp.exp(-(sp.log(k) ** 2)), 1, ()),
    ],
    ids=str,
)
def test_exponent_and_what_it_assumes(weight, exponent, assumptions):
    curve = curve_of(weight)
    assert (curve.exponent, curve.assumptions) == (exponent, assumptions)


def test_a_threshold_power_divides_the_exponent():
    assert curve_of(Zipf(a), threshold=lambda f: f**-gamma).exponent == a / (gamma * (1 + a))


def test_mandelbrots_series_is_zipfs_in_the_shifted_rank():
    H = sp.Symbol("H", positive=True)
    shifted, plain = (curve_of(law) for law in (Mandelbrot(a, q), Zipf(a)))
    assert shifted.amplitude.subs(shifted.rare().ranks.H, H) == plain.amplitude.subs(sp.zeta(1 + a), H)


def test_a_cut_off_beyond_the_last_rule_leaves_zipfs_exponent():
    assert [curve_of(CutOffZipf(1, 50), m).exponent for m in (20, 200)] == [HALF, 1]


def test_the_series_of_a_geometric_law_is_exact():
    sizes = np.geomspace(10, 1e6, 50)
    series = theory.evaluate(curve_of(Geometric(HALF), m=30).asymptotic(2), sizes)
    assert series == pytest.approx(summed_error(HALF**k, 30, sizes), rel=1e-8)


def test_the_slower_layer_gives_the_leading_term():
    curve = LearningCurve(n_c=sp.oo, m=sp.oo, s=2, L=2, laws={1: Zipf(3), 2: Zipf(1)})
    assert curve.exponent == HALF
    assert float(curve.leading_term(10**24)) == pytest.approx(curve.predict(1e24), rel=1e-4)
    assert float(curve.tail_amplitude()) == pytest.approx(1e12 * curve.predict(1e24), rel=1e-4)
    assert curve.predict(curve.trend_sample_size(1e-6)) == pytest.approx(1e-6, rel=1e-4)


@pytest.mark.parametrize(
    ("weight", "gain"),
    [
        (k**-2 * sp.log(k + 1), 4),
        (sp.exp(-sp.sqrt(k)), 2),
        (HALF**k / k, 4),
        (1 / sp.factorial(k), 4),
    ],
    ids=str,
)
def test_each_order_gains_the_claimed_factor(weight, gain):
    """With one choice a sentence, the error is the lost mass, which is summed here."""
    m, w = 1500, sp.lambdify(k, weight, "mpmath")
    curve, misses = curve_of(weight, m, L=1), []
    with mp.workdps(30):
        weights = [w(mp.mpf(j)) for j in range(1, m + 1)]
        for rank in (100, 400):
            size, lost = (
                sp.Rational(str(sum(weights) / w(rank + mp.mpf(0.37)))),
                sum(weights[rank:]) / sum(weights),
            )
            series = (curve.lost_mass_series(corrections).subs(P, size).evalf(20) for corrections in (0, 1))
            misses.append([abs(float((value - lost) * size)) for value in series])
    (first_near, second_near), (first_far, second_far) = misses
    assert (second_near / first_near) / (second_far / first_far) == pytest.approx(gain, rel=0.15)


def hurwitz(sigma, q=0):
    """The weight of a rank, and the sum of the weights from it on."""
    return lambda j: mp.power(j + q, -sigma), lambda j: mp.zeta(sigma, j + q)


def miss(curve, order, size, error):
    return abs(curve.asymptotic(order, sp.Rational(str(size))).evalf(40) - error)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    ("law", "power", "sums", "rate"),
    [
        (Mandelbrot(2, 3), 1, hurwitz(3, 3), lambda order: (2 + order) / 3),
        (Mandelbrot(HALF, 1), 1, hurwitz(1.5, 1), lambda order: (1 + order) / 3),
        (Zipf(2), 2, hurwitz(3), lambda order: (2 + order) / 6),
    ],
    ids=["Mandelbrot", "cross terms first", "threshold"],
)
def test_the_series_of_a_power_law_converges_at_its_rate(law, power, sums, rate, order):
    curve, (weight, tail) = curve_of(law, L=4, threshold=lambda f: f**-power), sums
    with mp.workdps(50):
        sizes = {rank: (tail(1) / weight(rank + mp.mpf(0.37))) ** power for rank in (10**5, 10**6)}
        misses = [miss(curve, order, x, 1 - (1 - tail(rank + 1) / tail(1)) ** 8) for rank, x in sizes.items()]
        slope = mp.log(misses[0] / misses[1]) / mp.log(sizes[10**6] / sizes[10**5])
    assert slope == pytest.approx(rate(order), abs=0.01)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_series_of_a_cut_off_law_gains_one_power_of_the_rank_an_order(order):
    curve, misses = curve_of(CutOffZipf(1, 2), L=1), []
    with mp.workdps(30):
        H = mp.polylog(2, mp.exp(-0.5))
        for rank in (400, 1600):
            size = H * (rank + mp.mpf(0.37)) ** 2 * mp.exp((rank + mp.mpf(0.37)) / 2)
            lost = mp.fsum(mp.exp(-j / 2) / j**2 for j in mp.arange(rank + 1, rank + 150)) / H
            misses.append(miss(curve, order, size, lost) / lost)
    assert float(misses[0] / misses[1]) == pytest.approx(4**order, rel=0.1)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_series_of_a_geometric_law_gains_one_power_of_the_size_an_order(order):
    curve = curve_of(Geometric(HALF), L=4)
    misses = [miss(curve, order, 3 * 2**j, 1 - (1 - HALF ** (j + 1)) ** 8) for j in (15, 20)]
    assert float(misses[0] / misses[1]) == pytest.approx(32 ** (order + 1), rel=0.01)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_series_of_two_layers_converges_at_the_rate_of_the_slower_terms(order):
    """Layer 1 leaves x^-((3 + order)/4), and layer 2 less. The size keeps the phase of layer 1 fixed."""
    curve = LearningCurve(n_c=sp.oo, m=sp.oo, s=2, L=2, laws={1: Zipf(3), 2: Zipf(HALF * 3)})
    misses = []
    with mp.workdps(50):
        H, F = [mp.zeta(y) for y in (4, 2.5)], [mp.zeta(2 * y) / mp.zeta(y) ** 2 for y in (4, 2.5)]
        for rank in (10**3, 10**7):
            size = H[0] * (rank + mp.mpf(0.37)) ** 4 / F[1]
            other = mp.ceil(mp.root((size * F[0] / H[1]) ** 2, 5))
            error = 1 - (1 - mp.zeta(4, rank + 1) / H[0]) ** 2 * (1 - mp.zeta(2.5, other) / H[1])
            misses.append(miss(curve, order, size, error))
    assert float(sp.log(misses[0] / misses[1], 10)) / 16 == pytest.approx((3 + order) / 4, abs=0.04)


@pytest.mark.parametrize("kind", ["envelope", "power"])
@pytest.mark.parametrize(
    "weight",
    [
        (k + 3) ** -2,
        HALF**k,
        sp.exp(-sp.sqrt(k)),
        1 / (k**2 + 9),
        sp.Piecewise((1 / k, k < 5), (25 / k**3, True)),
    ],
    ids=str,
)
def test_bounds_hold_at_every_size(weight, kind):
    sizes = np.geomspace(0.7, 1e4, 9)
    lower, upper = (theory.evaluate(bound, sizes) for bound in curve_of(weight, 20).bounds(kind=kind))
    error = summed_error(weight, 20, sizes)
    assert (lower - 1e-12 <= error).all()
    assert (error <= upper + 1e-12).all()
    assert (upper - lower)[-3] < 0.03


def test_the_window_of_a_cut_off_law_starts_after_its_crossover():
    curve = curve_of(CutOffZipf(1, 20))
    window = curve.window(0.05)
    assert window.low > curve.threshold(20)
    assert float(curve.local_exponent(window.low)) == pytest.approx(0.95, rel=1e-4)


@pytest.mark.parametrize("m", [100, sp.oo])
@pytest.mark.parametrize("a", ["1e-6", "1e-13"])
def test_a_vanishing_exponent_has_no_window(a, m):
    window = curve_of(Zipf(a), m).window()
    assert not window
    assert "e-" not in str(window)


def test_the_inverse_needs_no_closed_form():
    curve = curve_of(k**-2 + k**-5)
    assert curve.predict(float(curve.trend_sample_size(1e-4)), "asymptotic") == pytest.approx(1e-4)


def test_a_divergent_law_and_a_rippling_one_say_what_they_lack():
    with pytest.raises(InputError, match="no power law"):
        curve_of(sp.log(1 + 1 / k), m=9).exponent  # noqa: B018
    rippling = curve_of((3 + sp.sin(sp.log(k))) / k**2, m=1000)
    assert rippling.exponent == HALF
    with pytest.raises(InputError, match="ripple"):
        rippling.leading_term()
