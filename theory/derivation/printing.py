"""Single formulas and numbers, as LaTeX and as plain text."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import sympy as sp
from mpmath import mp
from sympy.printing.latex import LatexPrinter

from zipf_rhm.theory.symbolic.evaluation import Node, length
from zipf_rhm.theory.symbolic.nodes import AnyFails, Power
from zipf_rhm.theory.symbolic.sums import SumNode
from zipf_rhm.theory.symbolic.tail_share import Tail

MAX_LINES = 20
MAX_DIGITS, DIGITS = 30, 12
SIGNS = {
    "leq?": "<=",
    "geq?": ">=",
    "gg": ">>",
    "ll": "<<",
    "to": "->",
    "simeq": "~",
    "sim": "~",
    "neq?": "!=",
}


class Printer(LatexPrinter):  # type: ignore[misc]
    """SymPy's LaTeX, set as a mathematician would: upright labels, inline fractions in exponents."""

    def __init__(self) -> None:
        super().__init__({"ln_notation": True})

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        printed = super()._print_Symbol(symbol, style)
        return re.sub(r"_\{([a-zA-Z]{2,})", r"_{\\mathrm{\1}", printed)

    def _as_ordered_terms(self, total: sp.Add, order: str | None = None) -> list[sp.Expr]:
        terms = super()._as_ordered_terms(total, order)
        return positive_first(terms) if terms[0].as_coeff_Mul()[0].is_negative else list(terms)

    def _hprint_Function(self, name: str) -> str:
        # w' and w^(3) are letters, not operators.
        is_letter = re.fullmatch(r"[a-z]('*|\^\(\d+\))", name)
        return re.sub(r"\^(.*)", r"^{\1}", name) if is_letter else str(super()._hprint_Function(name))

    def _exponent(self, exponent: sp.Expr) -> str:
        sign = "-" if exponent.could_extract_minus_sign() and not exponent.is_Add else ""
        top, bottom = sp.fraction(-exponent if sign else exponent)
        if bottom == 1:
            return str(self._print(exponent))
        over = f"({self._print(top)})" if top.is_Add else self._print(top)
        under = f"({self._print(bottom)})" if bottom.is_Add or bottom.is_Mul else self._print(bottom)
        return f"{sign}{over}/{under}"

    def _print_Pow(self, power: sp.Pow) -> str:
        base, exponent = power.args
        if exponent in (sp.S.Half, -sp.S.Half, -1, 1) or (base.is_Function and exponent.is_Integer):
            return str(super()._print_Pow(power))
        simple = base.is_Symbol or (base.is_Integer and base.is_positive) or isinstance(base, sp.zeta)
        if not simple or "^" in (printed := self._print(base)):
            printed = rf"\left({self._print(base)}\right)"
        return f"{printed}^{{{self._exponent(exponent)}}}"

    def _print_exp(self, power: sp.exp, exp: str | None = None) -> str:
        printed = f"e^{{{self._exponent(power.args[0])}}}"
        if sp.count_ops(power.args[0]) > 8:
            printed = rf"\exp\left({self._print(power.args[0])}\right)"
        return printed if exp is None else rf"\left({printed}\right)^{{{exp}}}"

    def _print_Mul(self, product: sp.Mul) -> str:
        # A power such as x^(-alpha) reads better beside the fraction than under it.
        def stays_up(factor: sp.Expr) -> bool:
            return bool(factor.is_Pow and not factor.exp.is_Integer and factor.exp != -sp.S.Half)

        powers = [factor for factor in product.args if stays_up(factor)]
        if not powers or not any(factor.exp.could_extract_minus_sign() for factor in powers):
            return str(super()._print_Mul(product))
        rest = sp.Mul(*(factor for factor in product.args if not stays_up(factor)))
        front = {1: "", -1: "-"}.get(rest, rf"\left({self._print(rest)}\right)" if rest.is_Add else None)
        return r"\, ".join(
            [self._print(rest) if front is None else front, *map(self._print, powers)]
        ).removeprefix(r"\, ")


class PrintedSum(sp.Sum):  # type: ignore[misc]
    """To order the terms of a formula, SymPy evaluates each number in it, and its sums can take minutes."""

    is_number = False


