"""Train `stack` for the study `column_drift`.

Generated from specs/column_drift.yaml.
"""

# isort: skip_file
import train_extra_trees
import train_xgboost
from specc.estimators import Stack
from study import study, validation

model = Stack(
    {"extra_trees": train_extra_trees.model, "xgboost": train_xgboost.model},
    validation,
    meta="ridge",
)

if __name__ == "__main__":
    study.run({"stack": model})
