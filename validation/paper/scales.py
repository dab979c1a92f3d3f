"""The measured curves of a reproduction, and how large each scale makes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from zipf_rhm.empirics.settings import Settings
from zipf_rhm.empirics.sweeps.grid import plan_sweep
from zipf_rhm.theory.grammar.rhm import RHM

HALF_DECADES = (0.3, 1, 3, 10, 30, 100, 300, 1000)
# At L = 3 under a flat law, most rules are learnt between x = 10 and 30, which needs sizes in between.
FINER = (15, 20)
EXPONENTS = (Fraction(1, 2), Fraction(1), Fraction(2))


@dataclass(frozen=True)
class Learner:
    """A network and its training. Whatever is None takes its default."""

    name: str
    network: str = "cnn"
    task: str = "class"
    protocol: str = "converged"
    loss_target: float | None = None
    width: int | None = None
    precision: str | None = None


CNN = Learner("CNN")
EARLY_ADAM = Learner("Adam to a loss of 0.01", loss_target=1e-2)
PAPER = Learner("the paper's protocol", protocol="paper")
FULLY_CONNECTED = Learner("fully connected", "fcn")
FIXED_SET_CNN = Learner("CNN, fixed set", task="last_token", width=128)
ONLINE_CNN = Learner("CNN, online", task="last_token", protocol="online", width=128)
TRANSFORMER = Learner("transformer, online", "transformer", "last_token", "online", precision="bfloat16")


@dataclass(frozen=True)
class Series:
    """One measured curve."""

    rhm: RHM
    learner: Learner = CNN

    def runs(self, seeds: Mapping[int, int]) -> list[Settings]:
        """`seeds` holds the number of seeds at each P."""
        options = {name: value for name, value in vars(self.learner).items() if name != "name"}
        runs = plan_sweep(self.rhm, list(seeds), max(seeds.values()), **options)
        return [run for run in runs if run.seed < seeds[run.P]]


@dataclass(frozen=True)
class Scale:
    """The values of m in each panel. Throughout s = 2, and for classification n_c = v = m."""

    name: str
    remark: str
    exponents: tuple[int, ...]  # L = 2, one m for each of the `EXPONENTS`
    layers: int  # L = 2, where the Zipf layer varies
    deep: int  # L = 3, where a or the Zipf layer varies
    collapse: tuple[int, ...]
    last_layer_shallow: tuple[int, ...]
    last_layer_deep: tuple[int, ...]
    uniform: tuple[int, ...]
    laws: tuple[int, ...]
    last_token: RHM
    # For each learner of the last token: the first and the last power of 2 in P, and the seeds.
    octaves: Mapping[Learner, tuple[int, int, int]]

    def largest_x(self, series: Series) -> float:
        rhm = series.rhm
        if rhm.a is None:
            return 1000
        if series.learner == FULLY_CONNECTED:  # it costs most where it has least to add
            return 100
        if self.name == "paper":
            return 300 if rhm.m < 100 else 100
        return 300 if rhm.L == 2 and rhm.m <= (50 if rhm.a == 2 else 25) else 100

    def seeds(self, series: Series) -> dict[int, int]:
        """The number of seeds at each P. The paper averages 10 up to m = 20, and 3 above."""
        rhm = series.rhm
        if series.learner in self.octaves:
            first, last, count = self.octaves[series.learner]
            return {2**power: count for power in range(first, last + 1)}
        count = 10 if self.name == "paper" and rhm.m <= 20 else 3
        if rhm.a == -1:
            # A cliff at x = m needs a finer grid than a power law does.
            return {round(rhm.m * 2 ** (step / 2) * rhm.scale): count for step in range(-6, 5)}
        first = 1 if rhm.a is None else 0
        grid = sorted(HALF_DECADES + FINER * (rhm.L == 3 and rhm.a in EXPONENTS[:2]))
        return {round(x * rhm.scale): count for x in grid if first <= x <= self.largest_x(series)}

    def runs(self, series: Series) -> list[Settings]:
        return series.runs(self.seeds(series))


QUICK = Scale(
    "quick",
    "Quick scale: much smaller grammars than the paper's.",
    exponents=(16, 16, 16),
    layers=16,
    deep=5,
    collapse=(8, 12, 16),
    last_layer_shallow=(8, 12, 16),
    last_layer_deep=(4, 5, 6),
    uniform=(6, 8, 10),
    laws=(8, 12),
    last_token=RHM(n_c=12, v=12, m=3, L=3),
    octaves={FIXED_SET_CNN: (7, 13, 3), ONLINE_CNN: (10, 17, 3), TRANSFORMER: (10, 16, 2)},
)
MEDIUM = Scale(
    "medium",
    "Medium scale: m up to 100, as in the paper, but with 3 seeds unless a figure says otherwise.",
    exponents=(50, 100, 100),
    layers=50,
    deep=10,
    collapse=(10, 25, 50, 100),
    last_layer_shallow=(10, 25, 50),
    last_layer_deep=(6, 8, 10),
    uniform=(10, 16, 25),
    laws=(16, 24, 40),
    last_token=RHM(n_c=24, v=24, m=6, L=3),
    octaves={FIXED_SET_CNN: (12, 17, 3), ONLINE_CNN: (12, 21, 4), TRANSFORMER: (12, 20, 2)},
)
FULL = Scale(
    "paper",
    "The paper's sizes and numbers of instances.",
    exponents=(100, 100, 100),
    layers=100,
    deep=10,
    collapse=(10, 25, 50, 100),
    last_layer_shallow=(10, 25, 50),
    last_layer_deep=(6, 8, 10, 12),
    uniform=(10, 25, 50),
    laws=(25, 50),
    last_token=RHM(n_c=24, v=24, m=6, L=4),
    octaves={FIXED_SET_CNN: (12, 20, 5), ONLINE_CNN: (12, 26, 5), TRANSFORMER: (12, 25, 3)},
)
SCALES = {scale.name: scale for scale in (QUICK, MEDIUM, FULL)}
