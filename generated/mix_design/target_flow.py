"""The preparation and validation of `flow`, in the study `mix_design`.

Generated from specs/mix_design.yaml.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import Target
from specc.study.analyses import Sobol

features = [
    "cement",
    "slag",
    "fly_ash",
    "water",
    "plasticizer",
    "coarse",
    "fine",
    "water_binder",
]

# Imputing, encoding and normalizing are learned anew within each fit.
prepared = partial(
    Prepared,
    features=features,
    normalize_features="standard",
    normalize_target="standard",
)

# The folds of each training part. Every choice is made on them, by this metric.
validation = Validation(folds=5, metric="rmse", seed=0)

target = Target(
    column="flow",
    features=features,
    validation=validation,
    metrics=["rmse", "r2"],
    analyses=[Sobol(models=["gaussian_process"])],
)
