"""Train every model of the study `concrete_strength`, and store one run.

Generated from specs/concrete_strength.yaml.
"""

# isort: skip_file
import train_abrams
import train_extra_trees
import train_ridge
import train_stack
import train_svm
import train_xgboost
from study import study

models = {
    "abrams": train_abrams.model,
    "ridge": train_ridge.model,
    "svm": train_svm.model,
    "extra_trees": train_extra_trees.model,
    "xgboost": train_xgboost.model,
    "stack": train_stack.model,
}

if __name__ == "__main__":
    study.run(models, whole=True)
