"""specs/column_drift.yaml as a scikit-learn script."""

import json

import numpy as np
from _networks import TorchRegressor
from _stored import splits
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestRegressor,
    StackingRegressor,
)
from sklearn.linear_model import ElasticNetCV, LassoCV, LinearRegression, RidgeCV
from sklearn.metrics import mean_absolute_percentage_error
from sklearn.model_selection import KFold, RandomizedSearchCV, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

((train, test, folds),) = splits()


def matrix(rows):
    return np.column_stack([rows["depth", "width", "height", "modulus"], rows["motion"].to_dummies()])


def scaled(estimator):
    columns = ColumnTransformer([("numbers", StandardScaler(), slice(4))], remainder="passthrough")
    pipeline = make_pipeline(columns, estimator)
    pipeline.steps[-1] = ("model", estimator)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler(), check_inverse=False)


X, y = matrix(train), train["drift"].to_numpy()
forest = {"n_estimators": [100, 200, 300, 500], "max_depth": [10, 20, None], "min_samples_leaf": [1, 2, 4]}
boosting = {
    "n_estimators": [100, 300, 500],
    "max_depth": [3, 5, 7],
    "learning_rate": [0.03, 0.1],
    "subsample": [0.8, 1.0],
}
svm = {"C": loguniform(0.1, 100), "gamma": loguniform(0.01, 10), "epsilon": loguniform(0.001, 0.1)}
network = {
    "hidden": [[64, 32], [128, 64], [64, 64, 32]],
    "activation": ["relu", "tanh"],
    "learning_rate": loguniform(0.0005, 0.01),
}
searches = {
    "random_forest": (RandomForestRegressor(random_state=0), forest, 20),
    "extra_trees": (ExtraTreesRegressor(random_state=0), forest, 20),
    "xgboost": (XGBRegressor(random_state=0, n_jobs=1), boosting, 20),
    "gradient_boosting": (GradientBoostingRegressor(random_state=0), boosting, 20),
    "svm": (SVR(), svm, 20),
    "mlp": (TorchRegressor(epochs=200), network, 12),
}
models, curves = {}, {}
for name, (estimator, space, draws) in searches.items():
    space = {f"regressor__model__{key}": values for key, values in space.items()}
    scoring = "neg_mean_absolute_percentage_error"
    search = RandomizedSearchCV(
        scaled(estimator), space, n_iter=draws, cv=folds, scoring=scoring, random_state=0, n_jobs=-1
    )
    models[name] = search.fit(X, y).best_estimator_
    models[f"{name}[untuned]"] = scaled(clone(estimator)).fit(X, y)
    curves[name] = learning_curve(models[name], X, y, cv=folds, shuffle=True, random_state=0, n_jobs=-1)

members = [(name, models[name]) for name in ("extra_trees", "xgboost")]
ridge = RidgeCV(np.logspace(-3, 3, 13))
stacks = {
    "stack": (ridge, folds, False),
    "stack_meta[meta=linear]": (LinearRegression(), folds, False),
    "stack_meta[meta=lasso]": (LassoCV(), folds, False),
    "stack_meta[meta=elastic_net]": (ElasticNetCV(), folds, False),
    "stack_passthrough": (ridge, folds, True),
    "stack_10_folds": (ridge, KFold(10, shuffle=True, random_state=0), False),
}
for name, (meta, cv, passthrough) in stacks.items():
    final = TransformedTargetRegressor(make_pipeline(StandardScaler(), meta), transformer=StandardScaler())
    models[name] = StackingRegressor(members, final, cv=cv, passthrough=passthrough, n_jobs=-1).fit(X, y)

errors = {
    name: mean_absolute_percentage_error(test["drift"], m.predict(matrix(test))) for name, m in models.items()
}
print(json.dumps({name: 100 * error for name, error in errors.items()}))
