"""Train `ridge` for the study `quickstart`.

Generated from specs/quickstart.yaml.
"""

# isort: skip_file
from sklearn.linear_model import Ridge

from study import prepared, study

model = prepared(Ridge(random_state=0))

if __name__ == "__main__":
    study.run({"ridge": model})
