"""Trains every candidate for a place in `auto` on the tables that choose, for `auto_choice.py` to blend.

    python benchmarks/auto_members.py FOLDER [CANDIDATE ...]

Each candidate's validation and test predictions, and its seconds, are kept in FOLDER and made only once.
"""

import pickle
import sys
import time
from pathlib import Path

from auto import SINGLES
from tables import choosing, curves, has_classes, write_spec

import specc
from specc.estimators import Restarts
from specc.estimators.training import FitError, folds_of, outputs_of, train
from specc.fitting.pool import Pool
from specc.fitting.session import open_session
from specc.program.folder import program_in
from specc.study.setup import set_up

SKEWED, POSITIVE = ["log_if_skewed", "standard"], ["log_if_positive", "standard"]
FEATURES, LOGS = {"features": SKEWED}, {"features": SKEWED, "target": SKEWED}
POWERS, MIXED = {"features": POSITIVE, "target": POSITIVE}, {"features": POSITIVE, "target": SKEWED}
CLIPPED = {"features": ["log_if_skewed", "robust_clipped"]}


def entry(kind, scales=None, grid=None, **params):
    kind = f"specc.estimators.{kind}" if kind[0].isupper() else kind
    scales = {"normalizations": scales} if scales else {}
    search = {"search": {"grid": grid}} if grid else {}
    return {"kind": kind, "params": params, **scales, **search}


