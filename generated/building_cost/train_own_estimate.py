"""Train `own_estimate` for the study `building_cost`.

Generated from specs/building_cost.yaml.
"""

# isort: skip_file
from specc.estimators import Formula
from study import study

model = Formula("estimate")

if __name__ == "__main__":
    study.run({"own_estimate": model})
