import numpy as np
import pytest
from scipy.special import zeta

from zipf_rhm import RHM, theory
from zipf_rhm.theory.curves import tail

X = np.logspace(0, 2.5, 6)


@pytest.mark.parametrize(("m", "tolerance"), [(20, 1e-9), (100_000, 2e-3)])
@pytest.mark.parametrize(("a", "layer"), [(0.5, 1), (2, 2)])
def test_the_tail_is_the_softened_curve_with_pooled_positions(m, tolerance, a, layer):
    rhm = RHM(m=m, L=3, a=a, layer=layer)
    softened = theory.predict(rhm, X * rhm.scale * rhm.choices(layer), "softened")
    assert tail.tail_error(rhm, X) == pytest.approx(softened, rel=tolerance)


def test_with_every_layer_rare_it_is_the_smooth_curve():
    rhm = RHM(m=12, laws={1: theory.Zipf(a=3), 2: theory.Mandelbrot(a=1, q=2)})
    smooth = theory.predict(rhm, X * tail.size_unit(rhm), "smooth")
    assert tail.tail_error(rhm, X) == pytest.approx(smooth, rel=1e-9)


def test_a_sharp_threshold_gives_the_staircase():
    rhm = RHM(m=15, a=1, layer=2)
    staircase = theory.predict(rhm, X * rhm.scale, "staircase")
    assert tail.tail_error(rhm, X, 60)[:4] / (1 - 1 / 15) == pytest.approx(staircase[:4], rel=0.01)


@pytest.mark.parametrize(("a", "q", "m"), [(0.05, 0, 10), (1, 0, 100), (2, 3, 8), (40, 0, 3)])
def test_the_missing_share_is_a_ratio_of_zeta_functions(a, q, m):
    expected = zeta(1 + a, m + 1 + q) / zeta(1 + a, 1 + q)
    assert tail.missing_share(theory.Mandelbrot(a=a, q=q), m) == pytest.approx(expected, rel=1e-3)


def test_the_missing_share_of_other_laws():
    assert tail.missing_share(theory.Geometric(r="1/2"), 5) == pytest.approx(2**-5, rel=1e-6)
    assert tail.missing_share(theory.Zipf(a=0), 5) is None


def test_putting_the_ranks_back_gives_the_curve_of_a_far_larger_m():
    small, large = RHM(m=60, a=1), RHM(m=10**6, a=1)
    missing = tail.missing_share(small.law(1), 60)
    x, error = tail.with_all_ranks(small, missing, X[:4], tail.tail_error(small, X[:4]))
    assert error == pytest.approx(tail.tail_error(large, x), rel=3e-3)


@pytest.mark.parametrize("law", [theory.Zipf(a=1), theory.Zipf(a=2), theory.Mandelbrot(a=1.5, q=3)])
def test_the_asymptote_is_the_limit_of_the_sum(law):
    x = np.array([1e7])
    limit = tail.tail_error(RHM(m=10**9, laws={1: law}), x)
    assert tail.asymptote(RHM(m=10, laws={1: law}), law, law.alpha(), x) == pytest.approx(limit, rel=5e-3)
