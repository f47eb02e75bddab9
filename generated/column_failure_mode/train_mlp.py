"""Train `mlp` for the study `column_failure_mode`.

Generated from specs/column_failure_mode.yaml.
"""

# isort: skip_file
from specc.estimators import NetworkClassifier
from study import prepared, study

model = prepared(NetworkClassifier(hidden=[16], epochs=200, random_state=0))

if __name__ == "__main__":
    study.run({"mlp": model})
