"""The data, preparation and splits of the study `mix_strength`.

Generated from specs/mix_strength.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import Column, Share, Source, Split, Study
from specc.study.analyses import Correlation, Counts, Linearity, Vif

source = Source(
    url="https://raw.githubusercontent.com/kevinharperr/concrete-mix-database/09c3167493b897be7470151ca59ffd7a06be3432/etl/ds3.csv",
    sha256="37ae405614da4c8caf3f6fdb37eb4955253159c790e40dc6634b12a1cd420131",
    columns={
        "cement": "cement (kg/m3)",
        "water": "eff_water (kg/m3)",
        "virgin": "NCA (kg/m3)",
        "recycled": "RCA (kg/m3)",
        "sand": "NFA,sand (kg/m3)",
        "fly_ash": "fly ash (kg/m3)",
        "silica_fume": "silica fume (kg/m3)",
        "slag": "BFS (kg/m3)",
        "plasticizer": "SP (kg/m3)",
        "age": "Testing Age (day)",
        "strength": Column(header="CS fck (mpa)", unit="MPa"),
        "authors": "ref.",
    },
    uses=["year"],
)

features = [
    "has_fly_ash",
    "binder",
    "water_binder",
    "fume_cement",
    "sand_binder",
    "plasticizer_binder",
    "coarse_binder",
    "recycled_share",
    "log_age",
]

# Imputing, encoding and normalizing are learned anew within each fit.
prepared = partial(
    Prepared,
    features=features,
    normalize_features="min_max",
    normalize_target="min_max",
)

# The folds of each training part. Every choice is made on them, by this metric.
validation = Validation(folds=5, metric="rmse", seed=0)

study = Study(
    file=__file__,
    name="mix_strength",
    description=(
        "A Bayesian-regularised network on a small table compiled from "
        "the literature: recycled-aggregate concretes with silica fume, "
        "155 specimens from 19 papers (Phoeuk and Kwon 2023). The "
        "protocol is that of a study of the gauge factor of self-sensing "
        "cement, whose own table is not public."
    ),
    source=source,
    target="strength",
    features=features,
    split=Split(
        test=Share(0.15),
        group=[
            "cement",
            "water",
            "virgin",
            "recycled",
            "sand",
            "fly_ash",
            "silica_fume",
            "slag",
            "plasticizer",
        ],
    ),
    validation=validation,
    metrics=["rmse", "mae", "r2"],
    analyses=[Correlation(), Vif(), Linearity(), Counts(by="paper")],
)
