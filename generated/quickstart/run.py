"""Train every model of the study `quickstart`, and store one run.

Generated from specs/quickstart.yaml.
"""

# isort: skip_file
import train_extra_trees
import train_ridge
import train_stack
import train_xgboost
from study import study

models = {
    "ridge": train_ridge.model,
    "extra_trees": train_extra_trees.model,
    "xgboost": train_xgboost.model,
    "stack": train_stack.model,
}

if __name__ == "__main__":
    study.run(models, whole=True)
