"""Which column of a table is which, from the names that people give them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from zipf_rhm.empirics.sweeps.storage import SETTING_COLUMNS
from zipf_rhm.errors import InputError

SIZE = re.compile(
    r"(n|num|number|numberof|no|seen|total)?(train|training|data|dataset|sample)?(set|data)?"
    r"(p|n|d|size|sizes|samples?|examples|tokens|instances|points)(train|training|seen)?|(n|num)(train|data)"
)
QUALIFIERS = (
    "(test|testing|val|valid|validation|eval|dev|heldout|generali[sz]ation|classification"
    "|mean|avg|average|final|top1|rate|pct|percent)*"
)
ERROR = re.compile(
    f"{QUALIFIERS}(errors?|err|loss|eps|epsilon|\u03b5|risk|mse|rmse|nll|crossentropy|perplexity){QUALIFIERS}"
)
ACCURACY = re.compile(f"{QUALIFIERS}(accuracy|acc){QUALIFIERS}")
SEED = re.compile(r"(random)?(seed|state)(id)?|(trial|rep|repeat|replicate|repetition|fold)(id)?")
LABEL = re.compile(
    r"(model|method|learner|algorithm|arch|architecture|dataset|task|domain|curve|series|group)(name)?"
)
PERCENT = re.compile(r"%|pct|percent", re.IGNORECASE)


def key(name: str) -> str:
    """`name` without case, punctuation or a unit in brackets."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", name.casefold())


def is_measure(name: str) -> bool:
    return bool(ERROR.fullmatch(key(name)) or ACCURACY.fullmatch(key(name)))


def is_size(name: str) -> bool:
    return bool(SIZE.fullmatch(key(name)))


@dataclass(frozen=True)
class Wanted:
    """The columns that the user named. The others are recognised by their names."""

    size: str | None = None
    error: str | None = None
    accuracy: str | None = None
    seed: str | None = None
    by: Sequence[str] = ()

    def score_header(self, names: list[str]) -> int:
        """How many of the size and the error are among `names`."""
        roles = ((self.size, is_size), (self.error or self.accuracy, is_measure))
        return sum(
            any(recognise(name) or (given is not None and key(name) == key(given)) for name in names)
            for given, recognise in roles
        )


@dataclass(frozen=True)
class Columns:
    size: str
    measure: str
    is_accuracy: bool
    seed: str | None
    stopped_by: str | None
    by: list[str]
    settings: dict[str, str]  # our name -> the table's
    labels: list[str]  # such as "model": they separate curves unless they change with the size
    unused: list[str]


def listing(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:30]) + (", ..." if len(names) > 30 else "")


def identify(names: list[str], wanted: Wanted) -> Columns:
    if wanted.error and wanted.accuracy:
        raise InputError("both an error column and an accuracy column are named: give one of them.")
    free = list(names)

    def take(what: str, found: list[str], remedy: str) -> str | None:
        if len(found) > 1:
            raise InputError(f"the columns {listing(found)} could each be {what}: {remedy}.")
        if found:
            free.remove(found[0])
        return found[0] if found else None

    def named(name: str) -> str | None:
        # Exact case first: L is the depth, while l may be the layer.
        found = [c for c in free if c == name] or [c for c in free if key(c) == key(name) != ""]
        return take(repr(name), found, "rename one")

    def given(option: str, name: str) -> str:
        if (column := named(name.strip())) is None:
            raise InputError(
                f"--{option} {name!r} is not one of the remaining columns: choose from {listing(free)}."
            )
        return column

    def recognised(what: str, option: str, test: Callable[[str], object]) -> str | None:
        return take(what, [name for name in free if test(name)], f"choose one with --{option}")

    def required(what: str, option: str, test: Callable[[str], object]) -> str:
        if (column := recognised(what, option, test)) is None:
            raise InputError(
                f"none of the columns {listing(names)} is recognised as {what}: "
                f"name it with --{option}, or add a header line such as P,error."
            )
        return column

    size = wanted.size and given("size", wanted.size)
    measure = (wanted.error and given("error", wanted.error)) or (
        wanted.accuracy and given("accuracy", wanted.accuracy)
    )
    seed = wanted.seed and given("seed", wanted.seed)
    by = [given("by", name) for name in dict.fromkeys(wanted.by)]
    size = size or required("the size", "size", is_size)
    if not measure and {"error", "bayes_loss"} <= set(names):
        measure = named("error")
    measure = measure or required("the error", "error", is_measure)
    seed = seed or recognised("the seed", "seed", lambda name: SEED.fullmatch(key(name)))
    stopped_by = named("stopped_by")

    free += by
    settings = {name: column for name in SETTING_COLUMNS if (column := named(name))}
    if "layer" not in settings and "l" in free:
        settings["layer"] = free.pop(free.index("l"))
    rest = [name for name in free if name not in by]
    labels = [name for name in rest if LABEL.fullmatch(key(name))]
    if repeated := [name for name in (size, measure, *by, *labels) if names.count(name) > 1]:
        raise InputError(f"several columns are called {repeated[0]!r}: rename all but one.")
    is_accuracy = bool(wanted.accuracy or re.search(r"accuracy|(?<![a-z])acc(?![a-z])", measure.casefold()))
    unused = [name for name in rest if name not in labels and names.count(name) == 1]
    return Columns(size, measure, is_accuracy, seed, stopped_by, by, settings, labels, unused)
