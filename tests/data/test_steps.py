import pickle

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specc.data.steps import Derive, Filter, StepError, read_sql, write_sql
from specc.errors import UserError
from specc.quoting import sql_text

STEPS = (
    Derive('two "x"\n-- y', "x * 2 -- doubled; (it's fine"),
    Derive("label", "CASE WHEN x > 1\n  THEN 'a;\n)' END"),
    Filter("big", "x > 1", "It's small;\n-- so it goes"),
    Filter("Big", "x < 3"),
)


def test_the_text_runs_in_plain_duckdb():
    connection = duckdb.connect()
    connection.execute("CREATE TABLE source AS SELECT * FROM range(5) AS t(x)")
    assert connection.execute(write_sql(STEPS)).fetchall() == [(2, 4, "a;\n)")]
    comments = connection.execute("SELECT comment FROM duckdb_views() WHERE view_name = '3 big'").fetchall()
    assert comments == [(STEPS[2].reason,)]


@pytest.mark.parametrize("steps", [(), STEPS])
def test_reading_undoes_writing(steps):
    assert read_sql(write_sql(steps)) == steps


awkward = st.text(alphabet="\"';-/*()\n\\$e 1é", min_size=1, max_size=8)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(awkward, awkward, awkward)
def test_any_name_reason_and_literal_stays_text(name, reason, literal):
    steps = (Derive(name, sql_text(literal)), Filter(name, f"x <> {sql_text(literal)}", reason))
    assert read_sql(write_sql(steps)) == steps
    assert len(duckdb.extract_statements(write_sql(steps))) == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('SELECT * FROM "2 g";', "", "ends before"),
        ('SELECT * FROM "2 g";', 'SELECT * FROM "2 g" LIMIT 3;', "ingest.sql:14: This statement is not"),
        ('SELECT * FROM "2 g";', 'SELECT * FROM "2 g"; DROP VIEW "2 g";', "Nothing may follow"),
        ('FROM "1 f"', "FROM source", 'ingest.sql:10: .* step before it, "1 f"'),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(old, new, message):
    with pytest.raises(UserError, match=message):
        read_sql(write_sql([Filter("f", "x > 1"), Filter("g", "x > 2")]).replace(old, new))


def test_a_bad_expression_is_never_written():
    with pytest.raises(StepError, match="Derived column `y`") as caught:
        write_sql([Derive("y", "log(x)")])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.section, error.name) == ("derive", "y")
    assert error.cause.startswith("Cannot use `log(x)`")
