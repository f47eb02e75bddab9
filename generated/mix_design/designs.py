"""The questions that the study `mix_design` puts to its models.

Generated from specs/mix_design.yaml.
"""

# isort: skip_file
from specc.study import Between, Design

# An input with None goes over its values in the study's rows.
designs = {
    "low_carbon": Design(
        vary={
            "cement": None,
            "slag": None,
            "fly_ash": None,
            "water": None,
            "plasticizer": None,
            "coarse": None,
            "fine": None,
        },
        where={
            "fills_a_cubic_metre": "volume BETWEEN 0.99 AND 1.01",
            "workable": "slump >= 15",
        },
        goals={"co2": "minimize", "strength_lower": "maximize"},
        seed=0,
    ),
    "next_batch": Design(
        vary={
            "cement": Between(140.0, 300.0),
            "slag": Between(0.0, 190.0),
            "fly_ash": Between(0.0, 260.0),
            "water": Between(160.0, 220.0),
            "fine": Between(650.0, 900.0),
        },
        fixed={"plasticizer": 9, "coarse": 880},
        where={"fills_a_cubic_metre": "volume BETWEEN 0.99 AND 1.01"},
        goals={"strength": "maximize"},
        suggest=6,
        seed=0,
    ),
}
