"""Hypothesis strategies and invariant checks for RHM code, ours or yours. Needs the extra `testing`.

A failed check raises AssertionError. Rules are one (parents, m, s) table per layer, from layer 1 up.
"""

import itertools
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis import given, note, settings
from hypothesis import strategies as st
from numpy.typing import ArrayLike
from scipy import special

from zipf_rhm.errors import InputError
from zipf_rhm.theory.correlations import correlation_tables, grammar_count
from zipf_rhm.theory.correlations.distribution import TABLES
from zipf_rhm.theory.grammar.grammar import Grammar
from zipf_rhm.theory.grammar.laws import RuleLaw
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.theory.grammar.trees import Trees

FALSE_ALARM = 1e-9  # a bound on the chance that correct code fails one comparison of counts
SMALL_SAMPLE = 2000
# At m = 2, where it is hardest to see, a = 1.1 in place of 1 is then 12 standard errors away.
LARGE_SAMPLE_CHOICES = 200_000
USUAL_MODELS = (RHM(m=3, a=1, layer=1), RHM(m=3, a=1, layer=2), RHM(m=2, L=3, a=2, layer=2))
MAX_PAIRED_CHOICES = 16  # counted from the label down
RATIONAL_EXPONENTS = (1, 2, 0, -1, 3, "inf")
OTHER_EXPONENTS = ("1/2", "-1/2", "7/3")

Rules = Sequence[ArrayLike]
Draw = Callable[[RHM, int], Rules]
Sample = Callable[[RHM, Rules, int, int], tuple[ArrayLike, ArrayLike]]


def seeds() -> st.SearchStrategy[int]:
    return st.integers(0, 2**31 - 1)


def rule_probabilities(m: int) -> st.SearchStrategy[list[Fraction]]:
    """m fractions that sum to 1, in any order, and with zeros and ties."""
    weights = st.lists(st.integers(0, 9), min_size=m, max_size=m).filter(any)
    return weights.map(lambda w: [Fraction(w_k, sum(w)) for w_k in w])


