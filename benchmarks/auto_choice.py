"""Blends the candidates that `auto_members.py` has kept in FOLDER, in each way that was tried for `auto`.

    python benchmarks/auto_choice.py FOLDER

A line gives a variant's geometric-mean error and its seconds as shares of `auto`'s, its worst error as a
share of the best single model's, and then its error on each table as a share of `auto`'s.
"""

import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from scipy.stats import gmean

from specc.catalogue.portfolio import blend_loss, portfolio
from specc.estimators.combiners.blends import Blend, ScoreBlend
from specc.scoring.predictions import PredictedRows, Predictions
from specc.tasks import task_named

TREES = ("extra_trees", "random_forest", "deep_boosting", "shallow_boosting")
EARLIER = {
    "regression": (
        *("ridge", "log_ridge", "plain_process", "plain_log_process", "svm", *TREES),
        *("log_boosting", "network", "dropout_network", "bayesian_net"),
    ),
    "classification": ("logistic", "svm", "smooth_trees", *TREES, "network"),
}
"""The members at commit bce073b."""
METRICS = {
    "regression": ("rmse", "mae", "mape", "ratio_cov", "a20", "max_error"),
    "classification": ("log_loss", "balanced_accuracy"),
    "curve": ("rmse", "mse", "peak_error"),
}


class Table:
    def __init__(self, folder):
        self.name, self.kept = (
            folder.name,
            {one.name: pickle.loads(one.read_bytes()) for one in folder.iterdir()},
        )
        self.splits = self.kept.pop("actual")
        first = self.kept["extra_trees"][0]["test"]
        curves = first.predicted.ndim == 2
        self.task = "curve" if curves else "regression" if first.classes is None else "classification"

    def members(self, effort="normal"):
        rows = len(self.splits[0]["y"]) + len(self.splits[0]["test"])
        return [member.name for member in portfolio(effort, self.task, rows)]

    def seconds(self, names):
        return sum(split["seconds"] for name in names for split in self.kept.get(name, ()))

    def error(self, predictions, metric=None):
        """Of each split's test predictions. Where higher is better, it is what the metric lacks of 1."""
        metric = task_named(self.task).metric(metric or METRICS[self.task][0])
        parts = zip((split["test"] for split in self.splits), predictions, strict=True)
        value = metric(PredictedRows.pooled([PredictedRows(*part) for part in parts]))
        return 1 - value if metric.entry.better == "higher" else value

    def best_single(self):
        singles = (kept for name, kept in self.kept.items() if name.startswith("single"))
        return min(self.error([split["test"] for split in kept]) for kept in singles)

    def blended(self, names, blend):
        for k, split in enumerate(self.splits):
            own = [self.kept[name][k] for name in names if name in self.kept]
            held, test = [Predictions.pooled(one["held"]) for one in own], [one["test"] for one in own]
            order = np.concatenate(split["folds"])
            y, groups = np.asarray(split["y"])[order], split["groups"][order]
            if self.task == "classification":
                classes, codes = np.unique(y, return_inverse=True)
                X, new = (np.hstack([one.over(classes).scores for one in part]) for part in (held, test))
                model = blend(np.arange(X.shape[1]).reshape(len(own), -1)).fit(X, codes, groups)
                yield Predictions(model.predict(new), classes, model.predict_proba(new))
            else:
                X, new = (np.column_stack([one.predicted for one in part]) for part in (held, test))
                yield Predictions(blend(one_unit=self.task == "curve").fit(X, y, groups).predict(new))


class Ungrouped(Blend):
    def fit(self, X, y, groups):
        return super().fit(X, y)


class InLogs(Blend):
    """A geometric mean where the target is positive, whose errors still count in the target's units."""

    def fit(self, X, y, groups):
        self.least_ = y.min() / 2
        return super().fit(
            y[:, None] * (1 + np.log(X.clip(self.least_) / y[:, None])) if y.min() > 0 else X, y, groups
        )

    def predict(self, X):
        return np.exp(super().predict(np.log(X.clip(self.least_)))) if self.least_ > 0 else super().predict(X)


