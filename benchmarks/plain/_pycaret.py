"""specs/tuned_trees.yaml in PyCaret, in an environment of its own."""

import json
import sys
from pathlib import Path

import pandas as pd
from pycaret.regression import RegressionExperiment
from sklearn.linear_model import ElasticNetCV, LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import PredefinedSplit

folder = Path(sys.argv[1])
rows = pd.read_parquet(folder / "dataset.parquet").merge(
    pd.read_parquet(folder / "splits.parquet"), on="row_id"
)
columns = [*(name for name in rows if name.startswith("column_")), "y"]
train, test = (rows[rows["part"] == name] for name in ("train", "test"))
study = RegressionExperiment()
folds = PredefinedSplit(train["fold"].astype(int))
study.setup(
    train[columns], target="y", test_data=test[columns], fold_strategy=folds, session_id=0, verbose=False
)
forest = {"n_estimators": [100, 200, 300], "max_depth": [10, None], "min_samples_leaf": [1, 3]}
boosting = {"n_estimators": [100, 300, 500], "max_depth": [3, 5], "learning_rate": [0.03, 0.1]}
models = {}
for name, (kind, grid) in {
    "random_forest": ("rf", forest),
    "extra_trees": ("et", forest),
    "xgboost": ("xgboost", boosting),
}.items():
    start = study.create_model(kind, cross_validation=False, verbose=False, n_jobs=1)
    models[name] = study.tune_model(
        start, custom_grid=grid, search_algorithm="grid", optimize="RMSE", choose_better=False, verbose=False
    )
members = list(models.values())
for name, meta in {
    "linear": LinearRegression(),
    "ridge": RidgeCV(),
    "lasso": LassoCV(),
    "elastic_net": ElasticNetCV(),
}.items():
    models[f"stack[meta={name}]"] = study.stack_models(members, meta, restack=False, verbose=False)
errors = {
    name: model.predict(study.X_test_transformed) - test["y"].to_numpy() for name, model in models.items()
}
print(json.dumps({name: float((error**2).mean() ** 0.5) for name, error in errors.items()}))
