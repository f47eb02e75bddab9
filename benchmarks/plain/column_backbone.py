"""specs/column_backbone.yaml as a script. It gets the curves and the chosen features ready-made, with the
rows.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import torch
from _stored import splits
from _vaegan import PlainVaegan
from joblib import Parallel, delayed
from mix_strength import fit_predict as bayesian_net
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

PUBLISHED = {
    "vaegan_as_published[mismatch=0.5]": {"paired": 0, "epochs": 1000},
    "vaegan_as_published[mismatch=0]": {"paired": 0, "epochs": 1000, "mismatch": 0},
}
AVERAGED = ["vaegan", "peak_and_shape", "linear_shape"]


def scaled(X, X_held, function=None):
    steps = make_pipeline(SimpleImputer(strategy="median"), FunctionTransformer(function), StandardScaler())
    return steps.fit_transform(X), steps.transform(X_held)


def published(name, X, y, X_held):
    X, X_held = scaled(X, X_held)
    return {name: PlainVaegan(**PUBLISHED[name]).fit(X, y).predict(X_held)}


def ranked(X, y, X_held):
    """Two of the models share one Gaussian process."""
    X, X_held = scaled(X, X_held, np.log)
    peaks = y.max(axis=1)
    kernel = 1.0 * Matern(np.ones(X.shape[1]), nu=2.5) + 0.1 * DotProduct() + WhiteKernel(0.1)
    process = TransformedTargetRegressor(GaussianProcessRegressor(kernel), transformer=StandardScaler())
    by_process = process.fit(X, np.log(peaks)).predict(X_held)
    parts = [
        (PlainVaegan(), by_process),
        (ExtraTreesRegressor(300, max_features=0.5, random_state=0), by_process),
        (Ridge(10), bayesian_net(X, np.log(peaks), X_held, (5,), 0)),
    ]
    curves = {
        name: shape.fit(X, y / peaks[:, None]).predict(X_held) * np.exp(logs)[:, None]
        for name, (shape, logs) in zip(AVERAGED, parts, strict=True)
    }
    trees = ExtraTreesRegressor(300, random_state=0).fit(X, y)
    return curves | {"average": np.mean(list(curves.values()), axis=0), "extra_trees": trees.predict(X_held)}


def errors(y_held, predict, *arguments):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return {name: np.sqrt(((one - y_held) ** 2).mean(axis=1)) for name, one in predict(*arguments).items()}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    models = pl.read_parquet(folder / "models.parquet")
    points = pl.read_parquet(folder / "curve_points.parquet").filter(model="vaegan", part="test")
    curves = dict(points.group_by("row_id").agg("actual").rows())
    tests, validations = [], []
    for split, (train, test, folds) in enumerate(splits()):
        y, y_test = (np.array([curves[row] for row in rows["row_id"]]) for rows in (train, test))
        for name in [*PUBLISHED, "vaegan"]:
            features = models.filter(model=name, split=split)["features"][0].to_list()
            X, X_test = (rows[features].to_numpy() for rows in (train, test))
            tests.append((y_test, *((published, name) if name in PUBLISHED else (ranked,)), X, y, X_test))
        validations += [(y[held], ranked, X[kept], y[kept], X[held]) for kept, held in folds.split()]
    found = Parallel(n_jobs=-1)(delayed(errors)(*job) for job in tests + validations)[: len(tests)]
    names = dict.fromkeys(name for one in found for name in one)
    print(json.dumps({name: np.mean([one[name].mean() for one in found if name in one]) for name in names}))
