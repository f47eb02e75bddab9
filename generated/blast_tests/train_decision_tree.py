"""Train `decision_tree` for the study `blast_tests`.

Generated from specs/blast_tests.yaml.
"""

# isort: skip_file
from sklearn.tree import DecisionTreeClassifier

from specc.estimators import Grid, Search
from study import prepared, study, validation

model = Search(
    prepared(DecisionTreeClassifier(random_state=0)),
    [Grid({"max_depth": [2, 3, 5, 8, None], "min_samples_leaf": [1, 2, 5, 10]})],
    validation,
)

if __name__ == "__main__":
    study.run({"decision_tree": model})
