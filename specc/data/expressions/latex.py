"""An expression as mathematics, in what both plain LaTeX and matplotlib's mathtext can set."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import IntEnum, auto

import polars as pl

from specc.data.expressions.rounding import shortened
from specc.data.expressions.symbols import symbol, upright
from specc.data.expressions.syntax import Node, children, function_name, literal_of, tree_of


class _Binding(IntEnum):
    """How tightly a part holds together. It gets brackets in a place that asks for more."""

    CHOICE = auto()
    OR = auto()
    AND = auto()
    RELATION = auto()
    SUM = auto()
    PRODUCT = auto()
    POWER = auto()
    ATOM = auto()


_RELATIONS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": r"\neq",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_LESSTHANOREQUALTO": r"\leq",
    "COMPARE_GREATERTHANOREQUALTO": r"\geq",
    "COMPARE_NOT_DISTINCT_FROM": r"\equiv",
    "COMPARE_DISTINCT_FROM": r"\ \mathrm{is\ not}\ ",
}
_POWERS = ("^", "**", "pow", "power")
_SETS = {"COMPARE_IN": r"\in", "COMPARE_NOT_IN": r"\notin"}
_STATES = {"OPERATOR_IS_NULL": " is missing", "OPERATOR_IS_NOT_NULL": " is known"}
_FENCES = {
    "abs": (r"\left|", r"\right|"),
    "floor": (r"\left\lfloor ", r"\right\rfloor "),
    "ceil": (r"\left\lceil ", r"\right\rceil "),
    "ceiling": (r"\left\lceil ", r"\right\rceil "),
    "sqrt": (r"\sqrt{", "}"),
    "cbrt": (r"\sqrt[3]{", "}"),
}
_FUNCTIONS = {
    **{name: "\\" + name for name in ("exp", "ln", "sin", "cos", "tan", "cot", "sinh", "cosh", "tanh")},
    **{"a" + name: r"\arc" + name for name in ("sin", "cos", "tan")},
    "least": r"\min",
    "greatest": r"\max",
    "log10": r"\log_{10}",
    "log2": r"\log_{2}",
    "gamma": r"\Gamma",
}
_OPERATORS = {
    "%": "mod",
    "||": "concat",
    "~~": "like",
    "!~~": "not like",
    "~~*": "ilike",
    "!~~*": "not ilike",
    "~~~": "glob",
    "^@": "starts with",
}


@dataclass(frozen=True)
class _Part:
    text: str
    binding: _Binding = _Binding.ATOM
    negative: bool = False
    """A leading minus is kept apart, so that adding a negative term prints as a subtraction."""

    def __str__(self) -> str:
        return "-" * self.negative + self.text

    def within(self, binding: _Binding) -> str:
        own = min(self.binding, _Binding.SUM) if self.negative else self.binding
        return str(self) if own >= binding else _bracketed(str(self))


def latex(expression: str, symbols: Mapping[str, str] | None = None, rows: pl.DataFrame | None = None) -> str:
    """`symbols` has the LaTeX of the columns that are not set as their names are.

    Constants have four digits, or as many as keep the values for `rows` from changing noticeably.
    """
    return str(_Printer(symbols or {}).part(tree_of(shortened(expression, rows))))


def size_of(expression: str) -> int:
    """The number of columns and operations. A part carries its constants, so `2 * a^1.5 * b` has 3."""
    return max(1, _size(tree_of(expression)))


def _size(node: Node) -> int:
    sizes = [size for child in children(node) if (size := _size(child))]
    if not sizes:
        return int(node["class"] == "COLUMN_REF")
    is_arithmetic = function_name(node) in {"+", "-", "*", "/", *_POWERS}
    return sum(sizes) + (len(sizes) > 1 or not is_arithmetic)


@dataclass(frozen=True)
class _Printer:
    symbols: Mapping[str, str]
    in_exponent: bool = False

    def part(self, node: Node) -> _Part:
        if node["class"] == "COLUMN_REF":
            name = node["column_names"][-1]
            return _Part(self.symbols.get(name) or symbol(name))
        if node["class"] == "CONSTANT":
            return _constant(node)
        if node["class"] == "CAST":
            inner, kind = self.part(node["child"]), node["type_expr"].get("type_name", "cast").lower()
            if inner.binding == _Binding.RELATION and kind in {"double", "integer", "int"}:
                return _Part(rf"\left[{inner}\right]")
            return inner if kind in {"double", "float", "real"} else _call(upright(kind), [inner])
        name, inside = function_name(node), list(children(node))
        if name in _POWERS and len(inside) == 2:
            return _power(self.part(inside[0]), replace(self, in_exponent=True).part(inside[1]))
        parts = list(map(self.part, inside))
        if node["class"] == "CASE" or (name == "if" and len(parts) == 3):
            return _choice(parts)
        return self._function(name, parts) if name else _operator(node["type"], parts)

    def _function(self, name: str, parts: Sequence[_Part]) -> _Part:
        match name, parts:
            case "+", [only]:
                return only
            case "-", [only]:
                return _Part(only.within(_Binding.PRODUCT), _Binding.PRODUCT, negative=True)
            case "+" | "-", [left, right]:
                return _sum(left, name, right)
            case "*", [left, right]:
                return _product(left, right)
            case "/", [left, right] if self.in_exponent:
                text = f"{_unsigned(left).within(_Binding.PRODUCT)}/{right.within(_Binding.POWER)}"
                # It counts as a sum, since a factor after it would be read as part of the divisor.
                return _signed(text, _Binding.SUM, left)
            case "/", [left, right]:
                return _signed(rf"\frac{{{_unsigned(left)}}}{{{right}}}", _Binding.POWER, left)
            case "pi", []:
                return _Part(r"\pi")
            case "log", [base, value]:
                return _call(rf"\log_{{{base}}}", [value])
            case _, [only] if name in _FENCES:
                return _Part(str(only).join(_FENCES[name]))
        return _call(_FUNCTIONS.get(name) or upright(_OPERATORS.get(name, name)), parts)


def _constant(node: Node) -> _Part:
    text = literal_of(node, "INTEGER", "NUMERIC")
    if text is None:
        missing = node["literal"]["kind"] == "NULL_LITERAL"
        return _Part(upright("missing" if missing else node["literal"]["text"]))
    number = Decimal(text).normalize()
    size, power, negative = abs(number), number.adjusted(), number < 0
    if -4 < power < 5 or (power > 0 and len(number.as_tuple().digits) > power):
        return _Part(f"{size:f}", negative=negative)
    if (factor := size.scaleb(-power)) == 1:
        return _Part(f"10^{{{power}}}", _Binding.POWER, negative)
    return _Part(rf"{factor:f} \times 10^{{{power}}}", _Binding.PRODUCT, negative)


def _bracketed(text: str) -> str:
    return rf"\left({text}\right)"


def _call(name: str, arguments: Sequence[_Part]) -> _Part:
    # A choice has commas of its own.
    return _Part(name + _bracketed(r",\ ".join(one.within(_Binding.OR) for one in arguments)), _Binding.POWER)


def _unsigned(part: _Part) -> _Part:
    """Without a minus that covers the whole of it. That of a sum covers only the first term."""
    return replace(part, negative=False) if part.binding > _Binding.SUM else part


def _signed(text: str, binding: _Binding, first: _Part) -> _Part:
    """Puts back the minus that `_unsigned` took from the first factor."""
    return _Part(text, binding, first.negative and first.binding > _Binding.SUM)


def _sum(left: _Part, sign: str, right: _Part) -> _Part:
    if sign == "-":
        rest = f"- {right.within(_Binding.PRODUCT)}"
    else:
        rest = f"- {right.text}" if right.negative else f"+ {right.within(_Binding.SUM)}"
    return _Part(f"{replace(left, negative=False).within(_Binding.SUM)} {rest}", _Binding.SUM, left.negative)


def _product(left: _Part, right: _Part) -> _Part:
    first, second = _unsigned(left).within(_Binding.PRODUCT), right.within(_Binding.PRODUCT)
    # Side by side, two numbers or words would read as one, and a number with a fraction as a mixed number.
    is_number = re.fullmatch(r"[\d.]+( \\times 10\^\{-?\d+\})?", first)
    after_word = re.search(r"(?<![{,])\\mathrm\{[^{}]*\}$", first)
    needs_dot = bool(re.match(r"\d|\\frac\{\d", second) or after_word)
    needs_dot = needs_dot or (second.startswith(r"\mathrm") and not is_number)
    return _signed(first + (r" \cdot " if needs_dot else r"\,") + second, _Binding.PRODUCT, left)


def _power(base: _Part, exponent: _Part) -> _Part:
    if str(exponent) in {"0.5", "1/2"}:
        return _Part(rf"\sqrt{{{base}}}")
    return _Part(f"{base.within(_Binding.ATOM)}^{{{exponent}}}", _Binding.POWER)


def _choice(parts: Sequence[_Part]) -> _Part:
    """From conditions and their values in turn, and then the value for all other rows."""
    if list(map(str, parts[1:])) == ["1", "0"]:
        return _Part(rf"\left[{parts[0]}\right]")
    texts = [part.within(_Binding.OR) for part in parts]
    cases = [value + upright(" if ") + when for when, value in zip(texts[:-1:2], texts[1::2], strict=True)]
    return _Part(r";\ ".join([*cases, texts[-1] + upright(" otherwise")]), _Binding.CHOICE)


def _operator(kind: str, parts: Sequence[_Part]) -> _Part:
    if kind in {"CONJUNCTION_AND", "CONJUNCTION_OR"}:
        binding = _Binding[kind.removeprefix("CONJUNCTION_")]
        # Few readers know that `and` binds more tightly than `or`, so a mix of them has brackets.
        texts = [part.within(_Binding.RELATION) for part in parts]
        return _Part(upright(f" {binding.name.lower()} ").join(texts), binding)
    texts = [part.within(_Binding.SUM) for part in parts]
    if kind in _RELATIONS:
        text = f" {_RELATIONS[kind]} ".join(texts)
    elif kind in _SETS:
        text = rf"{texts[0]} {_SETS[kind]} \left\{{{', '.join(texts[1:])}\right\}}"
    elif kind in _STATES:
        text = texts[0] + upright(_STATES[kind])
    elif kind == "COMPARE_BETWEEN":
        text = rf"{texts[1]} \leq {texts[0]} \leq {texts[2]}"
    else:
        return _call(upright(kind.removeprefix("OPERATOR_").lower()), parts)
    return _Part(text, _Binding.RELATION)
