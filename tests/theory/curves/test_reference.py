"""Values from an independent implementation: fractions exactly, and the others to 25 digits."""

import json
from pathlib import Path

import pytest
import sympy as sp

from zipf_rhm.theory import LearningCurve, euler_maclaurin

VALUES = json.loads(Path(__file__).with_name("reference.json").read_text())["values"]


def at_x(x, m, a, n=1):
    return LearningCurve(n_c=3, m=m, a=a, s=n, L=2, layer=1), 3 * m * x


def expansion(A, B, sigma, p):
    k = sp.Symbol("k")
    return euler_maclaurin(k ** -sp.Rational(sigma), (k, A, B), p)


def compute(quantity, parameters):
    if quantity.endswith("_error"):
        return LearningCurve(**{key: x for key, x in parameters.items() if key != "P"}).error(
            parameters["P"], quantity.removesuffix("_error")
        )
    if "x" in parameters:
        curve, P = at_x(**{key: x for key, x in parameters.items() if key != "order"})
        return {
            "lost_mass": lambda: curve.lost_mass(P),
            "lost_mass_series": lambda: curve.lost_mass_series(parameters["order"], P),
            "lost_mass_upper_envelope": lambda: curve.lost_mass_bounds(P)[1],
            "local_exponent": lambda: curve.local_exponent(P),
        }[quantity]()
    return {
        "threshold": lambda k, **model: LearningCurve(**model).threshold(k),
        "amplitude_c": lambda a, m: LearningCurve(a=a, m=m or sp.oo).amplitude,
        "smooth_amplitude": lambda a: LearningCurve(a=a, m=sp.oo, n_c=sp.oo, s=1).tail_amplitude("smooth"),
        "euler_maclaurin_sum": lambda **given: expansion(**given).approximation,
        "euler_maclaurin_bound": lambda **given: expansion(**given).bound,
    }[quantity](**parameters)


@pytest.mark.parametrize("case", VALUES, ids=lambda case: case["quantity"])
def test_reference_value_is_met(case):
    value, expected = compute(case["quantity"], case["parameters"]), sp.Rational(case["value"])
    if case["exact"]:
        assert value == expected
    else:
        assert abs(value.evalf(35) / expected - 1) < 1e-25
