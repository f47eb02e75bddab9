-- From the rows read (`source`) to the study's table: one view per derived column and filter.
-- specc runs these steps in order, then drops the rows that have no target.
-- Unlike plain DuckDB, it tells `b` from `B`, takes NaN and infinity as missing,
-- and lets a missing value through least() and greatest().

CREATE VIEW "1 trans_ratio" AS SELECT *, (
    nullif(reported_trans_ratio, 0)
) AS "trans_ratio" FROM source;

CREATE VIEW "2 axial_ratio" AS SELECT *, (
    axial_load * 1000 / (width * depth * fc)
) AS "axial_ratio" FROM "1 trans_ratio";

CREATE VIEW "3 aspect_ratio" AS SELECT *, (
    length / depth
) AS "aspect_ratio" FROM "2 axial_ratio";

CREATE VIEW "4 first_author" AS SELECT *, (
    replace(regexp_extract(name, '^[A-Za-z]+'), 'Mugumura', 'Muguruma')
) AS "first_author" FROM "3 aspect_ratio";

CREATE VIEW "5 mode" AS SELECT *, (
    CASE WHEN failure = 1 THEN 'flexure' WHEN failure IN (2, 3) THEN 'shear' END
) AS "mode" FROM "4 first_author";

SELECT * FROM "5 mode";
