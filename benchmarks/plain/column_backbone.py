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
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

VAEGANS = {
    "vaegan_as_published[mismatch=0.5]": {"paired": 0, "epochs": 1000},
    "vaegan_as_published[mismatch=0]": {"paired": 0, "epochs": 1000, "mismatch": 0},
    "vaegan": {},
}


def error(name, X, y, X_held, y_held):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    scaling = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X)
    X, X_held = scaling.transform(X), scaling.transform(X_held)
    if name in VAEGANS:
        predicted = PlainVaegan(**VAEGANS[name]).fit(X, y).predict(X_held)
    elif name == "extra_trees":
        predicted = ExtraTreesRegressor(300, random_state=0).fit(X, y).predict(X_held)
    else:
        peaks = y.max(axis=1, keepdims=True)
        shape = ExtraTreesRegressor(300, max_features=0.5, random_state=0).fit(X, y / peaks)
        process = GaussianProcessRegressor(
            1.0 * Matern(np.ones(8), nu=2.5) + 0.1 * DotProduct() + WhiteKernel(0.1)
        )
        peak = TransformedTargetRegressor(process, transformer=StandardScaler()).fit(X, np.log(peaks[:, 0]))
        predicted = shape.predict(X_held) * np.exp(peak.predict(X_held))[:, None]
    return np.sqrt(((predicted - y_held) ** 2).mean(axis=1)).mean()


if __name__ == "__main__":
    ((train, test, folds),) = splits()
    folder = Path(sys.argv[1])
    features = pl.read_parquet(folder / "models.parquet")["features"][0].to_list()
    points = pl.read_parquet(folder / "curve_points.parquet").filter(model="vaegan")
    X, X_test = (rows[features].to_numpy() for rows in (train, test))
    y, y_test = (points.filter(part=part)["actual"].to_numpy().reshape(-1, 256) for part in ("train", "test"))
    names = [*VAEGANS, "extra_trees", "peak_and_shape"]
    jobs = [(name, X, y, X_test, y_test) for name in names]
    jobs += [(name, X[kept], y[kept], X[held], y[held]) for name in names[3:] for kept, held in folds.split()]
    errors = Parallel(n_jobs=-1)(delayed(error)(*job) for job in jobs)
    print(json.dumps(dict(zip(names, errors, strict=False))))
