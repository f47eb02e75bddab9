"""Train `random_forest` for the study `blast_damage`.

Generated from specs/blast_damage.yaml.
"""

# isort: skip_file
from sklearn.ensemble import RandomForestClassifier

from study import prepared, study

model = prepared(RandomForestClassifier(n_estimators=312, random_state=0))

if __name__ == "__main__":
    study.run({"random_forest": model})
