"""Train `stack_meta` for the study `column_drift`.

Generated from specs/column_drift.yaml.
"""

# isort: skip_file
import train_extra_trees
import train_xgboost
from specc.estimators import Stack
from study import study, validation

models = {
    "stack_meta[meta=linear]": Stack(
        {"extra_trees": train_extra_trees.model, "xgboost": train_xgboost.model},
        validation,
        meta="linear",
    ),
    "stack_meta[meta=lasso]": Stack(
        {"extra_trees": train_extra_trees.model, "xgboost": train_xgboost.model},
        validation,
        meta="lasso",
    ),
    "stack_meta[meta=elastic_net]": Stack(
        {"extra_trees": train_extra_trees.model, "xgboost": train_xgboost.model},
        validation,
        meta="elastic_net",
    ),
}

if __name__ == "__main__":
    study.run(models)
