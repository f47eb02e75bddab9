"""Train every model of the study `column_drift`, and store one run.

Generated from specs/column_drift.yaml.
"""

# isort: skip_file
import train_extra_trees
import train_gradient_boosting
import train_mlp
import train_random_forest
import train_stack
import train_stack_10_folds
import train_stack_meta
import train_stack_passthrough
import train_svm
import train_xgboost
from study import study

models = {
    "random_forest[untuned]": train_random_forest.untuned,
    "random_forest": train_random_forest.model,
    "extra_trees[untuned]": train_extra_trees.untuned,
    "extra_trees": train_extra_trees.model,
    "xgboost[untuned]": train_xgboost.untuned,
    "xgboost": train_xgboost.model,
    "gradient_boosting[untuned]": train_gradient_boosting.untuned,
    "gradient_boosting": train_gradient_boosting.model,
    "svm[untuned]": train_svm.untuned,
    "svm": train_svm.model,
    "mlp[untuned]": train_mlp.untuned,
    "mlp": train_mlp.model,
    "stack": train_stack.model,
    **train_stack_meta.models,
    "stack_passthrough": train_stack_passthrough.model,
    "stack_10_folds": train_stack_10_folds.model,
}

if __name__ == "__main__":
    study.run(models, whole=True)
