"""Train `baseline` for `flow`, in the study `mix_design`.

Generated from specs/mix_design.yaml.
"""

# isort: skip_file
from sklearn.dummy import DummyRegressor

from study import study
from target_flow import prepared

model = prepared(DummyRegressor(), normalize_features="none", normalize_target="none")

if __name__ == "__main__":
    study.run({"flow": {"baseline": model}})
