"""What tells the curves of a table apart: their labels, and the families that may be collapsed."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

from zipf_rhm.theory.grammar.rhm import RHM
from zipf_rhm.validation.measured import UNNAMED, Family, Group, GroupValue
from zipf_rhm.validation.tables.models import LISTED_LAWS, RECIPE
from zipf_rhm.validation.tables.text import distinct_names

Traits = dict[str, GroupValue]

DEFAULT = "default"
# These may follow m in any way. The theory allows for n_c and v, one module has a fingerprint at each m, and
# the limits on steps and test sentences do not change what a finished run has learnt.
FOLLOWERS = ("n_c", "v", "fingerprint", "max_steps", "test_size")
YES_OR_NO = ("true", "false", "yes", "no", "none")


def peers(traits: Sequence[Traits], but_for: Collection[str]) -> Iterator[list[int]]:
    """The positions of the curves that are alike but for some columns."""
    found: dict[Hashable, list[int]] = {}
    for i, own in enumerate(traits):
        found.setdefault(tuple(item for item in own.items() if item[0] not in but_for), []).append(i)
    yield from found.values()


def traits_of(groups: Sequence[Group], defaults: Sequence[dict[str, Any]]) -> list[Traits]:
    """The groups, with each value that only follows m replaced by a word for how it does."""
    traits = [dict(group) for group in groups]
    for own in traits:
        # Release 0.1.0 wrote the fingerprint of a user's module into its name.
        if own.get("fingerprint") is None and "trainer_version" in own:
            own["network"], _, own["fingerprint"] = str(own.get("network")).partition("#")
    numbers = [n for n in RECIPE if n in traits[0] and not any(isinstance(t[n], str) for t in traits)]
    numbers = [name for name in (*numbers, "precision") if name in traits[0] and name not in FOLLOWERS]
    for members in peers(traits, ("m", *FOLLOWERS, *numbers)):
        for name in numbers:
            scale_setting([traits[i] for i in members], name, [defaults[i].get(name) for i in members])
    for members in peers(traits, ("m", *FOLLOWERS)):
        alike = [traits[i] for i in members]
        for name in FOLLOWERS:
            if name in alike[0] and isinstance(alike[0].get("m"), int):
                follows = len({(t["m"], t.get(name)) for t in alike}) == len({t["m"] for t in alike})
                for i, own in zip(members, alike, strict=True):
                    if follows or own[name] == defaults[i].get(name, own["m"]):
                        own[name] = DEFAULT
    return traits


def scale_setting(alike: list[Traits], name: str, defaults: list[Any]) -> None:
    """A setting is the same at every m if it has one value, is the default, or is in proportion to m."""
    at_default = [own[name] == default for own, default in zip(alike, defaults, strict=True)]
    values = [(own[name], own.get("m")) for own in alike]
    ratios = {
        v / m if isinstance(v, int | float) and isinstance(m, int) and v * m else None for v, m in values
    }
    if not all(at_default) and None not in ratios and len(ratios) == 1 < len({m for _, m in values}):
        for own in alike:
            own[name] = f"{next(iter(ratios)):g} m"
        return
    # A width of 256 at every m is one recipe, although it is the default at some m only.
    defaulted, chosen = (
        {own[name] for own, d in zip(alike, at_default, strict=True) if d == is_default}
        for is_default in (True, False)
    )
    if len(defaulted) > 1 or not defaulted <= chosen:
        for own, is_default in zip(alike, at_default, strict=True):
            own[name] = DEFAULT if is_default else own[name]


def phrase(name: str, value: GroupValue, rhm: RHM | None) -> str:
    """Words speak for themselves, and numbers get their column's name."""
    if name in LISTED_LAWS and rhm:
        return rhm.law_label
    if isinstance(value, float) or (isinstance(value, int) and value >= 1e6 and float(f"{value:g}") == value):
        return f"{name} = {value:g}"
    bare = isinstance(value, str) and name not in (*RHM.COLUMNS, "fingerprint")
    bare = bare and str(value).lower() not in YES_OR_NO and not (name in RECIPE and str(value)[0].isdigit())
    return str(value) if bare else f"{name} = {value}"


def describe(values: Group, shown: Sequence[str], rhm: RHM | None) -> str:
    return ", ".join(phrase(name, values[name], rhm) for name in shown if values.get(name) is not None)


def telling_columns(groups: Sequence[Group], traits: Sequence[Traits]) -> list[str]:
    """The columns that differ, less those that only follow from the others."""

    def count(rows: Sequence[Group], *columns: str) -> int:
        return len({tuple(row.get(name) for name in columns) for row in rows})

    varying = [name for name in traits[0] if count(traits, name) > 1]
    varying = [name for name in varying if name not in groups[0] or count(groups, name) > 1]
    if count(traits, "protocol", "task", "trainer_version") == count(traits, "protocol", "task"):
        return [name for name in varying if name != "trainer_version"]
    return varying


def labels_and_families(
    groups: Sequence[Group], models: Sequence[RHM | None], defaults: Sequence[dict[str, Any]]
) -> tuple[list[str], list[tuple[str, Family]]]:
    """The columns that tell the curves apart, and the label and the family of each curve."""
    traits = traits_of(groups, defaults)
    telling = telling_columns(groups, traits)
    shown = telling or [name for name in ("m", "L", "a", *LISTED_LAWS) if name in traits[0]]
    labels, keys, families = [], [], dict[Hashable, str]()
    shared = [name for name in telling if name != "m"]
    for group, own, rhm in zip(groups, traits, models, strict=True):
        chosen = [name for name in shown if own[name] != DEFAULT or group.get(name) == DEFAULT]
        values = {name: own[name] if name == "network" else group.get(name, own[name]) for name in shown}
        labels.append(describe(values, chosen, rhm) or describe(values, shown, rhm) or UNNAMED)
        keys.append(
            frozenset((name, value) for name, value in own.items() if name != "m" and value is not None)
        )
        family = describe(own, [name for name in shared if name in chosen], rhm)
        families.setdefault(keys[-1], family or ("default settings" if shared else ""))
    named = dict(zip(families, distinct_names(families.values()), strict=True))
    return telling, [
        (label, Family(key, named[key])) for label, key in zip(distinct_names(labels), keys, strict=True)
    ]
