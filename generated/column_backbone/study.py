"""The data, preparation and splits of the study `column_backbone`.

Generated from specs/column_backbone.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
from functools import partial

from specc.estimators import Prepared, Validation
from specc.study import Column, Curve, Folds, Source, Split, Study

source = Source(
    url="https://raw.githubusercontent.com/betelgeuze-kang/Structural-Analysis/fb3778ef26814b0d22c5790bc6c4acaae79b9e8e/implementation/phase1/open_data/pbd_hinge/peer_spd/rectangular_properties.txt",
    sha256="295ef353428f6a4589fd5737688aed5f9da76309924cb774c1faa8c2564ec3a6",
    columns={
        "specimen": "No.",
        "fc": Column(header="f'c (MPa)", unit="MPa"),
        "axial_load": Column(header="Axial Load (kN)", unit="kN"),
        "width": Column(header="B (mm)", unit="mm"),
        "depth": Column(header="H (mm)", unit="mm"),
        "length": Column(header="L (mm)", unit="mm"),
        "long_ratio": "Reinf Ratio",
        "reported_trans_ratio": "Vol Trans Reinf Ratio",
        "fy": Column(header="fyl corner (MPa)", unit="MPa"),
        "fy_ties": Column(header="fyt (MPa)", unit="MPa"),
        "failure": "Failure",
    },
    id="specimen",
)

curve = Curve(
    source=Source(
        url="https://raw.githubusercontent.com/migagf/RC_Column_Model/34bac64be800c3eadbbecb695a6d6e1bc80c8695/test_data/test_{specimen:03d}.json",
        sha256="data/peer_histories.sha256",
        columns={"displacement": "data.disp", "force": "data.force"},
    ),
    x="displacement / length",
    y="force / weight",
    envelope="mean",
    to=0.06,
    points=256,
    floor=0.2,
)

features = [
    "long_ratio",
    "trans_ratio",
    "axial_ratio",
    "aspect_ratio",
    "section_ratio",
    "axial_load",
    "length",
    "width",
    "depth",
    "fc",
    "fy",
    "fy_ties",
]

# Imputing, encoding and normalizing are learned anew within each fit.
prepared = partial(
    Prepared,
    features=features,
    normalize_features=["log", "standard"],
    normalize_target="standard",
)

# The folds of each training part. Every choice is made on them, by this metric.
validation = Validation(folds=5, metric="rmse", seed=0)

study = Study(
    file=__file__,
    name="column_backbone",
    description=(
        "The whole backbone curve of a concrete column from its design, "
        "learned from cyclic tests (PEER Structural Performance Database; "
        "Berry, Parrish and Eberhard 2004)."
    ),
    source=source,
    curve=curve,
    target="curve",
    task="curve",
    features=features,
    split=Split(test=Folds(5), group=["width", "depth", "length", "long_ratio", "fy"]),
    validation=validation,
    metrics=[
        "rmse",
        "rmse_measured",
        "r2",
        "r2_median",
        "stiffness_error",
        "peak_error",
        "ultimate_error",
    ],
    responses=[
        "curve_stiffness",
        "curve_yield_x",
        "curve_yield_y",
        "curve_peak_x",
        "curve_peak_y",
    ],
    slices={"mode": "each"},
)
