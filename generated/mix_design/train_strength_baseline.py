"""Train `baseline` for `strength`, in the study `mix_design`.

Generated from specs/mix_design.yaml.
"""

# isort: skip_file
from sklearn.dummy import DummyRegressor

from study import study
from target_strength import prepared

model = prepared(DummyRegressor(), normalize_features="none", normalize_target="none")

if __name__ == "__main__":
    study.run({"strength": {"baseline": model}})
