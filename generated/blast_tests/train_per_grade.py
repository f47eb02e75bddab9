"""Train `per_grade` for the study `blast_tests`.

Generated from specs/blast_tests.yaml.
"""

# isort: skip_file
import train_decision_tree
import train_discriminant
import train_knn
import train_mlp
import train_naive_bayes
import train_random_forest
import train_svm
from specc.estimators import PerClass
from study import classes, study, validation

models = {
    "per_grade[rule=sequential]": PerClass(
        {
            "decision_tree": train_decision_tree.model,
            "discriminant": train_discriminant.model,
            "naive_bayes": train_naive_bayes.model,
            "svm": train_svm.model,
            "knn": train_knn.model,
            "mlp": train_mlp.model,
            "random_forest": train_random_forest.model,
        },
        validation,
        rule="sequential",
        scores="probability",
        classes=classes,
    ),
    "per_grade[rule=max_positive]": PerClass(
        {
            "decision_tree": train_decision_tree.model,
            "discriminant": train_discriminant.model,
            "naive_bayes": train_naive_bayes.model,
            "svm": train_svm.model,
            "knn": train_knn.model,
            "mlp": train_mlp.model,
            "random_forest": train_random_forest.model,
        },
        validation,
        rule="max_positive",
        scores="probability",
        classes=classes,
    ),
    "per_grade[rule=combined]": PerClass(
        {
            "decision_tree": train_decision_tree.model,
            "discriminant": train_discriminant.model,
            "naive_bayes": train_naive_bayes.model,
            "svm": train_svm.model,
            "knn": train_knn.model,
            "mlp": train_mlp.model,
            "random_forest": train_random_forest.model,
        },
        validation,
        rule="combined",
        scores="probability",
        classes=classes,
    ),
}

if __name__ == "__main__":
    study.run(models)
