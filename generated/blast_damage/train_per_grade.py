"""Train `per_grade` for the study `blast_damage`.

Generated from specs/blast_damage.yaml.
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
    "per_grade[rule=sequential,scores=probability]": PerClass(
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
        within="mode",
        rows_per_class=20,
        classes=classes,
    ),
    "per_grade[rule=sequential,scores=native]": PerClass(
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
        scores="native",
        within="mode",
        rows_per_class=20,
        classes=classes,
    ),
    "per_grade[rule=max_positive,scores=probability]": PerClass(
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
        within="mode",
        rows_per_class=20,
        classes=classes,
    ),
    "per_grade[rule=max_positive,scores=native]": PerClass(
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
        scores="native",
        within="mode",
        rows_per_class=20,
        classes=classes,
    ),
    "per_grade[rule=min_negative,scores=probability]": PerClass(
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
        rule="min_negative",
        scores="probability",
        within="mode",
        rows_per_class=20,
        classes=classes,
    ),
    "per_grade[rule=min_negative,scores=native]": PerClass(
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
        rule="min_negative",
        scores="native",
        within="mode",
        rows_per_class=20,
        classes=classes,
    ),
    "per_grade[rule=combined,scores=probability]": PerClass(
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
        within="mode",
        rows_per_class=20,
        classes=classes,
    ),
    "per_grade[rule=combined,scores=native]": PerClass(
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
        scores="native",
        within="mode",
        rows_per_class=20,
        classes=classes,
    ),
}

if __name__ == "__main__":
    study.run(models)
