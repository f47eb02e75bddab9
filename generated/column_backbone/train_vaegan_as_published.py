"""Train `vaegan_as_published` for the study `column_backbone`.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
from specc.estimators import Select, Unvalidated, Vaegan
from study import prepared, study

models = {
    "vaegan_as_published[mismatch=0]": Unvalidated(
        prepared(
            Vaegan(paired=0, epochs=1000, mismatch=0, random_state=0),
            select=Select(
                method="spearman_lasso",
                top=8,
                against=[
                    "curve_stiffness",
                    "curve_yield_x",
                    "curve_yield_y",
                    "curve_peak_x",
                    "curve_peak_y",
                ],
                seed=0,
            ),
            normalize_features="standard",
        ),
    ),
    "vaegan_as_published[mismatch=0.5]": Unvalidated(
        prepared(
            Vaegan(paired=0, epochs=1000, mismatch=0.5, random_state=0),
            select=Select(
                method="spearman_lasso",
                top=8,
                against=[
                    "curve_stiffness",
                    "curve_yield_x",
                    "curve_yield_y",
                    "curve_peak_x",
                    "curve_peak_y",
                ],
                seed=0,
            ),
            normalize_features="standard",
        ),
    ),
}

if __name__ == "__main__":
    study.run(models)
