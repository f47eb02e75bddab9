-- From the rows read (`source`) to the study's table: one view per derived column and filter.
-- specc runs these steps in order, then drops the rows that have no target.
-- Unlike plain DuckDB, it tells `b` from `B`, takes NaN and infinity as missing,
-- and lets a missing value through least() and greatest().

CREATE VIEW "1 rotation" AS SELECT *, (
    degrees(atan(2 * displacement / height))
) AS "rotation" FROM source;

CREATE VIEW "2 grade" AS SELECT *, (
    CASE WHEN rotation <= 1 THEN 'D1' WHEN rotation <= 2 THEN 'D2' WHEN rotation <= 4 THEN 'D3' WHEN rotation <= 6 THEN 'D4' WHEN rotation > 6 THEN 'D5' END
) AS "grade" FROM "1 rotation";

SELECT * FROM "2 grade";
