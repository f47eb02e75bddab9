"""Train every model of the study `blast_damage`, and store one run.

Generated from specs/blast_damage.yaml.
"""

# isort: skip_file
import train_balanced_forest
import train_decision_tree
import train_discriminant
import train_knn
import train_mlp
import train_naive_bayes
import train_per_grade
import train_random_forest
import train_svm
from study import study

models = {
    "decision_tree": train_decision_tree.model,
    "discriminant": train_discriminant.model,
    "naive_bayes": train_naive_bayes.model,
    "svm": train_svm.model,
    "knn": train_knn.model,
    "mlp": train_mlp.model,
    "random_forest": train_random_forest.model,
    "balanced_forest": train_balanced_forest.model,
    **train_per_grade.models,
}

if __name__ == "__main__":
    study.run(models, whole=True)
