"""Train `abrams` for the study `concrete_strength`.

Generated from specs/concrete_strength.yaml.
"""

# isort: skip_file
from specc.estimators import Formula
from study import study

model = Formula(
    "a / pow(b, water_binder) * age / (4 + 0.85 * age)",
    constants={"a": 96.5, "b": 8.2},
)

if __name__ == "__main__":
    study.run({"abrams": model})
