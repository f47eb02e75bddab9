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

CREATE VIEW "4 mode" AS SELECT *, (
    CASE WHEN failure = 1 THEN 'flexure' WHEN failure IN (2, 3) THEN 'shear' END
) AS "mode" FROM "3 aspect_ratio";

CREATE VIEW "5 section_ratio" AS SELECT *, (
    width / depth
) AS "section_ratio" FROM "4 mode";

CREATE VIEW "6 weight" AS SELECT *, (
    axial_load + 24e-9 * width * depth * length
) AS "weight" FROM "5 section_ratio";

CREATE VIEW "7 normal_strength" AS SELECT * FROM "6 weight" WHERE (
    fc < 50
);

CREATE VIEW "8 moderate_axial_load" AS SELECT * FROM "7 normal_strength" WHERE (
    axial_ratio > 0 AND axial_ratio < 0.65
);

SELECT * FROM "8 moderate_axial_load";
