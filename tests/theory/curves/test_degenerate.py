import numpy as np
import pytest
import sympy as sp

from zipf_rhm import RHM, InputError, theory
from zipf_rhm.theory import LearningCurve

BASE = {"n_c": 10, "m": 10, "s": 2, "L": 2, "a": 1, "layer": 1}


def test_uniform_rules_give_one_step_at_the_known_sample_complexity():
    curve = LearningCurve(**BASE | {"a": -1, "m": 10**12})
    P = 10 * 10**24
    assert [curve.error(P), curve.error(P + 1), curve.sample_size(0.5)] == [1, 0, P + 1]
    assert list(curve.predict([P, P + 1])) == [1, 0]


@pytest.mark.parametrize("change", [{"a": "inf"}, {"m": 1}])
def test_a_single_rule_gives_one_step_at_the_scale(change):
    curve = LearningCurve(**BASE | change)
    assert list(curve.predict([curve.scale, curve.scale + 1])) == [1, 0]
    assert curve.threshold(curve.m) == (sp.oo if "a" in change else curve.scale)


def test_a_zero_decays_as_a_logarithm():
    curve = LearningCurve(**BASE | {"a": 0, "m": 10**6, "s": 1})
    H, x = np.log(1e6) + np.euler_gamma, np.array([1e4, 1e5, 1e6])
    assert curve.predict(1e7 * x) == pytest.approx(1 - (np.log(x / H) + np.euler_gamma) / H, rel=1e-3)


def test_negative_a_ends_in_a_cliff():
    curve = LearningCurve(**BASE | {"a": "-1/2", "m": 10**6, "s": 1})
    last = 2 * 10 * 1e12
    assert curve.predict(last * np.array([0.3, 0.6, 1.01])) == pytest.approx([0.7, 0.4, 0], abs=2e-3)


def test_infinite_m_is_the_limit_in_units_of_the_scale():
    infinite, huge = (LearningCurve(**BASE | {"m": m}) for m in (sp.oo, 10**30))
    x = np.array([2.0, 50, 1e6])
    for name in set(theory.CURVES) - {"memorisation", "refined"}:
        assert infinite.predict(x, name) == pytest.approx(huge.predict(x * 1e31, name), rel=1e-12)
    assert infinite.amplitude == sp.sqrt(6) / sp.pi
    assert LearningCurve(**BASE | {"m": sp.oo, "L": 1}).scale == 10


def test_s_one_applies_one_rule_per_layer():
    rhm = RHM(n_c=2, v=2, m=1, s=1, L=3)
    assert theory.predict(rhm, 3, "memorisation") == pytest.approx(0.5 * 0.5**3)
    assert (
        LearningCurve(**BASE | {"s": 1, "L": 3, "a": -1}).fraction(2, "memorisation") * 10**9 == 9 * 9999**2
    )


@pytest.mark.parametrize("a", [-1, -0.5, 0, "inf"])
def test_there_is_no_power_law(a):
    curve = LearningCurve(**BASE | {"a": a})
    for request in (lambda: curve.exponent, curve.asymptotic, lambda: curve.predict([1], "eq7")):
        with pytest.raises(InputError, match="no power law"):
            request()
    assert not curve.window()


def test_several_listed_layers():
    rhm = RHM(probabilities=[[0.8, 0.2], [0.3, 0.7]])
    # The rules of layer 1 are resolved at P = 4.3 and 17.2, and those of layer 2 at 4.2 and 9.8.
    assert theory.predict(rhm, [4.25, 5, 10, 18]) == pytest.approx([1, 1 - 0.8**2 * 0.7, 1 - 0.8**2, 0])
    f, g = rhm.probabilities
    u, w = f @ np.exp(-2 * 10 * f * (g @ g) / 2), g @ np.exp(-10 * g * (f @ f) / 2)
    assert theory.predict(rhm, 10, "smooth") == pytest.approx((1 - (1 - u) ** 2 * (1 - w)) / 2)
    q = np.einsum("i,j,k", f, f, g).ravel()
    assert theory.predict(rhm, 10, "memorisation") == pytest.approx(q @ (1 - q / 2) ** 10 / 2)


def test_listed_zipf_probabilities_give_the_zipf_curves():
    zipf = RHM(m=4, L=3, a=2, layer=2)
    listed = RHM(probabilities=[f[::-1] for f in zipf.exact_probabilities])
    sizes = np.geomspace(10, 1e5, 50)
    for name in set(theory.CURVES) & {"eq6", "staircase", "softened", "smooth", "memorisation"}:
        assert theory.predict(listed, sizes, name) == pytest.approx(
            theory.predict(zipf, sizes, name), rel=1e-11
        )


def test_an_exponent_with_many_digits_is_no_slower_to_take_roots_of():
    curve = LearningCurve(**BASE | {"m": 12, "a": 0.618033988749})
    for value in (curve.threshold(12), curve.asymptotic(3, 1234), curve.error(1234, "eq7")):
        assert value.evalf() > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"m": sp.oo, "a": 0}, "no finite normalisation"),
        ({"a": -2}, "below -1"),
        ({"a": 1e9}, "a = inf"),
        ({"layer": 3}, "above L"),
        ({"layer": 0}, "layer = 0"),
        ({"m": 2.5}, "whole number"),
        ({"n_c": 1}, "at least 2"),
        ({"v": 3}, "only v"),
        ({"L": 10**6}, "limit of 1000"),
        ({"probabilities": [0.5, 0.5]}, "replace a"),
        ({"a": None, "probabilities": [0.5, 0.5]}, "lengths"),
        ({"a": None, "m": 2, "probabilities": [0.5, 0.6]}, "sum to 1.1"),
    ],
)
def test_impossible_models_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        LearningCurve(**BASE | change)


@pytest.mark.parametrize("sizes", [[0], [-1.0], [np.nan], [np.inf], ["many"], [[1], [1, 2]], [None]])
def test_impossible_sizes_are_refused(sizes):
    with pytest.raises(InputError, match="P"):
        theory.predict(RHM(m=4), sizes)


def test_numbers_need_every_parameter():
    with pytest.raises(InputError, match="value for a, n_c"):
        LearningCurve(m=4, s=2, L=2, layer=1).predict([10])
    assert theory.predict(RHM(m=4), [], "smooth").shape == (0,)
