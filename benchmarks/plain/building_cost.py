"""specs/building_cost.yaml as a scikit-learn script, with one torch loop per network."""

import json

import numpy as np
from _networks import ACTIVATIONS, TorchRegressor
from _stored import splits
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.metrics import mean_absolute_percentage_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

LAYOUTS = [
    (100, 64, 32),
    (100, 100, 100),
    (100, 80, 60),
    (100, 50, 25),
    (100, 20, 10),
    (100, 90, 10),
    (100, 10, 5),
]
LAYOUTS += [(200, 200, 200), (200, 128, 64), (200, 100, 50), (200, 180, 160), (200, 20, 10), (200, 50, 10)]
FEATURES = ["zone", "year", "quarter", "floor_area", "lot_area", "total_estimate", "estimate"]
FEATURES += ["base_year_estimate", "duration", "unit_price"]

((train, test, folds),) = splits()
columns = ColumnTransformer(
    [("zone", OneHotEncoder(handle_unknown="ignore"), [0])], remainder=StandardScaler(), sparse_threshold=0
)
pipeline = Pipeline([("columns", columns), ("net", TorchRegressor((100, 64, 32), epochs=1000))])
model = TransformedTargetRegressor(pipeline, transformer=StandardScaler())


def search(refit=False, **grid):
    grid = {f"regressor__net__{key}": values for key, values in grid.items()}
    found = GridSearchCV(
        model, grid, scoring="neg_mean_absolute_percentage_error", cv=folds, refit=refit, n_jobs=-1
    )
    return found.fit(train[FEATURES].to_numpy(), train["cost"].to_numpy())


def best_three(key, values):
    return [values[at] for at in np.argsort(search(**{key: values}).cv_results_["rank_test_score"])[:3]]


winner = search(
    True, activation=best_three("activation", list(ACTIVATIONS)), hidden=best_three("hidden", LAYOUTS)
)
predicted = {"mlp": winner.predict(test[FEATURES].to_numpy()), "own_estimate": test["estimate"]}
print(
    json.dumps(
        {
            name: 100 * mean_absolute_percentage_error(test["cost"], values)
            for name, values in predicted.items()
        }
    )
)
