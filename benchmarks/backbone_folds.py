"""The models of specs/column_backbone.yaml, and some more, over five test folds grouped by design."""

import json
import shutil
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

import specc

SPECS = Path(__file__).resolve().parent.parent / "specs"
LOGS = {"features": ["log", "standard"]}
TREES = {"kind": "extra_trees", "params": {"n_estimators": 300, "max_features": 0.5}}
ALL = {"select": None}
MORE = {
    "baseline": {},
    "log_trees": TREES | {"normalizations": LOGS},
    "log_peak_and_shape": TREES | {"normalizations": LOGS, "basis": {"peak": "gaussian_process"}},
    "all_log_peak_and_shape": TREES
    | {"normalizations": LOGS, "features": ALL, "basis": {"peak": "gaussian_process"}},
    "all_log_ridge_shape": {
        "kind": "ridge",
        "params": {"alpha": 10},
        "normalizations": LOGS,
        "features": ALL,
        "basis": {"peak": "bayesian_net"},
    },
}

if __name__ == "__main__":
    spec = YAML(typ="safe").load(SPECS / "column_backbone.yaml")
    spec["split"]["test"] = {"folds": 5}
    spec["metrics"] = ["rmse", "peak_error", "r2", "r2_median"]
    models = spec["models"] | MORE
    spec["models"] = {name: model for name, model in models.items() if name != "vaegan_as_published"}
    spec["combiners"] = {"average": {"of": ["all_log_peak_and_shape", "all_log_ridge_shape"]}}
    with tempfile.TemporaryDirectory() as project:
        shutil.copytree(SPECS / "data", Path(project) / "data")
        (path := Path(project) / "backbone_folds.yaml").write_text(json.dumps(spec), "utf-8")
        board = specc.run(path, project=project).leaderboard
        print(
            board.pivot("metric", index="model", values=["validation", "test"]).write_csv(float_precision=3)
        )
