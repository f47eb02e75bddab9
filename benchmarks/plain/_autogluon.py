"""AutoGluon on the rows of a stored run, on one core. It runs in an environment of its own."""

import json
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

folder = Path(sys.argv[1])
run = json.loads((folder / "run.json").read_text("utf-8"))
target, features = run["about"]["target"], run["about"]["features"]
splits = pd.read_parquet(folder / "splits.parquet")[["row_id", "part", "fold"]]
rows = pd.read_parquet(folder / "dataset.parquet").merge(splits, on="row_id")
grouped = run["study"].endswith("grouped")
train = rows[rows["part"] == "train"][[*features, target, *(["fold"] if grouped else [])]].reset_index(
    drop=True
)
test = rows[rows["part"] == "test"][[*features, target]]
problem = (
    "regression"
    if run["task"] == "regression"
    else "binary"
    if train[target].nunique() == 2
    else "multiclass"
)

with tempfile.TemporaryDirectory() as path:
    started = time.process_time()
    predictor = TabularPredictor(
        target, problem, run["metric"], path, verbosity=1, groups="fold" if grouped else None
    ).fit(train, presets="best_quality", time_limit=60, num_cpus=1)
    error = -predictor.evaluate(test, auxiliary_metrics=False)[predictor.eval_metric.name]
    seconds = time.process_time() - started
    print(json.dumps({"error": error, "seconds": seconds, "models": len(predictor.model_names())}))
