"""The data, preparation and splits of the study `quickstart`.

Generated from specs/quickstart.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import Share, Source, Split, Study

source = Source(
    path="data/column_drift.csv",
    uses=["peak_displacement", "height", "motion", "depth", "width", "modulus"],
)

features = ["depth", "width", "height", "modulus", "motion"]

# Imputing, encoding and normalizing are learned anew within each fit.
prepared = partial(
    Prepared,
    features=features,
    normalize_features="standard",
    normalize_target=["log", "standard"],
)

# The folds of each training part. Every choice is made on them, by this metric.
validation = Validation(folds=5, metric="mape", seed=0)

study = Study(
    file=__file__,
    name="quickstart",
    description=(
        "Peak drift of concrete columns under two ground motions. The "
        "table is simulated by this project."
    ),
    source=source,
    target="drift",
    features=features,
    split=Split(test=Share(0.2)),
    validation=validation,
    metrics=["mape", "rmse", "r2"],
    slices={"motion": "each"},
)
