"""specs/tuned_trees.yaml in SKLL, in an environment of its own. Its only combiner is a vote, so it makes no
stacks.
"""

import json
import sys
from pathlib import Path

import pandas as pd
from skll.data import FeatureSet
from skll.learner import Learner

folder = Path(sys.argv[1])
rows = pd.read_parquet(folder / "dataset.parquet").merge(
    pd.read_parquet(folder / "splits.parquet"), on="row_id"
)
features = [name for name in rows if name.startswith("column_")]
train, test = (
    FeatureSet.from_data_frame(part.set_index("row_id")[[*features, "y"]], name, labels_column="y")
    for name, part in ((name, rows[rows["part"] == name]) for name in ("train", "test"))
)
folds = rows[rows["part"] == "train"].set_index("row_id")["fold"].astype(int).astype(str).to_dict()
custom = Path(sys.argv[2]) / "more_learners.py"
custom.write_text("from sklearn.ensemble import ExtraTreesRegressor\nfrom xgboost import XGBRegressor\n")
forest = {"n_estimators": [100, 200, 300], "max_depth": [10, None], "min_samples_leaf": [1, 3]}
boosting = {"n_estimators": [100, 300, 500], "max_depth": [3, 5], "learning_rate": [0.03, 0.1]}
learners = {
    "random_forest": ("RandomForestRegressor", forest),
    "extra_trees": ("ExtraTreesRegressor", forest),
    "xgboost": ("XGBRegressor", boosting),
}
scores = {}
for name, (kind, grid) in learners.items():
    learner = Learner(kind, model_kwargs={"random_state": 0, "n_jobs": 1}, custom_learner_path=str(custom))
    # SKLL gives sparse matrices to the classes that it does not know, which is slower.
    learner._use_dense_features = True
    learner.train(
        train, grid, folds, grid_search=True, grid_objective="neg_root_mean_squared_error", grid_jobs=2
    )
    scores[name] = float(((learner.predict(test) - test.labels) ** 2).mean() ** 0.5)
print(json.dumps(scores))
