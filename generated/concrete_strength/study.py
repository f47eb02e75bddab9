"""The data, preparation and splits of the study `concrete_strength`.

Generated from specs/concrete_strength.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import Column, Folds, Source, Split, Study

source = Source(
    url="https://raw.githubusercontent.com/Daniel-RPS/Concrete-Repository-UCI/4a13f04cfa4728053f904162a5294aa77e437853/Concrete_Data.xls",
    sha256="0233dedd4c6f36b73ce7ffe2dd607eb5373ea74de1fe2a88c1b69fd69fabfad3",
    columns={
        "cement": "Cement (component 1)(kg in a m^3 mixture)",
        "slag": "Blast Furnace Slag (component 2)(kg in a m^3 mixture)",
        "fly_ash": "Fly Ash (component 3)(kg in a m^3 mixture)",
        "water": "Water (component 4)(kg in a m^3 mixture)",
        "plasticizer": "Superplasticizer (component 5)(kg in a m^3 mixture)",
        "coarse": "Coarse Aggregate (component 6)(kg in a m^3 mixture)",
        "fine": "Fine Aggregate (component 7)(kg in a m^3 mixture)",
        "age": Column(header="Age (day)", unit="days"),
        "strength": Column(
            header="Concrete compressive strength(MPa, megapascals)",
            unit="MPa",
        ),
    },
)

features = [
    "cement",
    "slag",
    "fly_ash",
    "water",
    "plasticizer",
    "coarse",
    "fine",
    "age",
    "water_binder",
]

# Imputing, encoding and normalizing are learned anew within each fit.
prepared = partial(
    Prepared,
    features=features,
    normalize_features="standard",
    normalize_target="standard",
    normalize_columns={"age": ["log", "standard"]},
)

# The folds of each training part. Every choice is made on them, by this metric.
validation = Validation(folds=5, metric="rmse", seed=0)

study = Study(
    file=__file__,
    name="concrete_strength",
    description=(
        "Strength of concrete from its mix and age (Yeh 1998). A mix is "
        "tested at several ages, so the split keeps each mix in one part."
    ),
    source=source,
    target="strength",
    features=features,
    split=Split(test=Folds(5), group=["mix"]),
    validation=validation,
    metrics=["rmse", "mape", "r2", "ratio_mean", "ratio_cov"],
    slices={"age": [3.0, 14.0, 56.0, 365.0]},
)
