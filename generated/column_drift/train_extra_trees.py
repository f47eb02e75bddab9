"""Train `extra_trees` for the study `column_drift`.

Generated from specs/column_drift.yaml.
"""

# isort: skip_file
from sklearn.ensemble import ExtraTreesRegressor

from specc.estimators import RandomDraws, Search
from study import prepared, study, validation

untuned = prepared(ExtraTreesRegressor(random_state=0))

model = Search(
    untuned,
    [
        RandomDraws(
            {
                "n_estimators": [100, 200, 300, 500],
                "max_depth": [10, 20, None],
                "min_samples_leaf": [1, 2, 4],
            },
            draws=20,
        ),
    ],
    validation,
)

if __name__ == "__main__":
    study.run({"extra_trees[untuned]": untuned, "extra_trees": model})
