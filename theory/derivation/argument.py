"""The whole derivation, from the grammar to the exponent, and the conclusion that opens it."""

from collections.abc import Iterator

import sympy as sp
from mpmath import mp

from zipf_rhm.errors import InputError
from zipf_rhm.theory.curves import series
from zipf_rhm.theory.curves.asymptotics.decay import Decay
from zipf_rhm.theory.curves.asymptotics.leading import crossover, leading, ruling
from zipf_rhm.theory.curves.model import SymbolicRHM
from zipf_rhm.theory.curves.ranks import PAPERS_RULE
from zipf_rhm.theory.derivation import curve_steps, leading_steps, slope_steps, staircase_steps
from zipf_rhm.theory.derivation.correlation_steps import correlation_steps
from zipf_rhm.theory.derivation.example import Example, LawExample, LayerExample
from zipf_rhm.theory.derivation.printing import latex
from zipf_rhm.theory.derivation.series_steps import series_steps
from zipf_rhm.theory.derivation.steps import Derivation, Step, listed
from zipf_rhm.theory.grammar.hierarchy import SIZES
from zipf_rhm.theory.symbolic import symbols

DIGITS, DIGITS_PER_ORDER = 26, 4
INTRODUCTION = (
    "Layer 1 emits the tokens and layer $L$ expands the label. A step is exact if it follows from those "
    "that it rests on, asymptotic if it does so in a limit, and heuristic if it is an assumption about "
    "learning. It is labelled with the weakest of these among itself and the steps that it rests on. Each "
    "is evaluated at sample values and compared with numbers found another way; one of these comparisons "
    "is printed."
)


def has_tail(own: LayerExample) -> bool:
    return isinstance(own, LawExample) and own.decay.converges


def may_have_window(decay: Decay) -> bool:
    """A curve that falls faster or more slowly than any power has no exponent to show."""
    try:
        return leading(decay).exponent not in (0, sp.oo)
    except InputError:
        return True


def layer_steps(own: LawExample, order: int) -> Iterator[Step]:
    if leading_steps.needs_rank_series(own.decay):
        yield from leading_steps.rank_series_step(own)
    if not own.decay.converges:
        yield leading_steps.no_tail_step(own)
        return
    yield from series_steps(own, order)
    yield from leading_steps.exponent_steps(own)
    if own.decay.pace == "geometric":
        yield leading_steps.periodic_step(own)
    if found := crossover(own.decay):
        yield from leading_steps.crossover_steps(own, found)
    yield from slope_steps.trend_steps(own)
    if may_have_window(own.decay):
        yield from slope_steps.window_steps(own)


def steps(example: Example, order: int) -> Iterator[Step]:
    layers = example.layers
    laws = [own for own in layers if isinstance(own, LawExample)]
    yield from correlation_steps(several_layers=len(layers) > 1)
    yield from map(staircase_steps.normalisation_step, laws)
    yield from map(staircase_steps.purity_step, layers if len(layers) > 1 else [])
    for own in layers:
        yield from staircase_steps.scale_steps(own)
        yield from staircase_steps.rank_steps(own) if isinstance(own, LawExample) else ()
        yield staircase_steps.mass_step(own)
    yield curve_steps.staircase_step(example)
    yield curve_steps.error_step(example)
    names = set()
    for law in laws:
        for step in layer_steps(law, order):
            names.add(step.name)
            yield step
    if not all(map(has_tail, layers)):
        return
    yield curve_steps.error_series_step(example, laws, order)
    yield from curve_steps.asymptotic_step(example, laws, order)
    yield from curve_steps.trend_error_step(example, laws)
    yield curve_steps.local_exponent_step(example, laws)
    if len(laws) == 1:
        yield from slope_steps.softened_steps(laws[0])
    elif all(own.name("exponent") in names for own in laws):
        yield from curve_steps.smallest_exponent_steps(example, laws)


def layer_conclusion(own: LayerExample) -> str:
    """What the lost mass of one layer does."""
    subject = "The lost mass" if own.index is None else f"The lost mass of layer {own.index}"
    if isinstance(own, LawExample):
        subject = (
            f"With the weights {own.math(own.layer.ranks.weight(symbols.k))}, "
            f"{subject[0].lower()}{subject[1:]}"
        )
    if not isinstance(own, LawExample) or not ruling(own.decay).converges:
        return f"{subject} follows no power law: its rules have no tail of ever rarer ones with a finite sum."
    try:
        found = leading(decay := ruling(own.decay))
    except InputError:
        return f"{subject} has a series, but no exponent could be derived for this weight."
    term, exponent = own.math(own(found.term, decay)), own.math(own(found.exponent, decay))
    if decay.ripples:
        return f"{subject} ripples about a power law with the exponent {exponent}."
    if found.exponent in (0, sp.oo):
        return (
            f"{subject} follows no power law: it falls {'faster' if found.exponent else 'more slowly'}, "
            f"as {term}."
        )
    sentences = [f"{subject} falls as {term}, with the exponent {exponent}."]
    if found.slow:
        sentences.append(
            f"The factor {own.math(own(found.factor, decay))} bends this power law at every size."
        )
    if decay.pace != "slow":
        kind = "a periodic factor" if decay.pace == "geometric" else "ever taller steps"
        sentences.append(f"That is a mean: the curve keeps {kind} around it.")
    if cross := crossover(own.decay):
        rank = own.math(own(cross.rank)) if sp.count_ops(cross.rank) < 12 else "at which its two parts meet"
        ends = ", which the rules do not reach" * (decay is not own.decay)
        sentences.append(f"The slope changes near the rank {rank}{ends}.")
    return " ".join(sentences)


def conclusion(example: Example, derivation_steps: list[Step]) -> str:
    model, sentences = example.model, list(map(layer_conclusion, example.layers))
    if len(sentences) == 1:
        own = example.layers[0]
        x, n, unit = map(latex, (own.x, own.n, own.unit))
        size = f"${x} = P/{unit}$"
        sentences.append(
            f"Here {size} is the rescaled size, and the error is about ${n}$ times the lost mass."
        )
    elif any(step.name == "exponent" for step in derivation_steps):
        sentences.insert(
            0, f"The error falls with the smallest exponent of its layers, ${latex(series.exponent(model))}$."
        )
    sentences.append("The lost mass is the probability of the rules that are not yet learnt.")
    if assumed := series.assumptions(model):
        sentences.append(f"This assumes {listed(f'${latex(condition)}$' for condition in assumed)}.")
    return " ".join(sentences)


def setting(model: SymbolicRHM) -> str:
    given = {getattr(symbols, name): getattr(model, name) for name in SIZES}
    if model.layer is not None:
        given[symbols.layer] = model.layer
    if model.a is not None:
        given[symbols.a] = model.a
    parts = [f"${latex(y)} = {latex(value)}$" for y, value in given.items() if value != y]
    if model.threshold_rule != PAPERS_RULE:
        parts.append(f"$P_k/P_0 = {latex(model.threshold_rule(sp.Symbol('f_k', positive=True)))}$")
    return f" Here {listed(parts)}." if parts else ""


def derive(model: SymbolicRHM, order: int) -> Derivation:
    with mp.workdps(DIGITS + DIGITS_PER_ORDER * order):
        example = Example(model)
        found = list(steps(example, order))
        opening = conclusion(example, found)
    return Derivation(
        "From the grammar to the learning curve", tuple(found), INTRODUCTION + setting(model), opening
    )
