"""Train `baseline` for the study `column_failure_mode`.

Generated from specs/column_failure_mode.yaml.
"""

# isort: skip_file
from sklearn.dummy import DummyClassifier

from study import prepared, study

model = prepared(DummyClassifier(), normalize_features="none")

if __name__ == "__main__":
    study.run({"baseline": model})