def boosted(depth, rounds, rate=0.04, scales=None, **more):
    params = {"max_depth": depth, "learning_rate": rate, "subsample": 0.7, "colsample_bynode": 0.5} | more
    return entry("xgboost", scales, {"n_estimators": [rounds // 8, rounds // 3, rounds]}, **params)


def network(activation, hidden, epochs, scales=CLIPPED, **more):
    steady = {"learning_rate": 0.005, "schedule": "cosine"}
    return entry("mlp", scales, hidden=hidden, activation=activation, epochs=epochs, **steady | more)


def process(scales, nu, mixing=0.0, kind="QuickProcess", offsets=True, **more):
    return entry(kind, scales, nu=nu, mixing=mixing, offsets=offsets, **more)


EITHER = {
    "svm": entry("svm", FEATURES, {"C": [1.0, 10.0, 100.0], "gamma": ["scale", 0.02]}),
    "extra_trees": entry("extra_trees", n_estimators=200, max_features=0.7),
    "random_forest": entry("random_forest", n_estimators=150, max_features=0.4),
    "deep_boosting": boosted(6, 450),
    "shallow_boosting": boosted(4, 1500, 0.03, min_child_weight=4, colsample_bynode=0.3),
    "lightgbm": entry(
        "lightgbm",
        grid={"n_estimators": [60, 150, 400]},
        **{"learning_rate": 0.04, "num_leaves": 12, "extra_trees": True, "colsample_bytree": 0.7},
    ),
    "catboost": entry("catboost", iterations=300, learning_rate=0.06, depth=5, border_count=32),
}
REGRESSION = EITHER | {
    "ridge": entry("ridge", grid={"alpha": [0.1, 3.0, 30.0]}),
    "log_ridge": entry("ridge", LOGS),
    "power_law": entry("ridge", POWERS),
    "plain_process": process(FEATURES, 2.5, offsets=False),
    "plain_log_process": process(LOGS, 1.5, offsets=False),
    "process": process(FEATURES, 2.5),
    "log_process": process(LOGS, 1.5),
    "rough_process": process(FEATURES, 0.5),
    "power_process": process(POWERS, 1.5, 0.15),
    "mixing_process": process(FEATURES, 1.5, 0.15),
    "trend_trees": entry("TrendTrees", FEATURES),
    "power_trees": entry("TrendTrees", MIXED),
    "paired_trees": entry("TrendTrees", FEATURES, pairs=3, max_features=0.33),
    "paired_power_trees": entry("TrendTrees", MIXED, pairs=3, max_features=0.33),
    "smooth_power_process": process(MIXED, 2.5, 0.3, steps=40),
    "rough_power_process": process(MIXED, 0.5, 0.15),
    "warped_process": process({"features": POSITIVE, "target": "yeo_johnson"}, 1.5, 0.15),
    "warped_inputs_process": process({"features": "yeo_johnson"}, 1.5, 0.15),
    "log_network": network("swish", [64, 64], 120, CLIPPED | {"target": SKEWED}, weight_decay=1e-3),
    "rough_mixing_process": process({"features": POSITIVE}, 0.5, 0.15),
    "free_power_process": process(MIXED, 0.5, 0.3, offsets=False),
    "lasso": entry("lasso", FEATURES, {"alpha": [0.001, 0.01, 0.05]}),
    "power_lasso": entry("lasso", MIXED, {"alpha": [0.001, 0.01, 0.05]}),
    "coarse_boosting": boosted(4, 600, 0.05, max_bin=32, colsample_bynode=0.25, reg_lambda=3.0),
    "log_boosting": boosted(4, 900, scales={"target": SKEWED}),
    "network": network("elu", [64, 64, 64], 300),
    "dropout_network": network("relu", [128, 128], 150, dropout=0.15),
    "bayesian_net": entry("bayesian_net", FEATURES),
    "any_bayesian_net": entry("bayesian_net", FEATURES),
    "power_bayesian_net": entry("bayesian_net", MIXED, hidden=[3]),
    "smooth_mixing_process": process(FEATURES, 2.5, 0.3),
}
CLASSIFICATION = EITHER | {
    "logistic": entry("linear", FEATURES, {"C": [0.1, 1.0, 10.0]}, solver="newton-cholesky"),
    "discriminant": entry("discriminant", FEATURES, solver="lsqr", shrinkage=0.05),
    "smooth_trees": entry("extra_trees", n_estimators=150, max_features=1.0, min_samples_leaf=2),
    "network": network("relu", [64, 64], 60, weight_decay=3e-3),
    "process": process(FEATURES, 1.5, kind="QuickProcessClassifier"),
    "trend_trees": entry("TrendTreesClassifier", FEATURES, n_estimators=200, max_features=0.5),
    "paired_trees": entry("TrendTreesClassifier", FEATURES, n_estimators=200, pairs=3, max_features=0.33),
    "rough_process": process(FEATURES, 0.5, kind="QuickProcessClassifier"),
    "rough_mixing_process": process({"features": POSITIVE}, 0.5, 0.15, "QuickProcessClassifier"),
    "bold_process": process(FEATURES, 0.5, kind="QuickProcessClassifier", variance=150.0),
    "even_process": process(FEATURES, 1.5, kind="QuickProcessClassifier", steps=3),
    "mixing_process": process({"features": POSITIVE}, 1.5, 0.15, "QuickProcessClassifier"),
}
PEAK, FEW = {"basis": {"peak": "gaussian_process"}}, {"basis": {"components": 4}}
CURVE = {
    f"{prefix}{name}": one | basis
    for name, one in {
        "ridge": entry("ridge", {"features": POSITIVE}, {"alpha": [0.1, 3.0, 30.0]}),
        "process": process(FEATURES, 1.5),
        "rough_mixing_process": REGRESSION["rough_mixing_process"],
        "extra_trees": EITHER["extra_trees"],
        "network": network("swish", [64, 64], 120, weight_decay=1e-3),
    }.items()
    for prefix, basis in (("", {}), ("peak_", PEAK))
} | {
    "tree_peak_trees": EITHER["extra_trees"] | {"basis": {"peak": "extra_trees"}},
    "svm_peak_trees": EITHER["extra_trees"] | {"basis": {"peak": "svm"}},
    "component_trees": entry("TrendTrees", {"features": POSITIVE}) | FEW,
    "component_boosting": EITHER["deep_boosting"] | FEW,
}
# Those that fit a model for each of a curve's points take too long.
CURVE_SINGLES = ("linear", "random_forest", "extra_trees", "knn", "mlp")


def candidates(table):
    if "curve" in table:
        return CURVE | {f"single_{kind}": {"kind": kind} for kind in CURVE_SINGLES}
    own = CLASSIFICATION if has_classes(table) else REGRESSION
    return own | {f"single_{kind}": {"kind": kind} for kind in SINGLES}


def trained_on(model, rows, test, validation):
    started = time.process_time()
    trained = train(model, rows, validation)
    found = {"held": trained.tuned_held_out, "test": outputs_of(trained.model, test)}
    return found | {"seconds": time.process_time() - started}


def keep(project, name, table, wanted):
    folder = project / "kept" / name
    folder.mkdir(parents=True, exist_ok=True)
    entries = candidates(table)
    entries = {key: entries[key] for key in wanted or entries if key in entries}
    if not (entries := {key: one for key, one in entries.items() if not (folder / key).exists()}):
        return
    code = specc.compile(write_spec(project, name, table, entries), project=project)
    with program_in(code) as program, open_session(Pool(1)):
        setup, validation = set_up(program.study, program.models), program.study.validation
        splits = [(setup.training_rows(one.train), setup.rows.take(one.test)) for one in setup.splits]
        actual = [
            {"y": rows.y, "groups": rows.groups, "test": test.y}
            | {"folds": [fold.held_positions for fold in folds_of(rows, validation)]}
            for rows, test in splits
        ]
        (folder / "actual").write_bytes(pickle.dumps(actual))
        for key, entry in entries.items():
            model = program.models[key]
            if key == "bayesian_net" and len(setup.rows) > 400:
                continue
            if entry["kind"] in ("mlp", "bayesian_net") and not key.startswith("single"):
                model = Restarts({key: model}, validation, count=2, keep="mean")
            try:
                found = [trained_on(model, rows, test, validation) for rows, test in splits]
            except FitError as error:
                print(f"{name}, {key}: {error}")
            else:
                (folder / key).write_bytes(pickle.dumps(found))


if __name__ == "__main__":
    project = Path(sys.argv[1]).resolve()
    project.mkdir(exist_ok=True)
    for name, table in (choosing(project) | curves()).items():
        keep(project, name, table, sys.argv[2:])
        print(name, time.strftime("%X"), flush=True)
