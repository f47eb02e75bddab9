-- From the rows read (`source`) to the study's table: one view per derived column and filter.
-- specc runs these steps in order, then drops the rows that have no target.
-- Unlike plain DuckDB, it tells `b` from `B`, takes NaN and infinity as missing,
-- and lets a missing value through least() and greatest().

CREATE VIEW "1 binder" AS SELECT *, (
    cement + slag + fly_ash
) AS "binder" FROM source;

CREATE VIEW "2 water_binder" AS SELECT *, (
    water / binder
) AS "water_binder" FROM "1 binder";

CREATE VIEW "3 mix" AS SELECT *, (
    round(cement)
) AS "mix" FROM "2 water_binder";

CREATE VIEW "4 cured" AS SELECT * FROM "3 mix" WHERE (
    age >= 3
);
COMMENT ON VIEW "4 cured" IS 'Only two specimens were tested at one day.';

CREATE VIEW "5 usual_mix" AS SELECT * FROM "4 cured" WHERE (
    water_binder BETWEEN 0.25 AND 0.85
);

SELECT * FROM "5 usual_mix";
