import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zipf_rhm import RHM, InputError, theory
from zipf_rhm.theory import LearningCurve
from zipf_rhm.theory.curves.refined import outside_calibration


def written_out(rhm, P):
    """The formula of docs/refined.md, in plain floats."""
    n_c, v, s, L, f = rhm.n_c, rhm.v, rhm.s, rhm.L, rhm.probabilities[rhm.rare_layer - 1]
    F, n, x = [p @ p for p in rhm.probabilities], s ** (L - rhm.rare_layer), P / rhm.scale
    waiting = (1 + (0.48 * P * np.prod(F) / n_c) ** (L / 2) / (n_c - 1)) ** -(n_c - 1)
    S = (1 - waiting) ** (rhm.nodes - n)
    D = np.prod([F_l * (1 - 1 / v) / (1 - v**-s) for F_l in F[1:]])
    w = (1 - S) * np.exp(-np.sqrt(s ** (L - 1) * v * D / np.log(n_c)))
    u = n**-0.19 * f @ (1 + 1.26 * n * x * f * (1 - S + S * L / 2) / 2) ** -2
    return (1 - 1 / n_c) * (1 - (1 - w) * (1 - u) ** n)


@settings(max_examples=15)
@given(
    n_c=st.integers(2, 30),
    m=st.integers(2, 30),
    s=st.integers(2, 3),
    layers=st.integers(2, 4).flatmap(lambda L: st.tuples(st.just(L), st.integers(1, L))),
    a=st.sampled_from([0.5, 0.8, 1, 2]),
    x=st.floats(0.01, 300),
)
def test_the_curve_is_its_documented_formula(n_c, m, s, layers, a, x):
    rhm = RHM(n_c=n_c, v=30, m=m, s=s, L=layers[0], layer=layers[1], a=a)
    P = round(x * rhm.scale) + 1
    assert theory.predict(rhm, P, "refined") == pytest.approx(written_out(rhm, P), rel=1e-8)
    assert float(LearningCurve.of(rhm).precise(P, "refined")) == pytest.approx(written_out(rhm, P), rel=1e-8)


def test_it_falls_from_near_chance_and_interpolates_accurately():
    rhm = RHM(m=200, L=3, a=0.7)
    sizes = rhm.scale * np.geomspace(1e-3, 1e4, 30_000)
    errors = theory.predict(rhm, sizes, "refined")
    assert (np.diff(errors) <= 1e-13).all()
    assert errors[0] == pytest.approx(1 - 1 / 200, rel=0.01)
    assert errors[::3000] == pytest.approx([written_out(rhm, P) for P in sizes[::3000]], rel=1e-9)


@pytest.mark.parametrize(("a", "L", "layer"), [("1/2", 2, 1), (1, 3, 2), (2, 4, 1)])
def test_the_derived_amplitude_is_the_limit_of_the_sum(a, L, layer):
    curve = LearningCurve(n_c=5, v=10**20, m=10**20, s=2, L=L, a=a, layer=layer)
    x = 1e14
    tail = curve.predict(x * float(curve.scale), "refined") * x ** float(curve.exponent)
    assert tail == pytest.approx(float(curve.tail_amplitude("refined")), rel=1e-3)


@pytest.mark.parametrize("sizes", [{"m": "inf", "v": "inf"}, {"m": 10}])
def test_it_needs_finite_sizes_and_v(sizes):
    with pytest.raises(InputError, match="depends on"):
        LearningCurve(n_c=5, s=2, L=2, a=1, layer=1, **sizes).predict(100, "refined")


@pytest.mark.parametrize(
    "change", [{"L": 7}, {"s": 5}, {"L": 1}, {"a": -1}, {"a": 3}, {"laws": "1:geometric:r=1/2"}], ids=str
)
def test_outside_its_calibration_it_is_still_its_formula_but_is_marked(change):
    rhm = RHM(m=4, **change)
    assert "calibrated for" in outside_calibration(rhm) == outside_calibration(LearningCurve.of(rhm))
    assert theory.predict(rhm, 3 * rhm.scale, "refined") == pytest.approx(written_out(rhm, 3 * rhm.scale))


def test_uniform_rules_give_one_curve_whichever_layer_is_named():
    first, second = (theory.predict(RHM(m=4, L=3, a=-1, layer=layer), 500, "refined") for layer in (1, 3))
    assert first == second


def test_it_is_refused_for_several_layers():
    with pytest.raises(InputError, match="one layer"):
        theory.predict(RHM(m=4, laws="1:zipf:a=1;2:zipf:a=2"), 100, "refined")
