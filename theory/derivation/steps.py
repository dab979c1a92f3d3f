"""An argument as a sequence of named steps, each of which can be checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import sympy as sp

from zipf_rhm.errors import InputError, require_choice
from zipf_rhm.theory.derivation import rendering
from zipf_rhm.theory.derivation.checks import Check
from zipf_rhm.theory.derivation.printing import latex, number
from zipf_rhm.theory.symbolic.nodes import substitute

Status = Literal["exact", "asymptotic", "heuristic"]  # from the strongest to the weakest


def equal(left: sp.Basic, right: sp.Basic) -> sp.Basic:
    """A line of working, which SymPy is not to decide."""
    return sp.Eq(left, right, evaluate=False)


class Near(sp.Basic):  # type: ignore[misc]
    """A line of working that holds in a limit."""

    rel_op = "~"
    lhs = property(lambda self: self.args[0])
    rhs = property(lambda self: self.args[1])


def near(left: sp.Expr, right: sp.Expr) -> sp.Basic:
    return Near(left, right)


def in_order(terms: Iterable[sp.Expr]) -> sp.Expr:
    """A sum that is printed with its terms as they come."""
    return sp.Add(*(term for term in terms if term != 0), evaluate=False)


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


@dataclass(frozen=True, kw_only=True)
class Step:
    """The claim `symbol = expression`, reached by the lines of `working`.

    `method` is how the step follows from those that it rests on: exactly, in a stated limit, or by a new
    assumption about learning. It rests on the steps that define its symbols, and on those named in
    `rests_on`. A `Derivation` completes that list, and sets `inherited` to the weakest status in it.

    `equation` is the place in the paper, such as "Eq. 6", and `paper` is what the paper prints for the same
    quantity, where that differs. `abbreviations` only shorten the printed formula. In `text` and
    `assumptions`, simple LaTeX may stand between $ signs.
    """

    name: str
    text: str
    symbol: sp.Expr
    expression: sp.Expr
    method: Status
    checks: tuple[Check, ...]
    working: tuple[sp.Basic, ...] = ()
    rests_on: tuple[str, ...] = ()
    inherited: Status = "exact"
    assumptions: tuple[str, ...] = ()
    equation: str | None = None
    paper: sp.Expr | None = None
    abbreviations: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("method", self.method, get_args(Status))
        if not self.checks:
            raise InputError(f"the step {self.name!r} has no checks: give at least one Check.")

    @property
    def status(self) -> Status:
        """The weaker of `method` and `inherited`."""
        return max(self.method, self.inherited, key=get_args(Status).index)

    @cached_property
    def values(self) -> tuple[sp.Expr, ...]:
        """The expression at the point of each check."""
        return tuple(check.value(self.expression) for check in self.checks)

    @cached_property
    def failures(self) -> tuple[int, ...]:
        """The positions of the checks that fail."""
        return tuple(i for i, check in enumerate(self.checks) if not check.accepts(self.values[i]))

    @property
    def passed(self) -> bool:
        return not self.failures

    def _check_sentences(self) -> Iterator[str]:
        index = next(iter(self.failures), 0)
        check, count = self.checks[index], len(self.checks)
        routes = listed(dict.fromkeys(each.against for each in self.checks))
        if self.failures:
            yield f"Check FAILED at {len(self.failures)} of {count} points, against {check.against}."
        else:
            special = dict.fromkeys(each.where for each in self.checks if each.where)
            points = f" at {count} points" * (count > 1)
            yield f"Checked against {routes}{points}{f', including {listed(special)}' if special else ''}."
        point = ", ".join(f"${latex(y)} = {number(sp.sympify(x), 4)}$" for y, x in check.at.items())
        reference = check.value(check.reference)
        if check.bound:
            yield f"At {point} it gives ${number(self.values[index])}$, to bound ${number(reference)}$."
            return
        allowed = f", with ${number(check.value(check.tolerance), 2)}$ allowed" if check.tolerance else ""
        yield (
            f"{f'At {point} it' if point else 'It'} gives ${number(self.values[index])}$, "
            f"against ${number(reference)}${allowed}."
        )
        if self.paper is not None:
            yield f"There the paper's form gives ${number(check.value(self.paper))}$."

    def section(self, numbers: Mapping[str, int] | None = None) -> rendering.Section:
        """What is printed. `numbers` gives the position of each step in its derivation."""
        status = (
            self.status if self.status == self.method else f"{self.status}; the step itself is {self.method}"
        )
        notes = [f"Assumes: {'; '.join(self.assumptions)}."] if self.assumptions else []
        if self.rests_on:
            names = [str(numbers[name]) if numbers else f"'{name}'" for name in self.rests_on]
            notes.append(f"Rests on step{'s' * (len(names) > 1)} {listed(names)}.")
        return rendering.Section(
            number=numbers[self.name] if numbers else None,
            heading=self.name,
            label="; ".join(filter(None, (status, self.equation and f"paper's {self.equation}"))),
            text=self.text,
            working=self.working,
            symbol=self.symbol,
            approximate=self.method == "asymptotic",
            expression=substitute(self.expression, self.abbreviations)
            if self.abbreviations
            else self.expression,
            paper=self.paper,
            notes=(*notes, *self._check_sentences()),
        )

    def __str__(self) -> str:
        return rendering.section_as_text(self.section())

    __repr__ = __str__

    def _repr_markdown_(self) -> str:
        return rendering.section_as_markdown(self.section())


def linked(steps: Iterable[Step]) -> tuple[Step, ...]:
    """The steps, each knowing the earlier ones that it rests on and their weakest status."""
    done: dict[str, Step] = {}
    defined_by: dict[sp.Basic, str] = {}
    for step in steps:
        if step.name in done:
            raise InputError(f"two steps are named {step.name!r}: give each its own name.")
        for name in step.rests_on:
            require_choice(f"the step before {step.name!r}", name, done)
        used = set().union(*(line.free_symbols for line in (step.expression, *step.working)))
        used -= {step.symbol} - step.expression.free_symbols
        names = {defined_by[symbol] for symbol in used & defined_by.keys()} | set(step.rests_on)
        statuses: list[Status] = ["exact", *(done[name].status for name in names)]
        done[step.name] = replace(
            step,
            rests_on=tuple(name for name in done if name in names),
            inherited=max(statuses, key=get_args(Status).index),
        )
        defined_by[step.symbol] = step.name
    return tuple(done.values())


@dataclass(frozen=True)
class Derivation:
    """Steps in order. `derivation["threshold"]` and `derivation[0]` both give a `Step`.

    `conclusion` says what was found, and is printed before the steps.
    """

    title: str
    steps: tuple[Step, ...]
    introduction: str = ""
    conclusion: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", linked(self.steps))

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, key: int | str) -> Step:
        if not isinstance(key, str):
            return self.steps[key]
        by_name = {step.name: step for step in self}
        require_choice("step", key, by_name)
        return by_name[key]

    def expanded(self, key: int | str) -> sp.Expr:
        """A step's expression, with each symbol that an earlier step defines replaced by its definition."""
        step = self[key]
        expression = step.expression
        for earlier in reversed(self.steps[: self.steps.index(step)]):
            expression = substitute(expression, {earlier.symbol: earlier.expression})
        return expression

    @property
    def assumptions(self) -> tuple[str, ...]:
        """Everything that any step assumes."""
        return tuple(dict.fromkeys(assumption for step in self for assumption in step.assumptions))

    @property
    def passed(self) -> bool:
        return all(step.passed for step in self)

    def render(self, format: str = "text") -> str:
        """The derivation as `text`, as a complete `latex` document, or as `markdown`."""
        require_choice("format", format, rendering.FORMATS)
        numbers = {step.name: position for position, step in enumerate(self, 1)}
        failed = [str(numbers[step.name]) for step in self if not step.passed]
        warning = f"Do not rely on this: the checks of step {listed(failed)} FAILED." if failed else ""
        paragraphs = tuple(filter(None, (warning, self.conclusion, self.introduction)))
        return rendering.FORMATS[format](self.title, paragraphs, [step.section(numbers) for step in self])

    def __repr__(self) -> str:
        return self.render("text")

    def _repr_markdown_(self) -> str:
        return self.render("markdown")
