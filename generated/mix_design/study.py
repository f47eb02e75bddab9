"""The data and test splits that the targets of the study `mix_design` share.

Generated from specs/mix_design.yaml.
Derived columns and filters are in ingest.sql.
"""

# isort: skip_file
import target_flow
import target_slump
import target_strength
from designs import designs
from specc.study import Column, Folds, JointStudy, Source, Split

source = Source(
    url="https://raw.githubusercontent.com/pi242/GP/a60c0c67e3bf74eca750122eac449612152f5359/slump_test.data",
    sha256="90b2804657b406f86a4cfc8b58675adcd97517e0847283dd1c1bdbe979197641",
    columns={
        "mix": "%No",
        "cement": "Cement",
        "slag": "Slag",
        "fly_ash": "Fly ash",
        "water": "Water",
        "plasticizer": "SP",
        "coarse": "Coarse Aggr.",
        "fine": "Fine Aggr.",
        "slump": Column(header="SLUMP(cm)", unit="cm"),
        "flow": Column(header="FLOW(cm)", unit="cm"),
        "strength": Column(header="Compressive Strength (28-day)(Mpa)", unit="MPa"),
    },
    id="mix",
)

study = JointStudy(
    file=__file__,
    name="mix_design",
    description=(
        "Slump, flow and strength of 103 concrete mixes (Yeh 2007), then "
        "the mixes with the least CO2 that still work, and the next ones "
        "to cast. The CO2 factors and densities are round figures, for "
        "illustration."
    ),
    source=source,
    split=Split(test=Folds(5)),
    designs=designs,
    targets=[target_strength.target, target_slump.target, target_flow.target],
)
