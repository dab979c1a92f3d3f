import re

import pandas as pd
import pytest

from zipf_rhm import RHM, theory, validation
from zipf_rhm.empirics.settings import default_sizes
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.validation.fitting.precision import Design, outlook


def design(rhm, x, seeds=3):
    return Design(rhm, tuple(rhm.scale * size for size in x), seeds)


@pytest.mark.parametrize(("a", "rules"), [(2, [12, 18, 27]), (1, [25]), (1, [200])])
def test_the_expected_width_is_that_of_the_fit(softened, a, rules):
    models, x = [RHM(m=m, a=a) for m in rules], (10, 30, 100, 300)
    fitted = validation.fit(pd.concat(softened(rhm, x) for rhm in models)).curves[0].verdict.exponent
    expected = outlook([design(rhm, x) for rhm in models])[0]
    assert expected.half_width == pytest.approx(fitted.half_width, rel=0.25)
    assert expected.decisive == (fitted.half_width < 0.07) == (expected.advice is None)


@pytest.mark.parametrize(
    "rhm",
    [
        RHM(m=16),
        RHM(m=100),
        RHM(m=8, a=3),
        RHM(m=8, L=3, a=2),
        RHM(m=20, laws={1: theory.Geometric(r=0.5)}),
        RHM(m=40, laws={1: theory.Zipf(a=3), 2: theory.Zipf(a=1.5)}),
    ],
)
def test_the_default_sizes_can_decide(rhm):
    assert outlook([Design(rhm, tuple(default_sizes(rhm)), 3)])[0].decisive


def test_advice_follows_the_cost():
    short = [design(RHM(m=100), (10, 30, 100))]
    (by_size,), (by_rules,) = outlook(short), outlook(short, cost=lambda d: d.sizes[-1] / d.rhm.scale)
    assert by_size.advice.startswith("To decide, add the sizes x = 300")
    assert "add a curve at m = " in by_rules.advice


def test_what_no_size_can_decide_is_told_from_what_more_runs_can():
    models = [RHM(m=20, a=2), RHM(m=6, a=1), RHM(m=20, a=-1)]
    few, small, uniform = outlook([design(rhm, (1, 3, 10)) for rhm in models])
    assert (few.half_width, few.decisive, few.testable) == (None, False, True)
    assert (small.testable, uniform.testable) == (False, False)
    assert "add a curve at m = " in small.advice
    assert "no power law" in uniform.advice


def test_under_several_rare_layers_the_advice_names_sizes_that_decide():
    rhm = RHM(m=40, laws={1: theory.Zipf(a=3), 2: theory.Zipf(a=1.5)})
    (short,) = outlook([Design(rhm, (100, 200), 12)], cost=lambda d: d.rhm.m * 1e9 + sum(d.sizes))
    x = map(float, re.fullmatch(r"To decide, add the sizes x = (.+) \(up to .*", short.advice)[1].split(", "))
    assert outlook([Design(rhm, tuple(round(rhm.scale * size) for size in x), 12)])[0].decisive


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("rhm", [RHM(m=8, v=32, L=3, a=-1), RHM(m=6, v=24, L=3, a=2), RHM(m=4, v=16, L=4)])
def test_the_default_sizes_of_the_last_token_can_decide(rhm, online):
    runs = plan_sweep(rhm, task="last_token", protocol="online" if online else "converged")
    sizes = tuple(sorted({run.P for run in runs}))
    assert outlook([Design(rhm, sizes, 3, "last_token", online)])[0].decisive


def test_last_token_sweeps_need_sizes_where_beta_is_claimed():
    rhm = RHM(m=4, v=16, L=4)
    inside, below = (tuple(2**k for k in powers) for powers in (range(9, 22), range(4, 10)))
    good, bad, flat = outlook(
        [
            Design(model, sizes, 3, "last_token")
            for model, sizes in ((rhm, inside), (rhm, below), (RHM(m=4, L=4), inside))
        ]
    )
    assert (good.decisive, bad.decisive, bad.testable, flat.testable) == (True, False, True, False)


def test_few_rules_in_two_zipf_layers_cannot_decide():
    """CNNs there give 0.75 for 0.6, which a narrow interval would turn into a refutation."""
    rhm = RHM(m=12, laws={1: theory.Zipf(a=3), 2: theory.Zipf(a=1.5)})
    (expected,) = outlook([Design(rhm, tuple(default_sizes(rhm)), 3)])
    assert (expected.decisive, expected.testable) == (False, False)
