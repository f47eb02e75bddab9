"""The data, preparation and splits of the study `column_drift`.

Generated from specs/column_drift.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import Share, Source, Split, Study
from specc.study.analyses import LearningCurve

source = Source(
    path="data/column_drift.csv",
    uses=["peak_displacement", "height", "depth", "width", "modulus", "motion"],
)

features = ["depth", "width", "height", "modulus", "motion"]

# Imputing, encoding and normalizing are learned anew within each fit.
prepared = partial(
    Prepared,
    features=features,
    normalize_features="standard",
    normalize_target="standard",
)

# The folds of each training part. Every choice is made on them, by this metric.
validation = Validation(folds=5, metric="mape", seed=0)

study = Study(
    file=__file__,
    name="column_drift",
    description=(
        "Peak drift of concrete columns under two ground motions, after "
        "Kim, Chowdhury and Roh (2026). The table is simulated by this "
        "project."
    ),
    source=source,
    target="drift",
    features=features,
    split=Split(test=Share(0.1)),
    validation=validation,
    metrics=["mape", "r2", "rmse", "mae"],
    slices={
        "height": [2.0, 3.0, 4.0, 5.0, 6.0],
        "section": "each",
        "aspect_ratio": [2.5, 4.0, 6.0, 9.0, 12.0, 15.0, 20.0],
    },
    analyses=[
        LearningCurve(
            sizes=5,
            models=[
                "random_forest",
                "extra_trees",
                "xgboost",
                "gradient_boosting",
                "svm",
                "mlp",
            ],
        ),
    ],
)
