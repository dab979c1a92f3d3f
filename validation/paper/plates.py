"""What each figure shows: the paper's own, then those that the verdicts need besides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from zipf_rhm.theory.grammar.laws import CutOffZipf, Geometric, Mandelbrot, RuleLaw, Zipf
from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.paper import panels
from zipf_rhm.validation.paper.panels import Measurements, Panel, against_theory
from zipf_rhm.validation.paper.scales import (
    CNN,
    EARLY_ADAM,
    EXPONENTS,
    FULLY_CONNECTED,
    PAPER,
    Scale,
    Series,
)
from zipf_rhm.validation.reporting.charts import Figure

OTHER_LAWS: dict[str, dict[int, RuleLaw]] = {
    "Geometric, r = 1/2": {1: Geometric(r=Fraction(1, 2))},
    "Mandelbrot, a = 3, q = 1": {1: Mandelbrot(a=3, q=1)},
    "Cut-off Zipf, a = 1, K = 5": {1: CutOffZipf(a=1, K=5)},
    "Two layers, a = 3 and 3/2": {1: Zipf(a=3), 2: Zipf(a=Fraction(3, 2))},
    "Two layers, a = 3/2 and 3": {1: Zipf(a=Fraction(3, 2)), 2: Zipf(a=3)},
}
LAST_TOKEN_LAWS = {"uniform": -1, "a = 1": 1, "a = 2": 2}

beside_eq7 = partial(against_theory, overlay=(), power_law=True)


@dataclass(frozen=True)
class Plate:
    """A figure before its runs are measured."""

    caption: str
    panels: Sequence[Panel]
    columns: int | None = None
    same_y: bool = False

    def figure(self, name: str, data: Measurements) -> Figure:
        charts = [panel.chart(data) for panel in self.panels]
        return Figure(f"figure_{name}", charts, self.caption, self.same_y, self.columns)


def by_exponent(sizes: Sequence[int], L: int) -> Panel:
    usual = sizes[-1]
    series = {
        f"a = {a}" + f" at m = {m}" * (m != usual): Series(RHM(m=m, L=L, a=a))
        for a, m in zip(EXPONENTS, sizes, strict=True)
    }
    # Curves of different m can be compared only in x.
    draw = partial(against_theory, rescale=len(set(sizes)) > 1)
    return Panel(f"L = {L}, m = {usual}, layer 1", series, draw)


def by_layer(m: int, L: int, a: int) -> Panel:
    series = {f"layer {l}": Series(RHM(m=m, L=L, a=a, layer=l)) for l in range(1, L + 1)}
    return Panel(f"L = {L}, m = {m}, a = {a}", series, beside_eq7)


def by_size(
    sizes: Iterable[int], L: int, a: int, layer: int = 1, draw: panels.Draw = against_theory
) -> Panel:
    series = {f"m = {m}": Series(RHM(m=m, L=L, a=a, layer=layer)) for m in sizes}
    return Panel(f"L = {L}, " + ("uniform rules" if a == -1 else f"a = {a}, layer {layer}"), series, draw)


collapsed = partial(by_size, draw=partial(beside_eq7, rescale=True))
corrected = partial(by_size, draw=panels.corrected_collapse)


def last_layer(scale: Scale) -> list[Panel]:
    columns = [(scale.last_layer_shallow, 2, 1, l) for l in (1, 2)]
    columns += [(scale.last_layer_deep, 3, 2, l) for l in (1, 3)]
    return [by_size(*column) for column in columns] + [collapsed(*column) for column in columns]


def stopping_rule(m: int, L: int, a: int) -> Panel:
    """The middle curve tells the effect of the stopping loss from that of the optimiser."""
    learners = {"converged": CNN, EARLY_ADAM.name: EARLY_ADAM, PAPER.name: PAPER}
    series = {label: Series(RHM(m=m, L=L, a=a), learner) for label, learner in learners.items()}
    return Panel(f"L = {L}, m = {m}, a = {a}", series, partial(against_theory, overlay=()))


def baselines(m: int, L: int, a: int) -> Panel:
    series = {learner.name: Series(RHM(m=m, L=L, a=a), learner) for learner in (CNN, FULLY_CONNECTED)}
    return Panel(f"L = {L}, m = {m}, a = {a}", series, partial(against_theory, overlay=("memorisation",)))


def mechanism(sizes: Sequence[int], L: int) -> list[Panel]:
    probed = {"": Series(RHM(m=sizes[1], L=L, a=2))}
    return [
        by_size(sizes, L, 2, draw=panels.error_by_rank),
        by_size(sizes, L, 2, draw=panels.thresholds),
        Panel(f"L = {L}, m = {sizes[1]}, a = 2", probed, panels.sensitivity, probed=True),
    ]


def other_laws(sizes: Sequence[int]) -> list[Panel]:
    each = [
        Panel(name, {f"m = {m}": Series(RHM(m=m, laws=laws)) for m in sizes}, panels.against_exponent)
        for name, laws in OTHER_LAWS.items()
    ]
    largest = {panel.title: panel.series[f"m = {sizes[-1]}"] for panel in each}
    return [*each, Panel("Joint fits", largest, partial(panels.exponents, rows=list(largest)))]


def last_token(scale: Scale) -> list[Panel]:
    models = {label: scale.last_token.replace(a=a) for label, a in LAST_TOKEN_LAWS.items()}
    return [
        Panel(
            learner.name, {label: Series(rhm, learner) for label, rhm in models.items()}, panels.excess_loss
        )
        for learner in scale.octaves
    ]


def plates(scale: Scale) -> dict[str, Plate]:
    small, small_deep, grammar = scale.collapse[0], scale.last_layer_deep[0], scale.last_token
    exponents, layers = by_exponent(scale.exponents, 2), by_layer(scale.deep, 3, 2)
    return {
        "1A": Plate("The Zipf exponent a varies.", [exponents]),
        "1B": Plate("The Zipf layer varies.", [layers]),
        "1C": Plate("The number of rules m varies.", [by_size(scale.collapse, 2, 1)]),
        "1D": Plate(
            "The paper's collapse, and the same with the ranks beyond m put back.",
            [collapsed(scale.collapse, 2, 1), corrected(scale.collapse, 2, 1)],
        ),
        "2": Plate("The Zipf exponent a varies.", [exponents, by_exponent([scale.deep] * 3, 3)]),
        "3": Plate("The Zipf layer varies.", [by_layer(scale.layers, 2, 1), layers]),
        "4": Plate(
            'The paper\'s "last layer" may be layer 1 or layer L, so both are shown. Below, their collapses.',
            last_layer(scale),
            columns=4,
        ),
        "uniform": Plate("Uniform rules give a cliff.", [by_size(scale.uniform, 2, -1)]),
        "stopping": Plate(
            "Three ways to train the same networks.",
            [stopping_rule(small, 2, 2), stopping_rule(small_deep, 3, 2)],
        ),
        "baselines": Plate(
            "The CNN, a fully connected network and a lookup table.",
            [baselines(small, 2, 1), baselines(small_deep, 3, 2)],
        ),
        "mechanism": Plate(
            "The error on sentences whose rarest rule has rank k, the size P_k at which that rule is learnt, "
            "and how far each hidden layer moves when a rule is swapped for a synonym.",
            mechanism(scale.collapse, 2) + mechanism(scale.last_layer_deep, 3),
            columns=3,
        ),
        "laws": Plate("Other rule laws at L = 2, beside their derived exponents.", other_laws(scale.laws), 3),
        "last-token": Plate(
            f"Predicting the last token at v = {grammar.v}, m = {grammar.m} and L = {grammar.L}. Dotted "
            "lines are the entropies of the runs' own grammars, less the Bayes loss.",
            last_token(scale),
            same_y=True,
        ),
    }
