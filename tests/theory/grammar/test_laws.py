import io
import math
import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from zipf_rhm import RHM, Grammar, InputError, theory
from zipf_rhm.theory import CutOffZipf, Geometric, Listed, Mandelbrot, RuleLaw, Uniform, Zipf

k = sp.Symbol("k", positive=True)
WEIGHTS = [
    (Uniform(), lambda k: 1),
    (Zipf(a="1/2"), lambda k: k**-1.5),
    (Mandelbrot(a=1, q=3), lambda k: 1 / (k + 3) ** 2),
    (Mandelbrot(a=1000, q=3), lambda k: (4 / (k + 3)) ** 1001),
    (Geometric(r="1/2"), lambda k: 0.5**k),
    (CutOffZipf(a=1, K=2.5), lambda k: math.exp(-k / 2.5) / k**2),
    (Listed([0.1, 0.4, 0, 0.5]), lambda k: [1, 4, 0, 5][k - 1]),
    (RuleLaw(1 / (k**2 + 1), k), lambda k: 1 / (k * k + 1)),
    (RuleLaw(sp.exp(-sp.sqrt(k)), k), lambda k: math.exp(-(k**0.5))),
]


@pytest.mark.parametrize(("law", "weight"), WEIGHTS, ids=lambda item: getattr(item, "label", ""))
def test_a_law_gives_its_probabilities_and_survives_files_and_tables(law, weight, tmp_path):
    rhm = RHM(m=4, L=3, laws={2: law, 3: Zipf(a=2)})
    expected = np.array([weight(rank) for rank in range(1, 5)], dtype=float)
    np.testing.assert_allclose(rhm.probabilities[1], expected / expected.sum(), rtol=1e-12)
    assert rhm.probabilities[0].tolist() == [0.25] * 4
    if rhm.exact_probabilities:
        np.testing.assert_allclose(np.array(rhm.exact_probabilities, float), rhm.probabilities, rtol=1e-12)
    rhm.grammar(1).save(tmp_path / "grammar.json")
    assert Grammar.load(tmp_path / "grammar.json") == rhm.grammar(1)
    others = [rhm, RHM(m=3, a="1/3"), RHM(m=3, a="inf"), RHM(probabilities=[[0.8, 0.2], [0.5, 0.5]])]
    table = pd.read_csv(io.StringIO(pd.DataFrame([model.to_row() for model in others]).to_csv()))
    assert [RHM.from_row(row) for _, row in table.iterrows()] == others
    assert pickle.loads(pickle.dumps(rhm)) == rhm


def test_one_zipf_law_is_the_papers_model_and_keeps_its_stored_form():
    rhm = RHM(m=5, laws={1: Uniform(), 2: Zipf(a=0.5)})
    assert rhm == RHM(m=5, a="1/2", layer=2) == RHM(m=5, laws="2: Zipf : a = 5e-1")
    assert rhm.to_dict() == {"n_c": 5, "v": 5, "m": 5, "s": 2, "L": 2, "a": "1/2", "layer": 2}
    assert RHM(m=5, laws={}) == RHM(m=5, a=-1)
    assert rhm.replace(laws={1: Geometric(0.5)}).replace(a=2) == RHM(m=5, a=2)


@pytest.mark.parametrize(
    ("laws", "alpha", "layer"),
    [
        ({1: Mandelbrot(3, 1)}, 0.75, 1),
        ({2: Geometric("1/2")}, 1, 2),
        ({1: Zipf(3), 2: Zipf("3/2")}, 0.6, 2),
        ({1: Zipf("inf"), 2: Zipf(1)}, 0.5, 2),
        ({1: Zipf(3), 2: Zipf(0)}, None, 2),
        ({1: CutOffZipf(1, K=3)}, 1, 1),
        ({1: CutOffZipf(1, K=50)}, 0.5, 1),
        ({}, None, 1),
    ],
)
def test_the_smallest_exponent_wins(laws, alpha, layer):
    rhm = RHM(m=20, laws=laws)
    assert (rhm.alpha, rhm.rare_layer) == (alpha, layer)


@pytest.mark.parametrize("law", [Zipf("1/2"), Zipf(0), Mandelbrot(2, 5), Geometric(0.3), CutOffZipf(1, 9)])
def test_each_stated_exponent_is_the_one_derived_from_the_weight(law):
    assert law.alpha() == pytest.approx(RuleLaw.alpha(law))


@pytest.mark.parametrize(
    ("weight", "alpha"),
    [(sp.log(1 + k**-3), 2 / 3), (1 / (k**2 * sp.log(k + 1)), 0.5), (sp.exp(-sp.sqrt(k)), 1), (1 / k, None)],
)
def test_the_exponent_of_any_other_weight(weight, alpha):
    assert RuleLaw(weight, k).alpha() == pytest.approx(alpha)


@pytest.mark.parametrize(
    ("laws", "message"),
    [
        ("mandelbrot:a=1:q=3", "begin with its layer"),
        ("1:mandelbrod:a=1:q=3", "did you mean mandelbrot"),
        ("1:mandelbrot:a=1", "mandelbrot:a=NUMBER:q=NUMBER"),
        ("1:zipf:a=1:a=2", "wrong numbers"),
        ("1:zipf:a=2**3", "not a number"),
        ("1:geometric:r=2", "at most 1"),
        ("1:listed:0.5,0.5", "lengths"),
        ("3:uniform", "above L"),
        (["1:zipf:a=1", "1:uniform"], "more than one law"),
        ({1: Zipf(sp.Symbol("a"))}, "symbolic"),
        ({1: RuleLaw(k, k)}, "falling"),
        ({1: RuleLaw(1 / (k - 1), k)}, "falling"),
        ({1: 2}, "not a rule law"),
    ],
)
def test_a_bad_law_is_refused_with_its_cause(laws, message):
    with pytest.raises(InputError, match=message):
        RHM(m=4, laws=laws)


def test_moments_of_several_laws_equal_those_of_their_listed_probabilities():
    rhm = RHM(n_c=2, v=3, m=3, laws={1: Geometric("1/2"), 2: Mandelbrot(a=0, q=1)})
    lists = [[Fraction(n, 7) for n in (4, 2, 1)], [Fraction(n, 13) for n in (6, 4, 3)]]
    listed = theory.moments(RHM(n_c=2, v=3, probabilities=lists), "enumerate")
    assert theory.moments(rhm).joint_variance == listed.joint_variance


def test_named_laws_need_no_sympy():
    code = (
        "import sys; from zipf_rhm import RHM; rhm = RHM(m=4, laws='1:cutoff:a=1:K=2;2:geometric:r=0.5');"
        "rhm.grammar().sample(3); rhm.alpha; assert 'sympy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
