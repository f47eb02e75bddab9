"""Train `random_forest` for the study `blast_tests`.

Generated from specs/blast_tests.yaml.
"""

# isort: skip_file
from sklearn.ensemble import RandomForestClassifier

from study import prepared, study

model = prepared(RandomForestClassifier(n_estimators=312, random_state=0))

if __name__ == "__main__":
    study.run({"random_forest": model})
