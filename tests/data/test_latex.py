import re
import shutil
import string
import subprocess

import numpy as np
import polars as pl
import pytest
from matplotlib.mathtext import MathTextParser

from specc.data.expressions.checks import ALLOWED
from specc.data.expressions.engine import evaluate
from specc.data.expressions.latex import latex, size_of
from specc.data.expressions.rounding import shortened
from specc.data.expressions.syntax import to_tree
from specc.quoting import sql_name, sql_text

PRINTED = {
    "a - (b - c)": r"a - \left(b - c\right)",
    "a + (b - c)": "a + b - c",
    "a + (-2.5) * b": r"a - 2.5\,b",
    "a + (-b + c)": "a - b + c",
    "a - (-b)": r"a - \left(-b\right)",
    "(-a + b) * c": r"\left(-a + b\right)\,c",
    "(-a + b) / c": r"\frac{-a + b}{c}",
    "-(a + b) / c": r"-\frac{\left(a + b\right)}{c}",
    "a * (-2)": r"a\,\left(-2\right)",
    "a * 2": r"a \cdot 2",
    "(-a)^2": r"\left(-a\right)^{2}",
    "-(a^2)": "-a^{2}",
    "(a^b)^c": r"\left(a^{b}\right)^{c}",
    "(a / b)^(1 / 3)": r"\left(\frac{a}{b}\right)^{1/3}",
    "a^(b / c * d)": r"a^{\left(b/c\right)\,d}",
    "pow(rho_l * f_c, 0.5)": r"\sqrt{\rho_{l}\,f_{c}}",
    "1.23456789e-7 * x1": r"1.235 \times 10^{-7}\,x_{1}",
    "a / 1000000 + 9.80665": r"\frac{a}{10^{6}} + 9.80665",
    "least(2, fly_ash * V_test)": r"\min\left(2,\ \mathrm{fly\_ash} \cdot V_{\mathrm{test}}\right)",
    "2 * CASE WHEN k = 'x' THEN 1 ELSE 0 END": r"2\,\left[k = \mathrm{x}\right]",
    "2 * if(a < 1, b, c)": r"2\,\left(b\mathrm{\ if\ }a < 1;\ c\mathrm{\ otherwise}\right)",
    "2 * (k = 1)::DOUBLE": r"2\,\left[k = 1\right]",
    "a BETWEEN 1 AND 2": r"1 \leq a \leq 2",
}
ODD = [*string.punctuation, string.punctuation, r"\input{x}", "é中λΩ µ°²ß\n", "Δ_σ", "a__b", "a_", "ς", "''"]
CALLS = [f"{sql_name(name)}({given})" for name in sorted(ALLOWED) for given in ("a", "a, b")]
OTHERS = [
    *(f"{sql_name(text)}^2 = {sql_text(text)}" for text in ODD),
    *(call for call in CALLS if not to_tree(f"SELECT {call}")["error"]),
    "position('a' IN k) + nullif(a, b)",
    "pi() * a % 2 + abs(a)^2 + floor(a) * cbrt(abs(b))^2 + a::INTEGER + coalesce(a::DOUBLE, NULL)",
    "NOT (a IN (1, 2) OR b NOT IN ('') AND c IS NULL) OR d IS NOT NULL OR a NOT BETWEEN 1 AND 2",
    "CASE k WHEN 1 THEN a <> b WHEN 2 THEN a IS DISTINCT FROM b WHEN 3 THEN k LIKE 'a%' END",
    "a[1] >= DATE '2024-01-31' + INTERVAL 1 DAY AND a IS NOT DISTINCT FROM true",
]


@pytest.mark.parametrize(("expression", "expected"), PRINTED.items())
def test_an_expression_is_set_as_a_person_would(expression, expected):
    assert latex(expression) == expected


def test_columns_can_have_other_symbols():
    assert latex("ratio * d", {"ratio": r"\rho_{l}"}) == r"\rho_{l}\,d"


def test_size_counts_columns_and_operations_but_no_constants():
    assert [size_of(one) for one in ("2 * a^(1 / 3) * b", "x^(1 + 0.2 * ln(y / 30))", "5")] == [3, 4, 1]


def test_constants_keep_the_digits_that_cancelling_terms_need():
    rows = pl.DataFrame({"year": np.arange(1990.0, 2020)})
    expression = "1.23456789 * year - 2450.987654"
    assert shortened(expression) == "1.235 * year - 2451.0"
    short = shortened(expression, rows)
    assert len(short) < len(expression)
    np.testing.assert_allclose(evaluate(short, rows), evaluate(expression, rows), rtol=0.005)


def test_rounding_leaves_names_and_text_alone():
    expression = """"1.23456789" + x1234567e1 + len('1.23456789')"""
    assert shortened(expression) == expression


def test_matplotlib_sets_every_function_and_any_text():
    parser = MathTextParser("path")
    # Functions that are set by their upright names differ only in those letters.
    shapes = {re.sub(r"mathrm\{\w+\}", "", text): text for text in map(latex, [*PRINTED, *OTHERS])}
    for text in shapes.values():
        parser.parse(f"${text}$")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed.")
def test_latex_sets_every_function_and_any_text(tmp_path):
    body = "\n\n".join(f"${latex(expression)}$" for expression in [*PRINTED, *OTHERS])
    (tmp_path / "all.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]