@st.composite
def rhms(
    draw: st.DrawFn,
    *,
    max_size: int = 5,
    max_s: int = 3,
    max_L: int = 3,
    max_sentences: float = math.inf,
    exact: bool = False,
    zipf: bool = False,
) -> RHM:
    """Valid models with n_c, v and m up to `max_size`, and at most `max_sentences` sentences if m allows.

    `exact` keeps to rational probabilities, and `zipf` to models given by `a` and `layer`.
    """

    def leaning_up(high: int) -> int:
        # Plain draws are mostly the degenerate s = 1 and m = 1.
        return max(draw(st.integers(1, high)), draw(st.integers(1, high)))

    s, L, v = leaning_up(max_s), draw(st.integers(1, max_L)), draw(st.integers(2, max_size))
    single = RHM(n_c=draw(st.integers(2, min(max_size, v**s))), v=v, m=1, s=s, L=L)
    room = min(max_size, v**s // max(single.parents(1), single.n_c))
    m = leaning_up(
        max([1, *(m for m in range(1, room + 1) if single.n_c * m**single.nodes <= max_sentences)])
    )
    if zipf or draw(st.booleans()):
        a = draw(st.sampled_from(RATIONAL_EXPONENTS if exact else RATIONAL_EXPONENTS + OTHER_EXPONENTS))
        return single.replace(m=m, a=a, layer=draw(st.integers(1, L)))
    return _with_probabilities(single.replace(m=m), [draw(rule_probabilities(m)) for _ in range(L)])


def grammars(models: st.SearchStrategy[RHM] | None = None) -> st.SearchStrategy[Grammar]:
    """Grammars of `models`, by default of `rhms()`."""
    return st.builds(lambda rhm, seed: rhm.grammar(seed), rhms() if models is None else models, seeds())


def check_generator(
    draw: Draw, sample: Sample, models: st.SearchStrategy[RHM] | None = None, *, examples: int = 30
) -> None:
    """Run the checks on plain arrays against your own generator, over many models.

    `draw(rhm, seed)` gives rules, and `sample(rhm, rules, P, seed)` gives (P, s^L) tokens and P labels. Each
    model gets a small sample. Then each rule law that came up gets one that shows an error of 0.1 in a = 1.
    """
    cheapest: dict[RuleLaw, RHM] = {}

    def check_sample(rhm: RHM, rules: Rules, P: int, seed: int) -> None:
        tokens, labels = sample(rhm, rules, P, seed)
        shapes = np.shape(tokens), np.shape(labels)
        _require(shapes == ((P, rhm.length), (P,)), f"P = {P} gave tokens and labels of the shapes {shapes}")
        check_labels(rhm, rules, tokens, labels)
        check_rank_law(rhm, rules, tokens)
        check_sentence_law(rhm, rules, tokens)

    @settings(
        max_examples=examples, derandomize=True, deadline=None, database=None, report_multiple_bugs=False
    )
    @given(rhms(zipf=True) if models is None else models, seeds())
    def holds(rhm: RHM, seed: int) -> None:
        note(f"For {rhm}, P = {SMALL_SAMPLE} and seed {seed}.")
        rules = draw(rhm, seed)
        check_unambiguous(rhm, rules)
        check_seeding(lambda other: draw(rhm, other), seed)
        check_sample(rhm, rules, SMALL_SAMPLE, seed)
        check_seeding(lambda other: sample(rhm, rules, 20, other), seed)
        if rhm.m > 1:
            law = rhm.law(rhm.rare_layer)
            cheapest[law] = min(cheapest.get(law, rhm), rhm, key=lambda model: model.s**model.rare_layer)

    holds()
    for rhm in (*cheapest.values(), *(USUAL_MODELS if models is None else ())):
        P = max(SMALL_SAMPLE, LARGE_SAMPLE_CHOICES // rhm.choices(rhm.rare_layer))
        try:
            check_sample(rhm, draw(rhm, 0), P, 0)
        except AssertionError as failure:
            failure.add_note(f"For {rhm}, P = {P} and seed 0.")
            raise
    check_uniform_draws(RHM(m=2, L=2), draw)


def check_unambiguous(rhm: RHM, rules: Rules) -> None:
    """The tables have the right shapes and symbols, and no two rules of a layer give the same tuple."""
    shapes = [(rhm.parents(l), rhm.m, rhm.s) for l in range(1, rhm.L + 1)]
    _require((found := [np.shape(t) for t in rules]) == shapes, f"the tables are {found}, not {shapes}")
    for l, table in enumerate(map(np.asarray, rules), 1):
        _require(np.isin(table, range(rhm.v)).all(), f"layer {l} has symbols outside 0 to {rhm.v - 1}")
        ((mu, uses),) = Counter(map(tuple, table.reshape(-1, rhm.s).tolist())).most_common(1)
        _require(uses == 1, f"layer {l} is ambiguous: {uses} rules give {mu}")


def check_labels(rhm: RHM, rules: Rules, tokens: ArrayLike, labels: ArrayLike) -> None:
    """The rules derive each sentence from its label."""
    _require(
        np.array_equal(Grammar(rhm, rules).parse(tokens).labels, labels), "a sentence has the wrong label"
    )


def check_rank_law(rhm: RHM, rules: Rules, tokens: ArrayLike) -> None:
    """In sampled sentences, labels are uniform and the ranks of each layer follow its law."""
    trees = _parsed(Grammar(rhm, rules), tokens)
    _check_frequencies("labels", np.bincount(trees.labels, minlength=rhm.n_c), np.full(rhm.n_c, 1 / rhm.n_c))
    for l, ranks in enumerate(trees.ranks, 1):
        f = rhm.law(l).probabilities(rhm.m)  # not rhm.probabilities, which the sampler under test may read
        _check_frequencies(f"ranks of layer {l}", np.bincount(ranks.ravel(), minlength=rhm.m), f)


def check_sentence_law(rhm: RHM, rules: Rules, tokens: ArrayLike) -> None:
    """Whole sentences occur as often as `Grammar.probability` says, and choices in them are independent.

    Where sentences are too many to repeat, their counts say little, but those of two choices still do.
    """
    trees = _parsed(grammar := Grammar(rhm, rules), tokens)
    choices = np.column_stack([trees.labels, *trees.ranks[::-1]])
    layers = [l for l in range(rhm.L, 0, -1) for _ in range(rhm.choices(l))]
    names = [
        "the label",
        *(f"the rank at node {j} of layer {l}" for l in range(rhm.L, 0, -1) for j in range(rhm.choices(l))),
    ]
    laws = [np.full(rhm.n_c, 1 / rhm.n_c), *(rhm.probabilities[l - 1] for l in layers)]
    columns = np.ascontiguousarray(choices.T[:MAX_PAIRED_CHOICES])
    for i, j in itertools.combinations(range(len(columns)), 2):
        counts = np.bincount(columns[i] * rhm.m + columns[j], minlength=len(laws[i]) * rhm.m)
        _check_frequencies(f"pairs of {names[i]} and {names[j]}", counts, np.outer(laws[i], laws[j]).ravel())
    if grammar.sentence_count < 2**63:
        numbers = choices[:, 0]
        for column, f in zip(choices.T[1:], laws[1:], strict=True):
            numbers = numbers * np.count_nonzero(f) + np.cumsum(f > 0)[column]
        _, rows, counts = np.unique(numbers, return_index=True, return_counts=True)
        _check_frequencies("whole sentences", counts, grammar.probability(trees[rows]))


def check_seeding(generate: Callable[[int], Sequence[ArrayLike]], seed: int = 0) -> None:
    """The arrays of `generate(seed)` repeat for the same seed, and change with it."""
    first = generate(seed)

    def repeats(other: int) -> bool:
        return all(map(np.array_equal, first, generate(other)))

    _require(repeats(seed), f"the seed {seed} gave two different results")
    # Even with only two possible results, 40 equal ones are too unlikely.
    _require(not all(map(repeats, range(seed + 1, seed + 41))), "the seed is ignored")


def check_uniform_draws(rhm: RHM, draw: Draw, draws: int = 12_000) -> None:
    """Over seeds, each slot of each rule is uniform, and so is the whole grammar if 20 draws each suffice."""
    drawn = np.array([np.concatenate([np.ravel(t) for t in draw(rhm, seed)]) for seed in range(draws)])
    for slot in drawn.T:
        _check_frequencies(
            "symbols in one slot", np.bincount(slot, minlength=rhm.v), np.full(rhm.v, 1 / rhm.v)
        )
    if (count := grammar_count(rhm)) and 20 * count <= draws:
        seen = np.unique(drawn, axis=0, return_counts=True)[1]
        _require(len(seen) <= count, f"{len(seen)} grammars were drawn, but only {count} exist")
        _check_frequencies("grammars", seen, np.full(len(seen), 1 / count))


def check_parsing(grammar: Grammar, seed: int = 0) -> None:
    """Parsing sampled tokens recovers every hidden symbol and rank."""
    trees = grammar.sample(200, seed)
    parsed = grammar.parse(trees.tokens)
    same = map(np.array_equal, trees.symbols + trees.ranks, parsed.symbols + parsed.ranks)
    _require(all(same), "parsing does not invert sampling")


def check_normalisation(grammar: Grammar) -> None:
    """The probabilities of the distinct sentences sum to 1, and exactly so if they are rational."""
    sentences = np.unique(np.concatenate([block.tokens for block in grammar.sentence_blocks()]), axis=0)
    exact = grammar.rhm.exact_probabilities is not None
    total = grammar.probability(sentences, exact=exact).sum()
    _require(abs(total - 1) <= (0 if exact else 1e-12), f"the sentence probabilities sum to {total}")


def check_factorisation(grammar: Grammar) -> None:
    """Eq. 5, summed over all sentences: P(tuple|y) is f_k times P(its parent|y), in every patch."""
    rhm, f = grammar.rhm, _fractions(grammar.rhm)[0]
    tuples: Counter[Any] = Counter()
    parents: Counter[Any] = Counter()
    for trees in grammar.sentence_blocks():
        chances, patches = grammar.probability(trees, exact=True), trees.tokens.reshape(len(trees), -1, rhm.s)
        for row, j in np.ndindex(patches.shape[:2]):
            tuples[trees.labels[row], j, *patches[row, j]] += chances[row]
            parents[trees.labels[row], j, trees.symbols[1][row, j]] += chances[row]
    for ((y, j, parent), chance), k in itertools.product(parents.items(), range(rhm.m)):
        holds = tuples[y, j, *grammar.rules[0][parent, k]] == f[k] * chance
        _require(holds, f"Eq. 5 fails for label {y}, patch {j}, parent {parent} and rank {k + 1}")


def check_posterior_ignores_layer_one(grammar: Grammar) -> None:
    """p(y|mu) is exactly what it is with uniform rules in layer 1, wherever mu occurs."""
    rhm = grammar.rhm
    f = [[Fraction(1, rhm.m)] * rhm.m, *_fractions(rhm)[1:]]
    uniform = Grammar(_with_probabilities(rhm, f), grammar.rules)
    for j in range(rhm.choices(1)):
        before, after = (correlation_tables(g, j, exact=True) for g in (grammar, uniform))
        same = (before.posterior == after.posterior)[:, before.marginal > 0]
        _require(same.all(), f"the posterior of patch {j} depends on the probabilities of layer 1")


def check_relabelling(grammar: Grammar, seed: int = 0) -> None:
    """Renaming the symbols of every level only renames the rows and columns of every table."""
    rhm, rng = grammar.rhm, np.random.default_rng(seed)
    names = [rng.permutation(rhm.parents(level)) for level in range(rhm.L + 1)]
    renamed = Grammar(rhm, [names[l][table][names[l + 1].argsort()] for l, table in enumerate(grammar.rules)])
    for level, unit in itertools.product(range(rhm.L), ("tuple", "symbol")):
        j = int(rng.integers(rhm.choices(level + (unit == "tuple"))))
        old, new = (correlation_tables(g, j, unit=unit, level=level) for g in (grammar, renamed))
        columns = [new.index(names[level][mu]) for mu in old.columns]
        for name in TABLES:
            moved = getattr(new, name)[..., columns]
            moved = moved if name == "marginal" else moved[names[-1]]
            same = np.allclose(getattr(old, name), moved, rtol=0, atol=1e-12, equal_nan=True)
            _require(same, f"renaming symbols changes the {name} table of a {unit} of level {level}")


def check_synonyms(grammar: Grammar, seed: int = 0) -> None:
    """Swapping the rule at a node for another rule of the same symbol keeps the label."""
    trees, rng = grammar.sample(50, seed), np.random.default_rng(seed)
    for l in range(grammar.rhm.L):
        ranks = [k.copy() for k in trees.ranks]
        ranks[l][:, rng.integers(ranks[l].shape[1])] = rng.integers(grammar.rhm.m, size=len(trees))
        labels = grammar.parse(grammar.expand(trees.labels, ranks).tokens).labels
        _require(np.array_equal(labels, trees.labels), f"a synonym in layer {l + 1} changes the label")


def check_saving(grammar: Grammar, seed: int = 0) -> None:
    """A saved and loaded grammar is equal, and gives the same sentences."""
    with tempfile.TemporaryDirectory() as folder:
        grammar.save(path := Path(folder) / "grammar.json")
        loaded = type(grammar).load(path)
    same = np.array_equal(loaded.sample(50, seed).tokens, grammar.sample(50, seed).tokens)
    _require(loaded == grammar and same, "saving and loading changes the grammar")


def _fractions(rhm: RHM) -> Sequence[Sequence[Fraction]]:
    if rhm.exact_probabilities is None:
        raise InputError(f"{rhm.law_label} gives irrational probabilities: draw from rhms(exact=True).")
    return rhm.exact_probabilities


def _with_probabilities(rhm: RHM, probabilities: Sequence[Sequence[Fraction]]) -> RHM:
    return RHM(n_c=rhm.n_c, v=rhm.v, s=rhm.s, probabilities=probabilities)


def _parsed(grammar: Grammar, tokens: ArrayLike) -> Trees:
    trees = grammar.parse(tokens)
    _require(trees.valid.all(), "the rules cannot derive a sentence")
    return trees


def _log_evidence(counts: Any, p: Any) -> float:
    """The log of how much likelier the counts are under other probabilities than under p.

    The others are a fixed mixture of Dirichlet laws around p. Under p the ratio has mean 1, so by Markov's
    inequality it passes 1 / delta with a chance of at most delta: at any sample size, and however rare the
    outcomes. Outcomes that did not occur may be left out.
    """
    n, x, p = counts.sum(), counts[counts > 0], p[counts > 0]
    if not p.all():
        return math.inf
    strength = 4.0 ** np.arange(math.ceil(math.log(max(n, 1), 4)) + 3)
    prior, x, p = np.outer(strength, p[x > 1]), x[x > 1], p[x > 1]
    repeats = special.gammaln(prior + x) - special.gammaln(prior + 1) - (x - 1) * np.log(p)
    ratios = special.gammaln(strength) - special.gammaln(strength + n) + repeats.sum(axis=1)
    ratios += np.count_nonzero(counts) * np.log(strength)
    return float(np.logaddexp.reduce(ratios) - math.log(len(ratios)))


def _check_frequencies(name: str, counts: Any, p: Any) -> None:
    if _log_evidence(counts, p) > -math.log(FALSE_ALARM):
        n = counts.sum()
        worst = ((counts - n * p) ** 2 / (n * p + 1e-300)).argmax()
        raise AssertionError(
            f"the {name} do not follow their law: one count is {counts[worst]} of {n}, not {n * p[worst]:.3g}"
        )


def _require(condition: object, message: str) -> None:
    # An assert statement would vanish under python -O.
    if not condition:
        raise AssertionError(message)
