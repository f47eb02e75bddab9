"""Train `random_forest` for the study `column_failure_mode`.

Generated from specs/column_failure_mode.yaml.
"""

# isort: skip_file
from sklearn.ensemble import RandomForestClassifier

from study import prepared, study

model = prepared(RandomForestClassifier(n_estimators=200, random_state=0))

if __name__ == "__main__":
    study.run({"random_forest": model})