class Bagged(Blend):
    def fit(self, X, y, groups):
        random, members = (
            np.random.default_rng(0),
            [np.flatnonzero(groups == one) for one in np.unique(groups)],
        )
        draws = (
            np.concatenate([members[at] for at in random.integers(len(members), size=len(members))])
            for _ in range(10)
        )
        self.weights_ = np.mean([Blend.fit(self, X[at], y[at], groups[at]).weights_ for at in draws], axis=0)
        return self


class Arithmetic(ScoreBlend):
    """The weighted mean of the scores themselves, by expectation-maximisation, and then a power."""

    def fit(self, X, y, groups):
        self.classes_, self.handicaps_, self.power_ = np.unique(y), 0, 1
        right = X[:, self.columns][np.arange(len(y)), :, y] + 1e-9
        self.weights_ = np.full(len(self.columns), 1 / len(self.columns))
        for _ in range(200):
            credit = self.weights_ * (right / (right @ self.weights_)[:, None]).sum(axis=0)
            self.weights_ = (credit + self.shrinkage / len(credit)) / (len(y) + self.shrinkage)
        logs = self._blended(X)

        def loss(power):
            return 5 * np.log(power) ** 2 - log_softmax(power * logs, axis=1)[np.arange(len(y)), y].sum()

        self.power_ = minimize_scalar(loss, bounds=(0.25, 4)).x
        return self

    def _blended(self, X):
        return self.power_ * np.log(X[:, self.columns.T] @ self.weights_ + 1e-6)


def following(task, metric):
    loss = blend_loss(task, metric)
    return (
        partial(ScoreBlend, balanced=loss == "balanced") if task == "classification" else partial(Blend, loss)
    )


def blends(task, usual):
    """The first is that of commit bce073b."""
    shrunk = {f"shrinkage {rows:g}": partial(usual, shrinkage=rows) for rows in (5, 15, 150, 1e6)}
    if task == "classification":
        return {f"arithmetic {rows}": partial(Arithmetic, shrinkage=rows) for rows in (0.5, 30)} | shrunk
    others = {"plain least squares": partial(Ungrouped, "squared"), "groups ignored": Ungrouped}
    others |= {loss: partial(Blend, loss) for loss in ("squared", "huber", "absolute", "relative")} | shrunk
    return others | ({"in logarithms": InLogs, "bagged": Bagged} if task == "regression" else {})


def compare(task, tables):
    usual = following(task, METRICS[task][0])

    def errors(members, blend=usual, metric=None):
        return np.array([one.error(one.blended(members(one), blend), metric) for one in tables])

    def show(title, members, blend=usual):
        own = errors(members, blend)
        time = sum(one.seconds(members(one)) for one in tables) / seconds
        each = " ".join(f"{share:5.2f}" for share in own / chosen)
        print(f"{title:28} {gmean(own / chosen):.3f} {time:.2f} {max(own / singles):5.2f}  {each}")

    chosen, singles = errors(Table.members), np.array([one.best_single() for one in tables])
    seconds = sum(one.seconds(one.members()) for one in tables)
    print(f"\n{task:46}", " ".join(f"{one.name[:5]:>5}" for one in tables))
    show("auto", Table.members)
    show("effort: fast", lambda one: one.members("fast"))
    others = blends(task, usual)
    if task in EARLIER:
        show("bce073b", lambda one: EARLIER[task], next(iter(others.values())))
        show("its members", lambda one: EARLIER[task])
    for title, blend in others.items():
        show(title, Table.members, blend)
    members = {name for one in tables for name in one.members()}
    for name in sorted({name for one in tables for name in one.kept if not name.startswith("single")}):
        show(
            f"{'-' if name in members else '+'} {name}",
            lambda one, name=name: sorted(
                set(one.members()) - {name} if name in members else {*one.members(), name}
            ),
        )
    print(f"{gmean(chosen / singles):.3f} of the best single model's error")
    for metric in METRICS[task][1:]:
        shares = errors(Table.members, following(task, metric), metric) / errors(Table.members, usual, metric)
        shares = shares[np.isfinite(shares)]
        print(f"following {metric}: {gmean(shares):.3f} of the error without, on {len(shares)} tables")


if __name__ == "__main__":
    every = [Table(folder) for folder in sorted((Path(sys.argv[1]) / "kept").iterdir())]
    for task in METRICS:
        compare(task, [one for one in every if one.task == task])
