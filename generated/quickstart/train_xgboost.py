"""Train `xgboost` for the study `quickstart`.

Generated from specs/quickstart.yaml.
"""

# isort: skip_file
from xgboost import XGBRegressor

from specc.estimators import Grid, Search
from study import prepared, study, validation

model = Search(
    prepared(XGBRegressor(random_state=0)),
    [Grid({"n_estimators": [200, 400], "max_depth": [4, 6], "learning_rate": [0.1]})],
    validation,
)

if __name__ == "__main__":
    study.run({"xgboost": model})
