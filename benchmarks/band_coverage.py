"""How much of a new curve its 90% band holds.

Simulated curves come first. With SPECC_DATA, the backbone curves of specs/column_backbone.yaml follow, judged
on held-out groups. `python benchmarks/band_coverage.py 20` uses 20 seeds, and
`python benchmarks/band_coverage.py draws` judges the draws of a VAEGAN instead.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel
from sklearn.linear_model import Ridge

import specc
from specc.estimators import GaussianProcess, Peak, Prepared, Validation
from specc.estimators.models.vaegan import Vaegan
from specc.estimators.training import train
from specc.fitting.rows import Rows
from specc.prediction.predictions import prediction_bounds
from specc.prediction.stored_model import stored_model
from specc.tasks import CURVES

SPECS = Path(__file__).resolve().parent.parent / "specs"
TREES = ExtraTreesRegressor(30, random_state=0)
PROCESS = GaussianProcess(kernel=1.0 * Matern(nu=2.5) + 0.1 * DotProduct() + WhiteKernel(0.1))
MODELS = {
    "ridge": Prepared(Ridge()),
    "trees": Prepared(TREES),
    "peak and shape": Prepared(TREES, basis=Peak(PROCESS), normalize_features=["log", "standard"]),
}
DESIGN = ["long_ratio", "trans_ratio", "axial_ratio", "aspect_ratio", "section_ratio", "axial_load"]
DESIGN += ["length", "width", "depth", "fc", "fy", "fy_ties"]
GRID = np.arange(1, 65) / 64


def backbones(random, sizes, spread=2.0, even=False):
    """Curves that rise and soften. The rows of a group share two of three features, and half of their noise.

    The peaks span a factor of exp(`spread`). Errors are in proportion to them, unless they are `even`.
    """
    group = np.repeat(np.arange(len(sizes)), sizes)
    X = np.column_stack([random.uniform(size=(len(sizes), 2))[group], random.uniform(size=len(group))])
    noise = (random.normal(size=(len(sizes), 3))[group] + random.normal(size=(len(group), 3))) / np.sqrt(2)
    added = 0.3 * noise @ np.sin(np.outer([1, 2, 3], GRID * 2)) if even else 0
    logs = X * [spread, 1, 1] + [0.15, 0.2, 0.4] * noise * (not even)
    peak, reach, softening = np.exp(logs).T[..., None]
    curves = peak * np.tanh(GRID * 12 / reach) / (1 + (softening * GRID / 2) ** 3)
    return X, curves + added, group


def up_to_five(random, groups):
    return random.integers(1, 6, groups)


CASES = {
    "100 curves": (lambda random: np.ones(100, dtype=int), {}),
    "40 groups": (lambda random: up_to_five(random, 40), {}),
    "15 groups": (lambda random: up_to_five(random, 15), {}),
    "30 groups of 1 to 60": (lambda random: np.array([60, 30, *up_to_five(random, 28)]), {}),
    "peaks span a factor of 50": (lambda random: up_to_five(random, 40), {"spread": 4}),
    "even errors, both signs": (lambda random: up_to_five(random, 40), {"spread": 1, "even": True}),
}


def simulated(sizes, options, seeds):
    """For each seed: the training rows, new rows, and the new rows' weights."""
    for random in map(np.random.default_rng, range(seeds)):
        rows = Rows(*backbones(random, sizes(random), **options), task=CURVES)
        yield rows, Rows(*backbones(random, np.ones(100, dtype=int), **options), task=CURVES), np.ones(100)


def tested_columns():
    """The rows of the shipped study, with its groups."""
    spec = YAML(typ="safe").load(SPECS / "column_backbone.yaml")
    spec = {key: spec[key] for key in ("data", "derive", "filters", "curve", "target", "split")}
    spec |= {"features": DESIGN, "models": {"ridge": {}}}
    with tempfile.TemporaryDirectory() as project:
        shutil.copytree(SPECS / "data", Path(project) / "data")
        (path := Path(project) / "columns.yaml").write_text(json.dumps(spec), "utf-8")
        with stored_model(specc.run(path, project=project, workers=1), None, 1) as (final, _):
            rows = final.loaded.rows
            return Rows(rows.X[DESIGN].to_numpy(), rows.y, rows.groups, task=CURVES)


def held_out(rows, repeats):
    """Five grouped folds, `repeats` times over. Each held-out group weighs the same."""
    _, codes, sizes = np.unique(rows.groups, return_inverse=True, return_counts=True)
    for seed in range(repeats):
        for kept, held in Validation(seed=seed).split(rows.X, rows.y, rows.groups):
            yield rows.take(kept), rows.take(held), 1 / sizes[codes[held]]


def band(estimator, rows, X):
    predicted = train(estimator, rows, Validation()).model.predict(X)
    return predicted, *prediction_bounds(estimator, rows, Validation(), X, predicted, 0.9)


def middle_of_draws(estimator, rows, X):
    """From the 5th to the 95th percentile of 200 draws."""
    model = estimator.fit(rows.X, rows.y, task=CURVES)
    return model.predict(X), *np.quantile(model.draws(X, 200), [0.05, 0.95], axis=0)


def roughness(curves):
    return np.abs(np.diff(curves, 2)).mean()


def show(name, estimator, splits, bounds=band):
    parts = [
        (weights, np.asarray(new.y), np.ma.getmaskarray(new.y), *bounds(estimator, rows, new.X))
        for rows, new, weights in splits
    ]
    weights, actual, extended, predicted, lower, upper = map(np.concatenate, zip(*parts, strict=True))
    inside, peaks = (lower <= actual) & (actual <= upper), predicted.max(axis=1)

    def mean(values, rows=slice(None)):
        return np.average(values[rows], axis=0, weights=weights[rows])

    quarter = np.searchsorted(np.quantile(peaks, [0.25, 0.5, 0.75]), peaks)
    by_quarter = " ".join(f"{100 * mean(inside, quarter == k).mean():3.0f}" for k in range(4))
    weak, strong = (mean(upper - lower, quarter == k).mean() for k in (0, 3))
    measured = mean((inside & ~extended).sum(axis=1) / (~extended).sum(axis=1))
    print(
        f"{name:42} points {mean(inside).mean():5.1%}, measured {measured:5.1%},"
        f" below {mean(actual < lower).mean():4.1%},"
        f" worst x {mean(inside).min():3.0%}, by peak {by_quarter}, whole {mean(inside.all(axis=1)):3.0%},"
        f" width {mean(upper - lower).mean():.3f} ({weak:.3f} to {strong:.3f}),"
        f" roughness {roughness([lower, upper]) / roughness(predicted):.1f} of the prediction's",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["draws"]:
        vaegan = Prepared(Vaegan(), basis=Peak(PROCESS), normalize_features=["log", "standard"])
        show("columns, draws of a VAEGAN", vaegan, held_out(tested_columns(), 1), middle_of_draws)
        sys.exit()
    for name, case in CASES.items():
        for model in ("ridge", "trees"):
            show(
                f"{name}, {model}", MODELS[model], simulated(*case, int(sys.argv[1]) if sys.argv[1:] else 20)
            )
    if os.environ.get("SPECC_DATA"):
        columns = tested_columns()
        for model, estimator in MODELS.items():
            show(f"columns, {model}", estimator, held_out(columns, 3))
