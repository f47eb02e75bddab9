"""Train `balanced_forest` for the study `blast_damage`.

Generated from specs/blast_damage.yaml.
"""

# isort: skip_file
from sklearn.ensemble import RandomForestClassifier

from specc.estimators import Grid, Search
from study import prepared, study, validation

model = Search(
    prepared(
        RandomForestClassifier(
            n_estimators=312,
            class_weight="balanced",
            random_state=0,
        ),
    ),
    [Grid({"min_samples_leaf": [1, 10, 30]})],
    validation,
)

if __name__ == "__main__":
    study.run({"balanced_forest": model})
