"""Train `decision_tree` for the study `column_failure_mode`.

Generated from specs/column_failure_mode.yaml.
"""

# isort: skip_file
from sklearn.tree import DecisionTreeClassifier

from specc.estimators import Grid, Search
from study import prepared, study, validation

model = Search(
    prepared(DecisionTreeClassifier(random_state=0)),
    [Grid({"max_depth": [2, 3, 4, 6], "min_samples_leaf": [2, 5, 10]})],
    validation,
)

if __name__ == "__main__":
    study.run({"decision_tree": model})
