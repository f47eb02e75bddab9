"""Train `extra_trees` for the study `concrete_strength`.

Generated from specs/concrete_strength.yaml.
"""

# isort: skip_file
from sklearn.ensemble import ExtraTreesRegressor

from specc.estimators import Grid, Search
from study import prepared, study, validation

model = Search(
    prepared(ExtraTreesRegressor(random_state=0)),
    [Grid({"n_estimators": [100, 200], "max_features": [0.5, 1.0]})],
    validation,
)

if __name__ == "__main__":
    study.run({"extra_trees": model})
