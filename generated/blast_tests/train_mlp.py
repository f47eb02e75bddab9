"""Train `mlp` for the study `blast_tests`.

Generated from specs/blast_tests.yaml.
"""

# isort: skip_file
from specc.estimators import NetworkClassifier
from study import prepared, study

model = prepared(NetworkClassifier(hidden=[25], epochs=300, random_state=0))

if __name__ == "__main__":
    study.run({"mlp": model})
