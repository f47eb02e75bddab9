"""The data, preparation and splits of the study `building_cost`.

Generated from specs/building_cost.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import Column, Share, Source, Split, Study

source = Source(
    url="https://raw.githubusercontent.com/JieGu-925/Regression-Analysis/d86a07a0f6ac2bd8366aff35ca134e119f46b514/final%20project/Residential-Building-Data-Set.xlsx",
    sha256="542394a1048943e9ce295767eb25781c70aef99b652f2d5f423cc8f9ddc7e399",
    columns={
        "year": "START YEAR",
        "quarter": "START QUARTER",
        "zone": "V-1",
        "floor_area": Column(header="V-2", unit="m2"),
        "lot_area": Column(header="V-3", unit="m2"),
        "total_estimate": "V-4",
        "estimate": "V-5",
        "base_year_estimate": "V-6",
        "duration": Column(header="V-7", unit="quarters"),
        "unit_price": "V-8",
        "cost": Column(header="V-10", unit="10,000 IRR"),
    },
)

features = [
    "year",
    "quarter",
    "zone",
    "floor_area",
    "lot_area",
    "total_estimate",
    "estimate",
    "base_year_estimate",
    "duration",
    "unit_price",
]

# Imputing, encoding and normalizing are learned anew within each fit.
prepared = partial(
    Prepared,
    features=features,
    categorical=["zone"],
    normalize_features="standard",
    normalize_target="standard",
)

# The folds of each training part. Every choice is made on them, by this metric.
validation = Validation(folds=5, metric="mape", seed=0)

study = Study(
    file=__file__,
    name="building_cost",
    description=(
        "Construction cost of 372 apartment buildings in Tehran (Rafiei "
        "and Adeli 2016) from what is known at the start. Activations and "
        "layouts are searched apart, then the best three of each "
        "together."
    ),
    source=source,
    target="cost",
    features=features,
    split=Split(test=Share(0.2)),
    validation=validation,
    metrics=["mape", "mae", "rmse", "r2"],
    categorical=["zone"],
    slices={"year": [72.0, 78.0, 82.0, 85.0, 88.0]},
)
