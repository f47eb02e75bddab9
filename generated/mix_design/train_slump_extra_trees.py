"""Train `extra_trees` for `slump`, in the study `mix_design`.

Generated from specs/mix_design.yaml.
"""

# isort: skip_file
from sklearn.ensemble import ExtraTreesRegressor

from study import study
from target_slump import prepared

model = prepared(ExtraTreesRegressor(random_state=0))

if __name__ == "__main__":
    study.run({"slump": {"extra_trees": model}})
