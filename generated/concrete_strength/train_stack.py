"""Train `stack` for the study `concrete_strength`.

Generated from specs/concrete_strength.yaml.
"""

# isort: skip_file
import train_extra_trees
import train_svm
import train_xgboost
from specc.estimators import Stack
from study import study, validation

model = Stack(
    {
        "svm": train_svm.model,
        "extra_trees": train_extra_trees.model,
        "xgboost": train_xgboost.model,
    },
    validation,
    meta="ridge",
)

if __name__ == "__main__":
    study.run({"stack": model})
