"""Train `baseline` for the study `column_backbone`.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
from sklearn.dummy import DummyRegressor

from study import prepared, study

model = prepared(DummyRegressor(), normalize_features="none", normalize_target="none")

if __name__ == "__main__":
    study.run({"baseline": model})
