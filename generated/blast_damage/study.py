"""The data, preparation and splits of the study `blast_damage`.

Generated from specs/blast_damage.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import EachClass, Source, Split, Study

source = Source(
    path="data/blast_damage.csv",
    uses=[
        "standoff",
        "charge",
        "fc",
        "axial_ratio",
        "aspect_ratio",
        "long_ratio",
        "trans_ratio",
        "grade",
    ],
    labels=["grade"],
)

classes = ["D1", "D2", "D3", "D4", "D5"]

features = ["scaled_distance", "axial_ratio", "long_ratio", "trans_ratio", "mode"]

# Imputing, encoding and normalizing are learned anew within each fit.
prepared = partial(
    Prepared,
    features=features,
    normalize_features="standard",
    classes=classes,
)

# The folds of each training part. Every choice is made on them, by this metric.
validation = Validation(folds=5, metric="balanced_accuracy", seed=0, stratify=True)

study = Study(
    file=__file__,
    name="blast_damage",
    description=(
        "Blast damage grade of concrete columns from few rows: a "
        "failure-mode model feeds one yes/no model per mode and grade. "
        "The table is simulated by this project."
    ),
    source=source,
    target="grade",
    task="classification",
    classes=classes,
    features=features,
    split=Split(test=EachClass(9)),
    validation=validation,
    metrics=[
        "balanced_accuracy",
        "accuracy",
        "precision",
        "recall",
        "f1",
        "auc",
        "unpredicted",
    ],
)
