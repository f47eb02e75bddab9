"""Train every model of the study `column_failure_mode`, and store one run.

Generated from specs/column_failure_mode.yaml.
"""

# isort: skip_file
import train_baseline
import train_decision_tree
import train_knn
import train_mlp
import train_random_forest
from study import study

models = {
    "baseline": train_baseline.model,
    "decision_tree": train_decision_tree.model,
    "knn": train_knn.model,
    "mlp": train_mlp.model,
    "random_forest": train_random_forest.model,
}

if __name__ == "__main__":
    study.run(models, whole=True)
