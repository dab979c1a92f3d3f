"""What each figure shows, at each scale. Throughout s = 2 and n_c = v = m."""

from dataclasses import dataclass, field
from fractions import Fraction

from zipf_rhm.empirics.settings import Recipe, Settings
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.theory.grammar.rhm import RHM

HALF_DECADES = (0.3, 1, 3, 10, 30, 100, 300)
EXPONENTS = (Fraction(1, 2), 1, 2)


@dataclass(frozen=True)
class Scale:
    """The values of m that stand in the paper's panels. The paper's own are those of `SCALES["paper"]`."""

    name: str
    wide: int  # the L = 2 panels that vary a or the layer
    deep: int  # the L = 3 panels that vary a or the layer
    collapse: tuple[int, ...]
    last_layer_shallow: tuple[int, ...]
    last_layer_deep: tuple[int, ...]
    uniform: tuple[int, ...]

    @property
    def remark(self) -> str:
        if self.name == "paper":
            return "The paper's sizes and numbers of instances."
        return f"{self.name.capitalize()} scale, 3 seeds: smaller grammars or ranges of P than the paper's."

    def seeds(self, rhm: RHM) -> int:
        """Appendix A averages 10 instances up to m = 20, and 3 above."""
        return 10 if self.name == "paper" and rhm.m <= 20 else 3

    def x(self, rhm: RHM) -> tuple[float, ...]:
        if rhm.a == -1:
            # A cliff at x = m needs a finer grid than a power law does.
            return tuple(rhm.m * 2 ** (step / 2) for step in range(-6, 5))
        to_300 = rhm.m < 100 if self.name == "paper" else rhm.L == 2 and (rhm.m <= 25 or rhm.a == 2)
        return HALF_DECADES if to_300 else HALF_DECADES[:-1]


SCALES = {
    scale.name: scale
    for scale in (
        Scale("quick", 16, 5, (8, 12, 16), (8, 12, 16), (4, 5, 6), (6, 8, 10)),
        Scale("medium", 40, 10, (10, 16, 25, 40), (10, 16, 25), (6, 8, 10), (10, 16, 25)),
        Scale("paper", 100, 10, (10, 25, 50, 100), (10, 25, 50), (6, 8, 10, 12), (10, 25, 50)),
    )
}


@dataclass(frozen=True)
class Series:
    """One measured curve."""

    rhm: RHM
    protocol: str = "converged"
    network: str = "cnn"
    loss_target: float | None = None
    label: str = field(default="", compare=False)

    @property
    def recipe(self) -> Recipe:
        return Recipe.resolve(
            self.rhm, {"protocol": self.protocol, "loss_target": self.loss_target}, self.network
        )

    def runs(self, scale: Scale) -> list[Settings]:
        # The dense baseline costs most where it has least to add.
        x = [x for x in scale.x(self.rhm) if self.network == "cnn" or x <= 100]
        return plan_sweep(
            self.rhm,
            x=x,
            seeds=scale.seeds(self.rhm),
            network=self.network,
            protocol=self.protocol,
            loss_target=self.loss_target,
        )


@dataclass(frozen=True)
class Panel:
    """`overlay` names theory curves. A `collapsed` panel has P / (n_c m^(L-1)) on its axis."""

    title: str
    series: tuple[Series, ...]
    overlay: tuple[str, ...] = ("eq6",)
    collapsed: bool = False
    power_law: bool = False  # whether to draw Eq. 7


def by_exponent(m: int, L: int) -> Panel:
    series = tuple(Series(RHM(m=m, L=L, a=a), label=f"a = {a}") for a in EXPONENTS)
    return Panel(f"L = {L}, m = {m}, Zipf on layer 1", series)


def by_layer(m: int, L: int, a: int) -> Panel:
    series = tuple(Series(RHM(m=m, L=L, a=a, layer=l), label=f"layer {l}") for l in range(1, L + 1))
    return Panel(f"L = {L}, m = {m}, a = {a}", series, overlay=(), power_law=True)


def by_size(sizes: tuple[int, ...], L: int, a: int, layer: int, *, collapsed: bool = False) -> Panel:
    series = tuple(Series(RHM(m=m, L=L, a=a, layer=layer), label=f"m = {m}") for m in sizes)
    title = f"L = {L}, " + ("uniform rules" if a == -1 else f"a = {a}, Zipf on layer {layer}")
    return Panel(title, series, () if collapsed else ("eq6",), collapsed, collapsed and a > 0)


def last_layer(scale: Scale) -> tuple[Panel, ...]:
    """Figure 4's "last layer" may be the one that emits tokens, or the one that expands the label."""
    columns = [(scale.last_layer_shallow, 2, 1, l) for l in (1, 2)] + [
        (scale.last_layer_deep, 3, 2, l) for l in (1, 3)
    ]
    return tuple(by_size(*column, collapsed=collapsed) for collapsed in (False, True) for column in columns)


def stopping_rule(m: int, L: int, a: int) -> Panel:
    """The middle curve tells the effect of the stopping loss from that of the optimiser."""
    rhm = RHM(m=m, L=L, a=a)
    series = (
        Series(rhm, label="converged"),
        Series(rhm, loss_target=1e-2, label="Adam to 0.01"),
        Series(rhm, "paper", label="paper"),
    )
    return Panel(f"L = {L}, m = {m}, a = {a}", series, overlay=())


def baselines(m: int, L: int, a: int) -> Panel:
    rhm = RHM(m=m, L=L, a=a)
    series = (Series(rhm, label="CNN"), Series(rhm, network="fcn", label="fully connected"))
    return Panel(f"L = {L}, m = {m}, a = {a}", series, overlay=("memorisation",))


def figures(scale: Scale) -> dict[str, tuple[Panel, ...]]:
    """The paper's figures, then those that the verdicts need besides."""
    small, small_deep = scale.collapse[0], scale.last_layer_deep[0]
    return {
        "1A": (by_exponent(scale.wide, 2),),
        "1B": (by_layer(scale.deep, 3, 2),),
        "1C": (by_size(scale.collapse, 2, 1, 1),),
        "1D": (by_size(scale.collapse, 2, 1, 1, collapsed=True),),
        "2": (by_exponent(scale.wide, 2), by_exponent(scale.deep, 3)),
        "3": (by_layer(scale.wide, 2, 1), by_layer(scale.deep, 3, 2)),
        "4": last_layer(scale),
        "uniform": (by_size(scale.uniform, 2, -1, 1),),
        "stopping": (stopping_rule(small, 2, 2), stopping_rule(small_deep, 3, 2)),
        "baselines": (baselines(small, 2, 1), baselines(small_deep, 3, 2)),
    }


def probed_models(scale: Scale) -> tuple[RHM, ...]:
    """The grammars of the figure `mechanism`."""
    return RHM(m=scale.collapse[1], L=2, a=1), RHM(m=scale.last_layer_deep[1], L=3, a=2)
