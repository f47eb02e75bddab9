-- From the rows read (`source`) to the study's table: one view per derived column and filter.
-- specc runs these steps in order, then drops the rows that have no target.
-- Unlike plain DuckDB, it tells `b` from `B`, takes NaN and infinity as missing,
-- and lets a missing value through least() and greatest().

CREATE VIEW "1 scaled_distance" AS SELECT *, (
    standoff / cbrt(charge)
) AS "scaled_distance" FROM source;

CREATE VIEW "2 mode" AS SELECT *, (
    predict(
        'column_failure_mode',
        'decision_tree',
        "fc" := "fc",
        "axial_ratio" := "axial_ratio",
        "aspect_ratio" := "aspect_ratio",
        "long_ratio" := "long_ratio",
        "trans_ratio" := "trans_ratio"
    )
) AS "mode" FROM "1 scaled_distance";

SELECT * FROM "2 mode";
