"""How often 90% prediction intervals hold the truth, on simulated data."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from specc.estimators import Prepared, Validation
from specc.estimators.training import folds_of, train
from specc.fitting.rows import Rows
from specc.scoring.conformal import margin
from specc.scoring.outputs import Outputs

SEEDS = 100


def simulated(random, groups, most_rows, logarithmic):
    """The rows of a group share two of three features, and half of their noise's variance."""
    group = np.repeat(np.arange(groups), random.integers(1, most_rows + 1, groups))
    X = np.column_stack([random.uniform(size=(groups, 2))[group], random.uniform(size=len(group))])
    noise = (random.normal(size=groups)[group] + random.normal(size=len(group))) * 0.2
    y = 2 * X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 2] + noise
    return X, np.exp(y) if logarithmic else y, group


def coverage(estimator, groups, most_rows, logarithmic, seed):
    random, validation = np.random.default_rng(seed), Validation(seed=seed)
    rows = Rows(*simulated(random, groups, most_rows, logarithmic))
    trained = train(Prepared(estimator, normalize_target="log" if logarithmic else "none"), rows, validation)
    held = rows.take(np.concatenate([fold.positions for fold in folds_of(rows, validation)]))
    reach = margin(held.y, Outputs.pooled(trained.held_out).predicted, held.groups, 0.9, logarithmic)
    X, y, _ = simulated(random, 500, 1, logarithmic)
    lower, upper = reach.around(trained.model.predict(X))
    return np.mean((lower <= y) & (y <= upper))


if __name__ == "__main__":
    for groups, most_rows, logarithmic in ((100, 1, False), (100, 1, True), (60, 9, False), (60, 9, True)):
        for estimator in (Ridge(), ExtraTreesRegressor(30, random_state=0)):
            share = np.mean(
                [coverage(estimator, groups, most_rows, logarithmic, seed) for seed in range(SEEDS)]
            )
            print(
                f"{groups} groups of up to {most_rows}, log {logarithmic}, {type(estimator).__name__}: "
                f"{share:.1%}"
            )
