-- From the rows read (`source`) to the study's table: one view per derived column and filter.
-- specc runs these steps in order, then drops the rows that have no target.
-- Unlike plain DuckDB, it tells `b` from `B`, takes NaN and infinity as missing,
-- and lets a missing value through least() and greatest().

CREATE VIEW "1 drift" AS SELECT *, (
    peak_displacement / height
) AS "drift" FROM source;

CREATE VIEW "2 aspect_ratio" AS SELECT *, (
    height / depth
) AS "aspect_ratio" FROM "1 drift";

CREATE VIEW "3 section" AS SELECT *, (
    concat(depth, ' x ', width)
) AS "section" FROM "2 aspect_ratio";

SELECT * FROM "3 section";
