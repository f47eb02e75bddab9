"""Train `extra_trees` for the study `quickstart`.

Generated from specs/quickstart.yaml.
"""

# isort: skip_file
from sklearn.ensemble import ExtraTreesRegressor

from study import prepared, study

model = prepared(ExtraTreesRegressor(random_state=0))

if __name__ == "__main__":
    study.run({"extra_trees": model})
