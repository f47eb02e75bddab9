"""One kind's five validation fits and final fit as plain library calls, side by side on all cores."""

from pathlib import Path
from pkgutil import resolve_name

import joblib
import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import accuracy_score, root_mean_squared_error
from sklearn.model_selection import KFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class Equation(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        from scipy.optimize import curve_fit

        self.constants_, _ = curve_fit(self._value, X, y, p0=[1.0, 1.0])
        return self

    def predict(self, X):
        return self._value(X, *self.constants_)

    @staticmethod
    def _value(X, a, b):
        return a + b * X[:, 3]


def model_of(path, columns):
    estimator = resolve_name(path)()
    if isinstance(estimator, Equation):
        return estimator
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    if path.endswith("GaussianProcessRegressor"):
        from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

        kernel = 1.0 * Matern(np.ones(columns), nu=2.5) + 0.1 * DotProduct() + WhiteKernel(0.1)
        estimator.set_params(kernel=kernel)
    model = make_pipeline(StandardScaler(), estimator)
    return model if is_classifier(model) else TransformedTargetRegressor(model, transformer=StandardScaler())


def fit(model, X, y, train, parts, keep):
    model = clone(model).fit(X[train], y[train])
    if keep:
        joblib.dump(model, keep)
    return [model.predict(X[rows]) for rows in parts]


def start_workers(path):
    joblib.Parallel(-1, batch_size=1)(
        joblib.delayed(model_of)(path, 1) for _ in range(8 * joblib.cpu_count())
    )


def study(path, task, data, folder):
    table, folder = pl.read_csv(Path(data) / f"{task}.csv"), Path(folder).resolve()
    X = table.select("^x[0-9]+$").to_numpy()
    if task == "curve":
        y = pl.read_csv(Path(data) / "points.csv")["force"].to_numpy().reshape(len(X), -1)
    else:
        y = table["y"].to_numpy()
    train, test = train_test_split(np.arange(len(X)), test_size=0.2, random_state=0)
    folds = KFold(5, shuffle=True, random_state=0).split(train)
    jobs = [(train, [train, test], folder / "model.joblib")]
    jobs += [(train[inside], [train[held]], None) for inside, held in folds]
    model = model_of(path, X.shape[1])
    outputs = joblib.Parallel(-1)(joblib.delayed(fit)(model, X, y, *job) for job in jobs)
    score = accuracy_score if task == "classification" else root_mean_squared_error
    scores = []
    for (_, parts, _), predictions in zip(jobs, outputs, strict=True):
        for rows, predicted in zip(parts, predictions, strict=True):
            frame = pl.DataFrame({"actual": y[rows].ravel(), "predicted": predicted.ravel()})
            frame.write_parquet(folder / f"predictions_{len(scores)}.parquet")
            scores.append(score(y[rows], predicted))
    pl.DataFrame({"value": scores}).write_parquet(folder / "metrics.parquet")
