"""Train `gradient_boosting` for the study `column_drift`.

Generated from specs/column_drift.yaml.
"""

# isort: skip_file
from sklearn.ensemble import GradientBoostingRegressor

from specc.estimators import RandomDraws, Search
from study import prepared, study, validation

untuned = prepared(GradientBoostingRegressor(random_state=0))

model = Search(
    untuned,
    [
        RandomDraws(
            {
                "n_estimators": [100, 300, 500],
                "max_depth": [3, 5, 7],
                "learning_rate": [0.03, 0.1],
                "subsample": [0.8, 1.0],
            },
            draws=20,
        ),
    ],
    validation,
)

if __name__ == "__main__":
    study.run({"gradient_boosting[untuned]": untuned, "gradient_boosting": model})
