"""Train `extra_trees` for the study `column_backbone`.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
from sklearn.ensemble import ExtraTreesRegressor

from study import prepared, study

model = prepared(ExtraTreesRegressor(n_estimators=300, random_state=0))

if __name__ == "__main__":
    study.run({"extra_trees": model})
