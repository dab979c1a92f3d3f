"""Each criterion has two controls: the claim's own formula passes it, and a planted violation fails."""

import numpy as np
import pandas as pd
import pytest

from zipf_rhm import RHM, theory
from zipf_rhm.validation.fitting.findings import examine
from zipf_rhm.validation.paper import claims

X = np.geomspace(1, 1000, 19)
SIZES = (25, 50, 100)


@pytest.fixture
def following(planted):
    """A curve labelled `rhm`, which follows a theory curve of `truth`, moved along either axis."""

    def curve(rhm, name="eq6", truth=None, factor=1, delay=1, x=X):
        sizes = (x * rhm.scale).round()
        return planted(rhm, sizes, factor * theory.predict(truth or rhm, sizes / delay, curve=name))

    return curve


def outcomes(claim, *curves):
    return [finding.outcome for finding in claim(examine(curves))]


@pytest.mark.parametrize(("a", "outcome"), [(2, "holds"), (9, "fails"), ("3/4", "fails")])
def test_the_exponent(following, a, outcome):
    curves = [following(RHM(m=m, a=2), truth=RHM(m=m, a=a)) for m in SIZES]
    assert outcomes(claims.exponent, *curves) == [outcome]


def test_a_flat_law_on_few_rules_is_not_testable_but_a_short_sweep_is_undecided(following):
    assert outcomes(claims.exponent, following(RHM(m=10, a="1/2"), "softened")) == ["not testable"]
    short = following(RHM(m=100, a=2), "softened", x=np.array([1, 3, 10, 30]))
    assert outcomes(claims.exponent, short) == ["undecided"]


@pytest.mark.parametrize(("power", "outcome"), [(0, "holds"), (1, "fails")])
@pytest.mark.parametrize("a", [1, 2])
def test_the_collapse(following, a, power, outcome):
    curves = [following(RHM(m=m, a=a), delay=(m / 50) ** power) for m in SIZES]
    assert outcomes(claims.collapse_by_scale, *curves) == [outcome] * 2


@pytest.fixture
def in_steps(planted):
    """A curve on which rule k is learnt at once, at `delay` n_c m^(L-1) / f_k^gamma."""

    def curve(rhm, gamma=1, delay=1, x=X):
        sizes, f = (x * rhm.scale).round(), rhm.probabilities[0]
        unlearnt = sizes[:, None] <= delay * rhm.scale / f**gamma
        rows = [(sizes[i], 0, k + 1, float(wrong)) for (i, k), wrong in np.ndenumerate(unlearnt)]
        by_rank = pd.DataFrame(rows, columns=["P", "seed", "rank", "error"])
        return planted(rhm, sizes, 1 - (1 - unlearnt @ f) ** rhm.choices(1), by_rank=by_rank)

    return curve


@pytest.mark.parametrize(
    ("gamma", "z", "expected"),
    [(1, 1, ["holds", "holds"]), (1.5, 1, ["fails", "holds"]), (1, 2, ["holds", "fails"])],
)
def test_rule_by_rule(in_steps, gamma, z, expected):
    curves = [in_steps(RHM(m=m, a=1), gamma, (m / 50) ** (z - 1)) for m in SIZES]
    assert outcomes(claims.rule_by_rule, *curves) == expected


def test_the_papers_steps_are_not_failed_for_sparse_sizes(in_steps):
    curve = in_steps(RHM(m=10, L=3, a=1), x=np.array([1, 3, 10, 30, 100]))
    assert outcomes(claims.rule_by_rule, curve) == ["undecided"]


@pytest.mark.parametrize(("factor", "outcome"), [(1, "holds"), (0.8, "holds"), (0.5, "fails")])
def test_the_height_of_equation_6(following, factor, outcome):
    assert outcomes(claims.equation_6, following(RHM(m=50), factor=factor)) == [outcome]


@pytest.mark.parametrize(("name", "outcome"), [("eq6", "holds"), ("staircase", "fails")])
def test_the_zipf_layer(following, name, outcome):
    """The paper carries Eq. 6 over to any layer. The staircase counts fewer rules in a higher one."""
    curves = [following(RHM(m=10, L=3, a=2, layer=layer), name) for layer in (1, 3)]
    assert outcomes(claims.layer_independence, *curves) == [outcome]


@pytest.mark.parametrize(
    ("formula", "outcome"),
    [
        (lambda ratio: 1.0 * (ratio <= 1), "holds"),
        (lambda ratio: 0.9 * np.exp(-ratio), "holds"),
        (lambda ratio: 0.9 * np.minimum(1, (8 * ratio) ** -0.5), "fails"),
        (lambda ratio: 0.9 * np.minimum(1, (4 * ratio) ** -2), "fails"),
    ],
)
def test_no_power_law_for_uniform_rules(planted, formula, outcome):
    ratios = 2 ** (np.arange(-6, 5) / 2)
    curve = planted(RHM(m=10, a=-1), 1000 * ratios, formula(ratios), scatter=0.01)
    assert outcomes(claims.uniform_no_power_law, curve) == [outcome]


@pytest.mark.parametrize(
    ("constant", "power", "outcome"), [(1, 0, "holds"), (3, 0, "holds"), (1, 1, "fails")]
)
def test_the_uniform_threshold_is_tested_by_its_power(following, constant, power, outcome):
    curves = [following(RHM(m=m, a=-1), delay=constant * (m / 50) ** power) for m in SIZES]
    assert outcomes(claims.uniform_threshold, *curves) == [outcome]


@pytest.mark.parametrize(
    ("L", "name", "outcome"), [(3, "eq6", "holds"), (3, "memorisation", "fails"), (2, "eq6", "not testable")]
)
def test_memorisation(following, L, name, outcome):
    curve = following(RHM(m=50 if L == 2 else 10, L=L, a=2), name, x=X[:13])
    assert outcomes(claims.beyond_memorisation, curve) == [outcome]


def test_the_smaller_exponent_of_two_layers(following):
    rhm = RHM(m=100, laws={1: theory.Zipf(a=9), 2: theory.Zipf(a="3/2")})
    assert outcomes(claims.smallest_exponent, following(rhm, "softened", x=X / 30)) == ["holds"]
    larger_wins = following(
        rhm, "softened", RHM(m=100, laws=dict.fromkeys((1, 2), theory.Zipf(a=9))), x=X / 30
    )
    assert outcomes(claims.smallest_exponent, larger_wins) == ["fails"]


@pytest.mark.parametrize("law", [theory.Geometric(r="1/2"), theory.Mandelbrot(a=3, q=1)])
def test_other_laws(following, law):
    rhm = RHM(m=100, laws={1: law})
    assert outcomes(claims.other_laws, following(rhm, "softened")) == ["holds"]
    assert outcomes(claims.other_laws, following(rhm, "softened", RHM(m=100, a=1))) == ["fails"]
