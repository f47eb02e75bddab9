"""DuckDB's functions of numbers, on traced values."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from specc.exporting.columns import Numbers
from specc.exporting.expressions.logic import Computed, any_missing, verdict
from specc.exporting.operations import where
from specc.exporting.vector import Vector

# Lanczos's coefficients for g = 7, which give the gamma function to about 15 digits.
_LANCZOS = (
    *(0.99999999999980993, 676.5203681218851, -1259.1392167224028, 771.32342877765313),
    *(-176.61502916214059, 12.507343278686905, -0.13857109526572012, 9.9843695780195716e-6),
    1.5056327351493116e-7,
)


def _half_away(x: Vector) -> Vector:
    return where(abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


def _to_digits(whole: Callable[[Any], Vector]) -> Callable[..., Vector]:
    def rounded(x: Vector, digits: Vector | None = None) -> Vector:
        if digits is None:
            return whole(x)
        # Powers of ten are rounded, since JavaScript's can be off in the last bit.
        power = np.rint(10.0 ** abs(digits))
        result = where(digits < 0, whole(x / power) * power, whole(x * power) / power)
        return where(np.isfinite(result), result, where(np.isfinite(x) & (digits < 0), 0, x + 0 * digits))

    return rounded


def _even(x: Vector) -> Vector:
    return where(x < 0, -2, 2) * np.ceil(abs(x) / 2)


def _log_gamma(x: Vector) -> Vector:
    z = where(x < 0.5, -x, x - 1)
    series = _LANCZOS[0] + (np.array(_LANCZOS[1:]) / (z + np.arange(1, len(_LANCZOS)))).sum()
    direct = np.log(np.sqrt(2 * np.pi) * series) + (z + 0.5) * np.log(z + 7.5) - (z + 7.5)
    reflected = np.log(np.pi / abs(np.sin(np.pi * (x - np.rint(x))))) - direct
    exact = where(np.isinf(x), np.inf, where((x == 1) | (x == 2), 0, direct))
    return where((x < 0.5) & np.isfinite(x), reflected, exact)


def _gamma(x: Vector) -> Vector:
    size = np.exp(_log_gamma(x))
    signed = where((x < 0) & (np.fmod(np.floor(x), 2) != 0), -size, size)
    return where(x == np.floor(x), where(x < 0, np.nan, where(x == 0, 1 / x, np.rint(size))), signed)


_KEEP_WHOLE: dict[str, Callable[..., Vector]] = {
    "+": lambda x, y=None: x if y is None else x + y,
    "-": lambda x, y=None: -x if y is None else x - y,
    "*": operator.mul,
    "%": np.fmod,
    "mod": np.fmod,
    "abs": abs,
    "round": _to_digits(_half_away),
    "round_even": _to_digits(np.rint),
    "trunc": _to_digits(np.trunc),
    "factorial": lambda x: _gamma(x + 1),
}
_GIVE_FLOATS: dict[str, Callable[..., Vector]] = {
    "/": operator.truediv,
    "ln": np.log,
    "log": lambda base, x: np.log10(x) / np.log10(base),
    "ceiling": np.ceil,
    "cot": lambda x: 1 / np.tan(x),
    "degrees": lambda x: x * (180 / np.pi),
    "radians": lambda x: x * (np.pi / 180),
    "fmod": lambda x, y: x - y * np.floor(x / y),
    "even": _even,
    "gamma": _gamma,
    "lgamma": _log_gamma,
    **dict.fromkeys(("^", "**", "pow", "power"), operator.pow),
    **{name: getattr(np, name) for name in ("sqrt", "cbrt", "exp", "log2", "log10", "floor", "ceil")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
}
_TESTS = {"isfinite": np.isfinite, "isinf": np.isinf, "isnan": np.isnan}

FUNCTIONS = frozenset([*_KEEP_WHOLE, *_GIVE_FLOATS, *_TESTS, "sign"])


def calculated(name: str, arguments: Sequence[Numbers]) -> Numbers:
    """The result of one of the `FUNCTIONS`."""
    null, values = any_missing(arguments), [argument.values for argument in arguments]
    if name in _TESTS:
        return verdict(where(null, np.nan, _TESTS[name](values[0])))
    if name == "sign":
        return Numbers(where(null, np.nan, (values[0] > 0) - (values[0] < 0)), pl.Int64(), (-1, 0, 1))
    function = (_KEEP_WHOLE | _GIVE_FLOATS)[name]
    result = function(*values)
    if function is operator.pow:
        # Only here can a gap give a number, as 1 to any power is 1.
        result = where(null, np.nan, result)
    if name in _KEEP_WHOLE and not any(argument.dtype.is_float() for argument in arguments):
        # Whole numbers have no -0, which would turn the sign of an infinite quotient.
        return Numbers(result + 0, pl.Int64())
    return Computed(result, pl.Float64(), null=null)
