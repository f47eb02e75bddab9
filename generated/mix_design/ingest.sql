-- From the rows read (`source`) to the study's table: one view per derived column and filter.
-- specc runs the SQL of each view in turn, and plain DuckDB gets the same rows from the whole file.
-- Where an expression had to be spelled out, the spec's own stands above it as a comment.
-- A number such as 0.5e0 is a float, where 0.5 would be a DECIMAL.

-- DuckDB takes NaN for the greatest number. This makes NaN and infinity missing.
CREATE OR REPLACE MACRO finite(x) AS CASE WHEN NOT isfinite(TRY_CAST(x AS DOUBLE)) THEN NULL ELSE x END;

CREATE VIEW "1 water_binder" AS SELECT *, finite(
    water / (cement + slag + fly_ash)
) AS "water_binder" FROM source;

CREATE VIEW "2 volume" AS SELECT *, finite(
    cement / 3150 + slag / 2900 + fly_ash / 2300 + water / 1000 + plasticizer / 1200 + (coarse + fine) / 2600
) AS "volume" FROM "1 water_binder";

CREATE VIEW "3 co2" AS SELECT *, finite(
    -- 0.9 * cement + 0.08 * slag + 0.01 * fly_ash + 1.5 * plasticizer
    ((((0.9e0 * cement) + (0.08e0 * slag)) + (0.01e0 * fly_ash)) + (1.5e0 * plasticizer))
) AS "co2" FROM "2 volume";

CREATE VIEW "4 has_target" AS SELECT * FROM "3 co2" WHERE (
    "strength" IS NOT NULL OR "slump" IS NOT NULL OR "flow" IS NOT NULL
);
COMMENT ON VIEW "4 has_target" IS 'Every target is missing.';

SELECT * FROM "4 has_target";
