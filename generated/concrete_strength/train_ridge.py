"""Train `ridge` for the study `concrete_strength`.

Generated from specs/concrete_strength.yaml.
"""

# isort: skip_file
from sklearn.linear_model import Ridge

from study import prepared, study

model = prepared(Ridge(random_state=0))

if __name__ == "__main__":
    study.run({"ridge": model})
