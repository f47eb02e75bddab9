"""AutoGluon on the rows of a stored run, split by split, on one core. It has an environment of its own."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

folder = Path(sys.argv[1])
run = json.loads((folder / "run.json").read_text("utf-8"))
target, features = run["about"]["target"], run["about"]["features"]
splits = pd.read_parquet(folder / "splits.parquet")[["row_id", "split", "part", "fold"]]
rows = pd.read_parquet(folder / "dataset.parquet").merge(splits, on="row_id")
grouped, numbers = "grouped" in sys.argv[2:], run["task"] == "regression"
problem = "regression" if numbers else "binary" if rows[target].nunique() == 2 else "multiclass"

losses, started = [], time.process_time()
for _, split in rows.groupby("split"):
    train, test = (split[split["part"] == part].reset_index(drop=True) for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as path:
        predictor = TabularPredictor(
            target, problem, run["metric"], path, verbosity=1, groups="fold" if grouped else None
        )
        columns = [*features, target, *(["fold"] if grouped else [])]
        predictor.fit(train[columns], presets="best_quality", time_limit=60, num_cpus=1)
        if numbers:
            losses += list((predictor.predict(test[features]) - test[target]) ** 2)
        else:
            scores = predictor.predict_proba(test[features])
            right = np.array([scores.at[at, label] for at, label in test[target].items()], dtype=float)
            losses += list(-np.log(right.clip(np.finfo(float).eps)))
error = float(np.mean(losses)) ** (0.5 if numbers else 1)
print(json.dumps({"error": error, "seconds": time.process_time() - started}))
