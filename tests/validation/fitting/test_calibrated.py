import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, theory, validation


def table(truth, unit=1, **columns):
    sizes = truth.scale * np.array([1, 3, 10, 30, 100])
    errors = theory.predict(truth, sizes, "refined") * np.random.default_rng(0).lognormal(0, 0.02, (3, 5))
    model = {name: getattr(truth, name) for name in ("n_c", "v", "m", "s", "L", "layer")}
    runs = {"P": np.tile(sizes * unit, 3), "seed": np.repeat(range(3), 5), "error": errors.ravel()}
    return pd.DataFrame(model | {"protocol": "converged"} | runs | columns)


@pytest.mark.parametrize("truth", [RHM(m=30, a=0.8), RHM(n_c=5, v=12, m=9, L=3, a=1.7, layer=2)])
def test_a_planted_exponent_is_recovered_whatever_the_column_a_says(truth):
    right, wrong = (validation.fit(table(truth, a=a)).curves[0] for a in (float(truth.a), 5))
    assert right.refined.exponent.value == pytest.approx(truth.alpha, abs=0.01)
    assert right.refined.exponent == wrong.refined.exponent == right.verdict.exponent
    assert not wrong.verdict.agrees


@pytest.mark.parametrize(
    "change",
    [
        {"protocol": "paper"},
        {"network": "fcn"},
        {"width": 32},
        {"rate": 1e-3},
        {"loss_target": 0.3},
        {"whitening": "norm"},
        {"unit": 1000},
        {"unit": 0.1},
    ],
)
def test_it_is_not_quoted_where_its_calibration_does_not_apply(change):
    assert validation.fit(table(RHM(m=30), **change)).curves[0].verdict.quote != "refined"
