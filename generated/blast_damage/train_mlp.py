"""Train `mlp` for the study `blast_damage`.

Generated from specs/blast_damage.yaml.
"""

# isort: skip_file
from specc.estimators import NetworkClassifier
from study import prepared, study

model = prepared(
    NetworkClassifier(hidden=[25], epochs=300, class_weight="balanced", random_state=0),
)

if __name__ == "__main__":
    study.run({"mlp": model})
