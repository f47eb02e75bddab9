"""Traced expressions against DuckDB, on the same rows."""

import datetime as dt
import random
import re

import numpy as np
import polars as pl
import pytest

from specc.columns import numbers
from specc.data.expressions.checks import ARITHMETIC, FINITENESS
from specc.data.expressions.engine import Sql, computed, without_non_finite
from specc.exporting.columns import Text, input_columns
from specc.exporting.expressions.arithmetic import FUNCTIONS
from specc.exporting.expressions.tracing import traced
from specc.exporting.operations import join
from specc.exporting.vector import NotExportable
from tests.browser import evaluate


def drawn(rows=150):
    pick = random.Random(0).choices
    floats = [0.0, 1.0, -1.0, 0.5, 2.5, -2.5, 3.5, 0.285, -7.25, 28.0, 1234.5, None]
    days = [dt.date(1899, 12, 25) + dt.timedelta(day) for day in pick(range(75_000), k=rows - 4)]
    days += [dt.date(2000, 2, 29), dt.date(1900, 3, 1), dt.date(2024, 12, 31), None]
    return pl.DataFrame(
        {
            "a": pick(floats, k=rows),
            "A": pick(floats, k=rows),
            "n": pick([0, 1, 2, -3, 7, 25, -15, None], k=rows),
            "flag": pick([True, False, None], k=rows),
            "mode": pick(["shear", "flexure", "Bond-2", "it's", None], k=rows),
            "other": pick(["shear", "none", None], k=rows),
            "series": pick(["1.1", "1.10", "3", None], k=rows),
            "cast_on": days,
            "tested": [
                day and dt.datetime.combine(day, dt.time(at % 24, at % 60, 7))
                for at, day in enumerate(days[::-1])
            ],
        }
    )


ROWS = drawn()
COLUMNS = input_columns(ROWS)


def answers(texts, rows, columns=COLUMNS, sqls=None):
    """For each expression: DuckDB's column and the browser's as numbers, and the rows that are refused."""
    expected, outputs = {}, {}
    for text in texts:
        sql = (sqls or {}).get(text)
        values, result = without_non_finite(computed(text, rows, sql).values), traced(text, columns, sql)
        if isinstance(result.column, Text):
            known = values.drop_nulls().unique().sort().to_list()
            values = pl.Series([None if one is None else known.index(one) for one in values], dtype=pl.Int64)
        expected[text] = numbers(values)
        found = result.column.among(known) if isinstance(result.column, Text) else result.column.values
        outputs[text] = join([found, join([0, *(holds for _, holds in result.refusals)]).any()])
    given = {name: own if own.dtype == pl.String else numbers(own) for name, own in rows.to_dict().items()}
    found = evaluate(outputs, given)
    return [(text, expected[text], found[text][:, 0], found[text][:, 1] == 1) for text in expected]


def assert_same(texts, rows=ROWS, **options):
    for text, expected, found, refused in answers(texts, rows, **options):
        assert not refused.any(), text
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-13, err_msg=text)


def test_every_function_of_numbers_gives_what_duckdb_gives():
    assert FUNCTIONS >= ARITHMETIC | FINITENESS
    signs, pairs = {"+", "-", "*", "/", "%", "^", "**"}, {"atan2", "fmod", "log", "mod", "pow", "power"}
    texts = [f"a {sign} A" for sign in sorted(signs)] + [f"{name}(a, A)" for name in sorted(pairs)]
    texts += [f"{name}(a / A)" for name in sorted(FUNCTIONS - signs - pairs - {"factorial", "round_even"})]
    for name in ("round", "round_even", "trunc"):
        texts += [f"{name}(a, 2)", f"{name}(a, 0)", f"{name}(n, -1)", f"{name}(a / A, n::INTEGER)"]
    assert_same(
        [*texts, "factorial(abs(n)::INTEGER)", "exp(-1 / a)", "atan(1 / -n)", "n % (n - 1)", "pi() * a"]
    )


