import numpy as np
import polars as pl
import pytest

from specc.prediction.domain import learn_domain, learn_limits, reasons


def frame(values):
    return pl.from_numpy(values, orient="row").fill_nan(None)


def why(known, *tables, groups=None):
    """The reasons for each table's rows. Every training row must have none."""
    domain = learn_domain(known, known.columns, (), np.arange(len(known)) if groups is None else groups)
    own, *found = (reasons(list(domain.faults(table)), len(table)) for table in (known, *tables))
    assert own.is_null().all()
    return found


def gapped(random, values, share):
    return np.where(random.uniform(size=values.shape) < share, np.nan, values)


# Each makes a table from the rows' groups. Then come the number of groups and their size.
ORDINARY = {
    "small": (lambda random, g: frame(random.normal(size=(len(g), 4))), 30, 1),
    "wide": (lambda random, g: frame(random.normal(size=(len(g), 79))), 80, 1),
    "skewed": (
        lambda random, g: frame(random.lognormal(size=(len(g), 1)) * random.lognormal(0, 0.3, (len(g), 10))),
        100,
        1,
    ),
    "series": (lambda random, g: frame(random.lognormal(0, 0.5, (len(g), 6))[g]), 15, 8),
    "rare categories": (
        lambda random, g: pl.DataFrame({"kind": random.zipf(1.6, len(g)).astype(str)}),
        100,
        1,
    ),
    "rare gaps": (lambda random, g: frame(gapped(random, random.normal(size=(len(g), 30)), 0.008)), 80, 1),
    "many gaps": (lambda random, g: frame(gapped(random, random.normal(size=(len(g), 6)), 0.3)), 100, 1),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_new_rows_are_in_domain(name):
    (table, count, size), random = ORDINARY[name], np.random.default_rng(0)
    groups = np.repeat(np.arange(count), size)
    found = [why(table(random, groups), table(random, np.arange(300)), groups=groups)[0] for _ in range(8)]
    assert pl.concat(found).is_null().mean() >= 0.9


@pytest.mark.parametrize(("whole", "digits"), [(1, 15), (1, 2), (100, 0)])
@pytest.mark.parametrize("flaw", ["none", "mistyped", "gaps", "rare ingredient"])
def test_mixes_must_keep_their_sum(whole, digits, flaw):
    random = np.random.default_rng(0)

    def mixes(rows, total):
        parts = random.gamma(3, size=(rows, 5))
        parts[:, 4] *= random.uniform(size=rows) < (0.04 if flaw == "rare ingredient" else 1)
        fractions = (total * whole * parts / parts.sum(axis=1, keepdims=True)).round(digits)
        return np.hstack([fractions, gapped(random, random.normal(size=(rows, 3)), 0.4 * (flaw == "gaps"))])

    known = mixes(150, 1)
    if flaw == "mistyped":
        known[[0, 1, 2], [0, 1, 2]] *= [10, 2, 100]
    if flaw == "gaps":
        known[:, :5] = gapped(random, known[:, :5], 0.04)
    typed = mixes(500, 1).round(2)
    ordinary, impossible = why(frame(known), frame(typed), frame(mixes(500, 1.15)))
    assert ordinary.is_null().mean() >= 0.9
    named = "`column_0`, `column_1`, `column_2`, `column_3` and `column_4` break a relation"
    assert impossible.str.contains(named).sum() >= 490


def test_a_ratio_and_a_strong_relation_count():
    random = np.random.default_rng(0)
    water, cement, depth, other = random.uniform([140, 250, 100, 0], [220, 550, 600, 1], (200, 4)).T
    known = pl.DataFrame(
        {"water": water, "cement": cement, "ratio": (water / cement).round(2), "depth": depth, "other": other}
    ).with_columns(height=1.1 * depth + 30 + random.normal(0, 10, 200))
    usual = {"water": 180, "cement": 400, "ratio": 0.45, "depth": 300, "other": 0.5, "height": 360}
    (found,) = why(known, pl.DataFrame([usual, usual | {"ratio": 0.5}, usual | {"height": 290}]))
    assert [reason and reason.partition(" break")[0] for reason in found] == [
        None,
        "`water`, `cement` and `ratio`",
        "`depth` and `height`",
    ]


def test_one_outlying_row_does_not_bring_empty_space_into_the_domain():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 200)
    ring = np.column_stack([np.cos(angle), np.sin(angle)])
    (found,) = why(frame(np.vstack([ring, [1e7, 1e7]])), frame(np.array([[0, 0], [9, 9], [0.6, 0.8]])))
    assert found.str.starts_with("far from every training row").to_list() == [True, True, None]


def test_every_training_row_of_a_large_table_is_in_domain():
    random = np.random.default_rng(0)
    known, new = (frame(random.standard_t(2, (rows, 4))) for rows in (30_000, 1000))
    assert why(known, new)[0].is_null().mean() >= 0.9


def test_constant_empty_boolean_and_date_columns_are_tested_too():
    days = pl.Series(np.arange(40), dtype=pl.Int32).cast(pl.Date)
    known = pl.DataFrame({"day": days, "flag": np.arange(40) % 2 == 0}).with_columns(
        one=1.0, empty=pl.lit(None, pl.Float64), blank=pl.lit(None, pl.String)
    )
    (found,) = why(known, known[:2].with_columns(one=np.array([1, 1.1]), empty=3.0))
    assert found.to_list() == [None, "`one` is outside 1 to 1"]


def test_a_length_in_metres_is_outside_a_range_of_millimetres():
    random = np.random.default_rng(0)
    lengths = pl.DataFrame({name: random.lognormal(7, 1, 25).round() for name in "abcdefgh"})
    domain = learn_domain(lengths, lengths.columns, (), np.arange(25))
    for name in lengths.columns:
        new = lengths.median().with_columns(pl.col(name) / 1000)
        assert f"`{name}` is outside" in reasons(list(domain.faults(new)), 1).item()


def test_a_margin_can_be_capped_at_a_share_of_the_range():
    frame = pl.DataFrame({"dose": 2.0 ** np.arange(12)})
    free, capped = (
        learn_limits(frame, ["dose"], (), np.arange(12), cap).ranges["dose"] for cap in (None, 0.1)
    )
    assert free.high > capped.high == pytest.approx(2048 + 204.7)
