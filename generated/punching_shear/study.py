"""The data, preparation and splits of the study `punching_shear`.

Generated from specs/punching_shear.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import Column, Folds, Source, Split, Study
from specc.study.analyses import Effects, Safety, Shap

source = Source(
    url="https://raw.githubusercontent.com/Parhamzn/EuroCode2-Enhanced-Punching-Shear-Formula/61f8c7fa9844561652ac934fe52b32b01e81d711/data/Daten_Siburg.xlsx",
    sha256="40a32bf41e6e4d79fc1457c99227c0a93e843354bdf0646ed9b16e3a2e3695ff",
    columns={
        "researcher": "Forscher",
        "shape": "Stütze",
        "d": Column(header="d", unit="mm"),
        "c1": Column(header="c1", unit="mm"),
        "c2": Column(header="c2", unit="mm", type="number"),
        "rho": Column(header="rho_l", unit="%"),
        "fc": Column(header="fcm,cyl", unit="MPa"),
        "fy": Column(header="fym", unit="MPa"),
    },
    uses=["V_test"],
)

features = ["d", "perimeter", "rho", "fc", "fy"]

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
    name="punching_shear",
    description=(
        "Punching strength of flat slabs (336 tests compiled by Siburg "
        "2014): can a short equation, or a model that corrects Eurocode "
        "2, beat the code on the tests of researchers that it has not "
        "seen?"
    ),
    source=source,
    target="strength",
    features=features,
    split=Split(test=Folds(5), group=["researcher"]),
    validation=validation,
    metrics=["mape", "ratio_mean", "ratio_cov", "r2", "coverage", "interval_width"],
    analyses=[
        Effects(features=["d", "rho", ["d", "rho"]], models=["corrected"]),
        Shap(models=["corrected"]),
        Safety(fractile=0.05, beta=3.8, models=["ec2", "power_law", "corrected"]),
    ],
    labels={
        "strength": "$V$ (kN)",
        "perimeter": "$u_0$ (mm)",
        "rho": "$\\rho_l$ (%)",
        "fc": "$f_c$ (MPa)",
        "ec2": "Eurocode 2",
    },
)
