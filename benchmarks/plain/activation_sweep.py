"""specs/activation_sweep.yaml as a scikit-learn script."""

import json

from _networks import ACTIVATIONS, TorchRegressor
from _stored import splits
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

((train, test, folds),) = splits()
features = ["zone", "year", "quarter", "floor_area", "lot_area", "total_estimate", "estimate"]
features += ["base_year_estimate", "duration", "unit_price"]
X, X_test = (rows[features].cast(float).to_numpy() for rows in (train, test))

zones = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
network = TorchRegressor(hidden=(100, 64, 32), epochs=1000, batch_size=32, learning_rate=0.001)
model = make_pipeline(
    ColumnTransformer([("zone", zones, [0])], remainder=StandardScaler()),
    TransformedTargetRegressor(network, transformer=StandardScaler()),
)
grid = {"transformedtargetregressor__regressor__activation": list(ACTIVATIONS)}
search = GridSearchCV(
    model, grid, cv=folds, scoring="neg_root_mean_squared_error", n_jobs=-1, error_score="raise"
)
search.fit(X, train["cost"].to_numpy())

print(json.dumps({"mlp": root_mean_squared_error(test["cost"], search.predict(X_test))}))
