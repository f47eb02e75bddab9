"""A linear model's expression, shortened for a reader."""

import polars as pl
import pytest

from specc.data.expressions.readable import readable, with_brackets

ROWS = pl.DataFrame({"a": [1.0, 2.0], "big": [1e15, 2e15], "kind": ["x", "it's"]})


def test_gaps_and_limits_move_into_words():
    inner = "2 * pow(least(greatest(coalesce(a, 1.5), 0.1), 20), 3)"
    inner += " * exp(0.5 * (coalesce(kind, 'it''s') = 'x')::DOUBLE)"
    shown = readable(f"least(greatest({inner}, 1), 900)", "y", rows=ROWS)
    assert with_brackets(shown.expression) == "2 * pow(a, 3) * exp(0.5 * [kind = 'x'])"
    for words in ("for a, it's for kind", "a between 0.1", "y, is held between 1", "square brackets"):
        assert words in " ".join(shown.remarks)


@pytest.mark.parametrize("rows", [ROWS, None])
def test_a_small_coefficient_goes_only_if_its_term_is_small(rows):
    shown = readable("3 + 1e-16 * (kind = 'x')::DOUBLE - 2e-15 * big", "y", rows=rows)
    assert shown.expression == "3 - 2e-15 * big" and "1 term" in shown.remarks[0]


def test_a_corrected_formula_and_quoted_text_stay_as_they_are():
    formula = "least(greatest(a, 1), 2)"
    shown = readable(
        f"({formula}) + (2 * coalesce(a, 1) + (kind = 'coalesce(a, 1)')::DOUBLE)", "y", [formula]
    )
    assert shown.expression == f"({formula}) + (2 * a + (kind = 'coalesce(a, 1)')::DOUBLE)"
    assert shown.remarks[0].startswith("In the correction")