def readable(expression: sp.Basic) -> sp.Basic:
    """With very long fractions as decimals, and with nodes in SymPy's own terms. Nothing is evaluated."""
    if expression.is_Rational and length(expression) > MAX_DIGITS:
        return expression.evalf(DIGITS)
    if isinstance(expression, Power):
        base, exponent = map(readable, expression.args)
        # As a name, a huge whole exponent cannot tempt a printer to multiply it out.
        name = sp.sign(exponent) * sp.Symbol(str(abs(exponent))) if exponent.is_Integer else exponent
        return sp.Pow(base, name, evaluate=False)
    if isinstance(expression, AnyFails):
        return readable(expression.definition(evaluate=False))
    if isinstance(expression, SumNode | Tail):
        return readable(expression.definition())
    arguments = tuple(map(readable, expression.args))
    if isinstance(expression, sp.Sum):
        return PrintedSum(*arguments)
    if arguments == expression.args:
        return expression
    if isinstance(expression, Node):
        return sp.Basic.__new__(type(expression), *arguments)
    if expression.is_Add or expression.is_Mul:
        return expression.func._from_args(arguments)
    return sp.Pow(*arguments, evaluate=False) if expression.is_Pow else expression.func(*arguments)


def positive_first(terms: Sequence[sp.Expr]) -> list[sp.Expr]:
    return sorted(terms, key=lambda term: bool(term.as_coeff_Mul()[0].is_negative))


def latex(expression: sp.Basic) -> str:
    return str(Printer().doprint(readable(sp.sympify(expression))))


def text(expression: sp.Basic) -> str:
    return str(readable(expression))


def number(value: sp.Expr, digits: int = 7) -> str:
    """A number in LaTeX that `plain` can read."""
    if value.is_Rational and max(abs(value.p), value.q) < 10**7:
        return str(value)
    if not value.is_comparable:
        return latex(value)
    real = mp.mpf(value.evalf(17))
    if real and abs(mp.mag(real)) > 10**7:
        return f"{'-' * (real < 0)}10^{{{number(sp.Float(mp.log10(abs(real))), digits)}}}"
    mantissa, _, exponent = mp.nstr(real, digits, min_fixed=-4, max_fixed=7).partition("e")
    mantissa = mantissa.removesuffix(".0")
    power = f"10^{{{int(exponent)}}}" if exponent else ""
    return power if power and mantissa == "1" else mantissa + (power and rf"\times {power}")


def plain(prose: str) -> str:
    """Prose without its LaTeX markup."""

    def unmark(match: re.Match[str]) -> str:
        math = re.sub(r"\\times 10\^\{(-?\d+)\}", r"e\1", match[1])
        math = re.sub(r"\\(left|right|mathrm|operatorname)\b|\\[,;]", "", math).replace(r"\infty", "inf")
        for command, sign in SIGNS.items():
            math = re.sub(rf"\\{command}\b", sign, math)
        while (simpler := re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"(\1)/(\2)", math)) != math:
            math = simpler
        math = math.translate(str.maketrans("{}", "()", "\\"))
        for _ in range(2):
            math = re.sub(r"(?<![\w)])\((\w+)\)|(?<=_)\((\w+)\)|\((\([^()]*\))\)", r"\1\2\3", math)
        return re.sub(r" +(?=\))|(?<= ) +", "", math)

    return re.sub(r"\$(.*?)\$", unmark, prose)


def width(printed: str) -> int:
    """Roughly the characters that a LaTeX formula is wide."""
    bare = re.sub(r"\\(left|right|limits|mathrm|operatorname)|\\,| ", "", printed)
    bare = re.sub(r"\\(?!frac)[a-zA-Z]+", "x", bare)
    while True:
        shorter = re.sub(r"[_^]\{([^{}]*)\}", lambda part: "x" * (2 * len(part[1]) // 3 or 1), bare)
        shorter = re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", lambda part: max(part.groups(), key=len), shorter)
        shorter = re.sub(r"(?<![_^}])(?<!\\frac)\{([^{}]*)\}", r"\1", shorter)
        if shorter == bare:
            return len(bare) + sum(map(bare.count, "+-"))
        bare = shorter


def lines(
    expression: sp.Basic, printer: Callable[[Any], str], size: Callable[[str], int], room: int
) -> list[str]:
    """A formula, broken between the terms of a sum so that its lines fit `room`.

    A sum that was left unevaluated keeps the order of its terms.
    """
    if not isinstance(expression, sp.Add):
        return [printer(expression)]
    in_order = (
        expression.args
        if expression != sp.Add(*expression.args)
        else positive_first(expression.as_ordered_terms())
    )
    rows: list[str] = []
    for position, term in enumerate(in_order):
        printed = printer(term)
        if rows:
            printed = f"- {printed[1:].lstrip()}" if printed[0] == "-" else f"+ {printed}"
        if rows and size(joined := f"{rows[-1]} {printed}") <= room:
            rows[-1] = joined
        elif len(rows) < MAX_LINES:
            rows.append(printed)
        else:
            rest = f"({len(in_order) - position} more terms)"
            return [*rows, f"+ ... {rest}" if printer is text else rf"+ \dots\ \text{{{rest}}}"]
    return rows
