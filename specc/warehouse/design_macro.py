"""The macro `design(run, name)`, which shows one question's designs with a column each.

A query's columns must be known before it reads a row. So each run lists them in its `run.json`, and the
macro picks the text of a query by its arguments.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from specc.prose import quoted
from specc.quoting import sql_name, sql_text
from specc.warehouse.runs import StoredRun, latest_runs

DESIGN_COMMENT = "One question's designs with a column each, from a run or from a study's newest whole run."
DESIGN_READS = ("designs", "questions", "latest")
"""The views, and the schema, that the macro reads."""
STORED_IN = {
    "DOUBLE": "value",
    "BIGINT": "value",
    "BOOLEAN": "value",
    "VARCHAR": "text",
    "DATE": "text",
    "TIMESTAMP": "text",
}
"""By a column's type, the column of `designs` that it is read from."""

# A connection can outlive the runs that it was made for, so the columns are checked at each query.
_RUN_ID = """
SELECT CASE
    WHEN count(*) = 0 THEN error('design(): `' || (SELECT run FROM asked) || '` is neither a run with '
        || 'designs nor a study whose newest whole run has any.')
    WHEN NOT bool_or(design = question) THEN error('design(): `' || (SELECT run FROM asked)
        || '` has no question `' || min(question) || '`. It has `' || string_agg(design, '`, `') || '`.')
    WHEN bool_or(design = question AND (columns <> {names} OR types <> {types}))
        THEN error('design(): the columns have changed since this connection was made. Connect again. '
        || 'For specc.duckdb, close it and run `specc runs` first.')
    ELSE min(run_id)
END
FROM (
    SELECT * FROM main.questions WHERE run_id = (SELECT run FROM asked)
    UNION SELECT * FROM latest.questions WHERE study = (SELECT run FROM asked)
), asked
"""


def types_of(run: StoredRun) -> Mapping[str, Mapping[str, str]]:
    """By question, each column's SQL type."""
    return (run.whole or run).about.get("designs", {})


def number_column(names: Sequence[str] | Mapping[str, str]) -> str:
    """What `number` is called beside these columns, which keep their names."""
    title, taken = "number", {name.lower() for name in names}
    while title in taken:
        title = f"design_{title}"
    return title


def design_macro(runs: Sequence[StoredRun]) -> str:
    """`runs` come oldest first."""
    # By question, and then by query: the run ids and studies that it serves. The newest query is last.
    queries: dict[str, dict[str, list[str]]] = defaultdict(dict)
    latest = {run.run_id for run in latest_runs(runs).values()}
    for run in runs:
        for question, types in types_of(run).items():
            select = _select(types, run.renamed)
            served = [*queries[question].pop(select, []), run.run_id, *[run.study] * (run.run_id in latest)]
            queries[question][select] = served
    known = f"The questions are {quoted(queries, 20)}." if queries else "No stored run has `designs`."
    unknown = f"error('design(): there is no question `' || name || {sql_text(f'`. {known}')})"
    select = f"CASE {' '.join(_cases(queries))} ELSE {unknown} END" if queries else unknown
    whose, which = (f"'''' || replace({argument}, '''', '''''') || ''''" for argument in ("run", "name"))
    asked = f"'WITH asked AS (SELECT ' || {whose} || ' AS run, ' || {which} || ' AS question) '"
    return f"CREATE OR REPLACE MACRO design(run, name) AS TABLE SELECT * FROM query({asked} || {select})"


def _cases(queries: Mapping[str, Mapping[str, Sequence[str]]]) -> Iterator[str]:
    """The newest query names no run, so it serves later runs too, and they leave `specc.duckdb` as it is."""
    for question, by_select in queries.items():
        *earlier, newest = by_select
        for select in earlier:
            served = f"list_contains(string_split({sql_text('/'.join(by_select[select]))}, '/'), run)"
            yield f"WHEN name = {sql_text(question)} AND {served} THEN {sql_text(select)}"
        yield f"WHEN name = {sql_text(question)} THEN {sql_text(newest)}"


def _select(types: Mapping[str, str], renamed: Mapping[str, str]) -> str:
    columns = [f"d.number AS {number_column(types)}"] + [
        f"(min(d.{STORED_IN[kind]}) FILTER (d.name = {sql_text(name)}))::{kind} "
        f"AS {sql_name(renamed.get(name, name))}"
        for name, kind in types.items()
    ]
    names, kinds = (f"[{', '.join(map(sql_text, texts))}]::VARCHAR[]" for texts in (types, types.values()))
    return (
        f"SELECT {', '.join(columns)} FROM main.designs d "
        f"WHERE d.design = (SELECT question FROM asked) "
        f"AND d.run_id = ({_RUN_ID.format(names=names, types=kinds)}) GROUP BY d.number ORDER BY d.number"
    )
