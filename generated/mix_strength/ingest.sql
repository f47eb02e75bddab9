-- From the rows read (`source`) to the study's table: one view per derived column and filter.
-- specc runs these steps in order, then drops the rows that have no target.
-- Unlike plain DuckDB, it tells `b` from `B`, takes NaN and infinity as missing,
-- and lets a missing value through least() and greatest().

CREATE VIEW "1 binder" AS SELECT *, (
    cement + fly_ash + silica_fume + slag
) AS "binder" FROM source;

CREATE VIEW "2 water_binder" AS SELECT *, (
    water / binder
) AS "water_binder" FROM "1 binder";

CREATE VIEW "3 fume_cement" AS SELECT *, (
    silica_fume / cement
) AS "fume_cement" FROM "2 water_binder";

CREATE VIEW "4 sand_binder" AS SELECT *, (
    sand / binder
) AS "sand_binder" FROM "3 fume_cement";

CREATE VIEW "5 plasticizer_binder" AS SELECT *, (
    plasticizer / binder
) AS "plasticizer_binder" FROM "4 sand_binder";

CREATE VIEW "6 coarse_binder" AS SELECT *, (
    (virgin + recycled) / binder
) AS "coarse_binder" FROM "5 plasticizer_binder";

CREATE VIEW "7 recycled_share" AS SELECT *, (
    recycled / (virgin + recycled)
) AS "recycled_share" FROM "6 coarse_binder";

CREATE VIEW "8 has_fly_ash" AS SELECT *, (
    fly_ash > 0
) AS "has_fly_ash" FROM "7 recycled_share";

CREATE VIEW "9 log_age" AS SELECT *, (
    ln(age)
) AS "log_age" FROM "8 has_fly_ash";

CREATE VIEW "10 paper" AS SELECT *, (
    concat(authors, ' ', year)
) AS "paper" FROM "9 log_age";

CREATE VIEW "11 with_silica_fume" AS SELECT * FROM "10 paper" WHERE (
    silica_fume > 0
);

CREATE VIEW "12 with_recycled_aggregate" AS SELECT * FROM "11 with_silica_fume" WHERE (
    recycled > 0
);

SELECT * FROM "12 with_recycled_aggregate";