def random_expression(pick, kind, depth):
    """Only of operations that round alike everywhere, since a comparison would magnify the last bit."""
    leaves = {
        "N": ["a", "A", "n", "a", "A", "n", "0", "2", "2.5", "(-1)"],
        "B": ["flag", "(a > 0)", "(mode = 'shear')"],
        "T": ["mode", "other", "'shear'", "'new'"],
    }
    forms = {
        "N": "(N + N);(N - N);(N * N);(N / N);(N / N);(N % N);abs(N);sqrt(N);round(N);floor(N);sign(N);"
        "least(N, N);greatest(N, N, N);coalesce(N, N);nullif(N, N);if(B, N, N);CASE WHEN B THEN N END;"
        "CASE WHEN B THEN N WHEN B THEN N ELSE N END;TRY_CAST(N AS INTEGER);B::DOUBLE;length(T)",
        "B": "(N < N);(N >= N);(N = N);(N <> N);(B AND B);(B OR B);(NOT B);(N IS NULL);(T IS NOT NULL);"
        "(N BETWEEN N AND N);(N NOT IN (N, N));(N IN (1, 2.5, 0));(N IN (1, NULL));(T = T);(T < T);"
        "(T IN ('shear', 'none', 'x'));(N IS DISTINCT FROM N);(B IS TRUE);isnan(N / N);isinf(N / N);"
        "(T LIKE '%e%')",
        "T": "if(B, T, T);CASE WHEN B THEN T END;coalesce(T, T);nullif(T, T);upper(T);concat(T, B);(T || T)",
    }
    if not depth:
        return pick(leaves[kind])
    return re.sub(
        r"\b[NBT]\b",
        lambda part: random_expression(pick, part[0], pick([depth - 1, depth // 2])),
        pick(forms[kind].split(";")),
    )


def test_random_expressions_give_what_duckdb_gives():
    pick = random.Random(1).choice
    assert_same([random_expression(pick, kind, 3) for kind in "NNBT" * 15])


def test_text_dates_and_conversions_give_what_duckdb_gives():
    parts = ["year", "quarter", "month", "day", "dayofyear", "dayofweek", "isodow", "decade", "epoch"]
    units = ["year", "quarter", "months", "day", "hour", "minute", "second"]
    texts = """
        series > 2; series::DOUBLE * a; split(mode, '-')[2]; substr(mode, 1, instr(mode, 'e') - 1)
        regexp_matches(mode, '^[sB]'); CASE mode WHEN 'shear' THEN 1 WHEN 'it''s' THEN a END
        concat(mode, CASE WHEN a < 1 THEN 1 ELSE 2 END); a::INTEGER; a::BOOLEAN; a > '1'; flag::TEXT
        CASE WHEN mode LIKE '%-2' THEN right(mode, 1)::INTEGER END; TRY_CAST(mode AS DOUBLE)
        cast_on > '1990-05-01'; cast_on - DATE '1950-01-01'; cast_on + n::INTEGER; tested::DATE
        hour(tested); second(tested); minute(tested); date_part('year', tested)
        date_sub('day', cast_on, tested)
        date_trunc('month', tested); date_trunc('year', cast_on); 2 + 3
        pow(1, a); pow(a, 0); tested > cast_on
    """
    assert_same(
        [text.strip() for text in texts.strip().replace("\n", ";").split(";")]
        + [f"{part}(cast_on)" for part in parts]
        + [f"date_diff('{unit}', cast_on, tested)" for unit in units]
    )


def test_edited_sql_follows_duckdbs_own_rules():
    macros = {"finite": "CREATE OR REPLACE MACRO finite(x) AS coalesce(x, -1.5e0);"}
    texts = ["a / n > 100", "least(a, n)", "greatest(sqrt(a), n) IS NULL", "finite(a)", "sqrt(a) = sqrt(n)"]
    assert_same(texts, sqls={text: Sql(text, {"a": "a", "n": "n"}, macros) for text in texts})


def test_a_new_category_is_right_or_refused():
    rows = ROWS.with_columns(mode=pl.Series(["torsion", "novel", "shear"] * 50))
    right = [
        "mode = 'torsion'",
        "mode NOT IN ('a', 'novel', 'shear')",
        "coalesce(mode, other)",
        "mode = other",
    ]
    assert_same([*right, "CASE WHEN mode = 'shear' THEN upper(mode) END"], rows)
    for text, expected, found, refused in answers(["length(mode)", "mode LIKE 't%'"], rows):
        assert refused.tolist() == [True, True, False] * 50, text
        assert found[~refused].tolist() == expected[~refused].tolist()
    [(*_, refused)] = answers(["mode = other"], rows.with_columns(other=pl.lit("novel")))
    assert refused.tolist() == [True, True, False] * 50


def test_a_row_at_which_duckdb_would_stop_is_refused():
    rows = pl.DataFrame({"a": [1.0, 1e12, None], "mode": ["7", "x", None]})
    for text in ("a::INTEGER", "mode::DOUBLE"):
        sql = Sql(text, {name: name for name in rows.columns}, {})
        *_, (reason, holds) = traced(text, input_columns(rows), sql).refusals
        assert reason == f"`{text}` cannot be computed"
        assert evaluate(holds, rows).ravel().tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("gcd(n, 4)", "`gcd` in `gcd(n, 4)`"),
        ("cast_on + INTERVAL 3 DAY", "in `cast_on + INTERVAL"),
        ("a::DECIMAL(8, 2)", "a conversion in"),
        ("a::TEXT", "a conversion in"),
        ("monthname(cast_on)", "`monthname`"),
    ],
)
def test_what_cannot_be_exported_is_named(text, what):
    with pytest.raises(NotExportable, match=re.escape(what)):
        traced(text, COLUMNS)
