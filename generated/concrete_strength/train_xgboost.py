"""Train `xgboost` for the study `concrete_strength`.

Generated from specs/concrete_strength.yaml.
"""

# isort: skip_file
from xgboost import XGBRegressor

from specc.estimators import Grid, Search
from study import prepared, study, validation

model = Search(
    prepared(XGBRegressor(subsample=0.8, random_state=0)),
    [
        Grid(
            {
                "n_estimators": [200, 400, 800],
                "max_depth": [3, 5],
                "learning_rate": [0.05],
            },
        ),
    ],
    validation,
)

if __name__ == "__main__":
    study.run({"xgboost": model})
