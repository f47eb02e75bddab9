"""specs/tuned_trees.yaml as a scikit-learn script."""

import json

import numpy as np
from _stored import splits
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import ElasticNetCV, LassoCV, LinearRegression, RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

((train, test, folds),) = splits()
features = [name for name in train.columns if name.startswith("column_")]
X, y, X_test = train[features].to_numpy(), train["y"].to_numpy(), test[features].to_numpy()

forest = {"n_estimators": [100, 200, 300], "max_depth": [10, None], "min_samples_leaf": [1, 3]}
boosting = {"n_estimators": [100, 300, 500], "max_depth": [3, 5], "learning_rate": [0.03, 0.1]}
searches = {
    "random_forest": (RandomForestRegressor(random_state=0), forest),
    "extra_trees": (ExtraTreesRegressor(random_state=0), forest),
    "xgboost": (XGBRegressor(random_state=0, n_jobs=1), boosting),
}
models = {
    name: GridSearchCV(estimator, grid, cv=folds, scoring="neg_root_mean_squared_error", n_jobs=-1)
    .fit(X, y)
    .best_estimator_
    for name, (estimator, grid) in searches.items()
}
members = list(models.items())
metas = {
    "linear": LinearRegression(),
    "ridge": RidgeCV(np.logspace(-3, 3, 13)),
    "lasso": LassoCV(),
    "elastic_net": ElasticNetCV(),
}
for name, meta in metas.items():
    stack = StackingRegressor(members, make_pipeline(StandardScaler(), meta), cv=folds, n_jobs=-1)
    models[f"stack[meta={name}]"] = stack.fit(X, y)

print(json.dumps({name: root_mean_squared_error(test["y"], m.predict(X_test)) for name, m in models.items()}))
