from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import mp

from zipf_rhm import RHM, InputError, theory
from zipf_rhm.theory import LearningCurve

BASE = {"n_c": 10, "s": 2, "L": 2, "layer": 1}
EXPONENTS = st.fractions(Fraction(-9, 10), 6, max_denominator=20)


def agree(curve, name, P, expected):
    with mp.workdps(50):
        assert abs(curve.precise(P, name) / expected - 1) < 1e-29
    assert curve.predict(P, name) == pytest.approx(float(expected), rel=1e-11, abs=1e-300)


@settings(max_examples=25)
@given(st.sampled_from([2, 17, 700]), EXPONENTS, st.integers(1, 3), st.floats(-0.3, 1), st.booleans())
def test_smooth_curves_equal_their_direct_sums(direct, m, a, layer, position, pooled):
    model, name = BASE | {"m": m, "a": a, "L": 3, "layer": layer}, "smooth" if pooled else "softened"
    curve = LearningCurve(**model)
    P = int(float(curve.scale) * float(200 * curve.threshold(m) / curve.scale) ** position) + 1
    agree(curve, name, P, direct(name, P, **model))


@settings(max_examples=12)
@given(st.sampled_from([(40, 2, 2), (3, 2, 3), (9, 3, 2)]), EXPONENTS, st.floats(0, 1))
def test_memorisation_equals_its_direct_sum(direct, shape, a, position):
    m, s, L = shape
    model = BASE | {"m": m, "a": a, "s": s, "L": L}
    curve = LearningCurve(**model)
    P = int(float(curve.sample_size(1e-100, "memorisation")) ** position)
    agree(curve, "memorisation", P, direct("memorisation", P, **model))


def test_memorisation_matches_sampled_sentences_where_the_sum_is_out_of_reach():
    rhm, rng = RHM(m=100, L=4), np.random.default_rng(0)
    f = rhm.probabilities[0]
    q = rng.choice(f, size=(200_000, 8), p=f).prod(axis=1) / 100**8
    sizes = np.array([1e19, 1e23, 1e27])
    unseen = 0.99 * np.exp(-sizes[:, None] * q)
    difference = theory.predict(rhm, sizes, "memorisation") - unseen.mean(axis=1)
    assert (np.abs(difference) < 4 * unseen.std(axis=1) / len(q) ** 0.5).all()
    with pytest.raises(InputError, match=r"use predict\(\)"):
        LearningCurve.of(rhm).precise(1e20, "memorisation")


def test_memorisation_matches_a_lookup_table():
    rhm, P = RHM(m=3), 60
    grammar = rhm.grammar(0)
    shares = []
    for seed in range(200):
        tokens = grammar.sample(P + 200, seed=seed).tokens
        seen = set(map(tuple, tokens[:P]))
        shares.append(np.mean([tuple(sentence) not in seen for sentence in tokens[P:]]) * 2 / 3)
    assert theory.predict(rhm, P, "memorisation") == pytest.approx(
        np.mean(shares), abs=4 * np.std(shares) / 200**0.5
    )


@pytest.mark.parametrize(("m", "a"), [(10**12, "1/100"), (sp.oo, 2), (10**9, 0), (10**7, "-1/2")])
def test_floats_and_mpmath_agree_at_huge_m(m, a):
    curve = LearningCurve(**BASE | {"m": m, "a": a})
    last = curve.threshold(min(m, 10**15))
    for P in (1000 * curve.scale, int(last / 1000), int(40 * last)):
        assert curve.predict(P, "smooth") == pytest.approx(
            float(curve.precise(P, "smooth", 17)), rel=1e-11, abs=0
        )


@pytest.mark.parametrize(
    ("name", "m", "a"), [("softened", 10**6, 1), ("smooth", 30, 40), ("memorisation", 50, 1)]
)
def test_long_arrays_give_the_same_values_as_short_ones(name, m, a):
    curve = LearningCurve(**BASE | {"m": m, "a": a})
    sizes = np.geomspace(curve.scale.p / 10, 1e21, 100_000)
    assert curve.predict(sizes, name)[::499] == pytest.approx(
        curve.predict(sizes[::499], name), rel=1e-11, abs=1e-300
    )


@pytest.mark.parametrize("name", ["staircase", "asymptotic", "softened", "smooth"])
@pytest.mark.parametrize("a", [0.5, 2])
def test_tail_amplitude_is_the_limit_of_the_curve(name, a):
    curve = LearningCurve(**BASE | {"m": sp.oo, "a": a, "L": 3})
    assert curve.predict(1e24, name) * 1e24 ** (a / (1 + a)) == pytest.approx(
        float(curve.tail_amplitude(name))
    )


def test_memorisation_approaches_its_logarithmic_tail():
    curve = LearningCurve(**BASE | {"m": 10**30, "a": 1})
    x = np.array([1e8, 1e16, 1e32])
    ratio = curve.predict(1e31 * x, "memorisation") / theory.evaluate(curve.memorisation_tail(), 1e31 * x)
    # The next term is a constant beside log x, so doubling log x halves the excess.
    assert (ratio[1:] - 1) / (ratio[:-1] - 1) == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize("name", theory.CURVES)
def test_every_curve_can_be_inverted(name):
    curve = LearningCurve(**BASE | {"v": 1000, "m": 1000, "a": 1})
    P = float(curve.sample_size(0.02, name))
    before, after = curve.predict([P * (1 - 1e-6), P * (1 + 1e-9)], name)
    assert before > 0.02 >= after


def test_a_target_that_guessing_meets_is_refused():
    with pytest.raises(InputError, match=r"falls from 0\.9 "):
        LearningCurve(**BASE | {"m": 10, "a": 1}).sample_size(0.95, "smooth")


def test_a_long_list_of_probabilities_keeps_its_accuracy():
    f = np.random.default_rng(0).dirichlet(np.ones(1500))
    curve = LearningCurve(n_c=2, s=1, L=1, layer=1, probabilities=f)
    x = np.geomspace(1, 300 / f.min(), 30)
    assert curve.predict(2 * x, "softened") == pytest.approx(
        np.exp(-x[:, None] * f) @ f / 2, rel=1e-11, abs=0
    )
