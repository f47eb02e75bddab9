"""Train `quadratic` for `strength`, in the study `mix_design`.

Generated from specs/mix_design.yaml.
"""

# isort: skip_file
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures

from specc.estimators import Grid, Search
from study import study
from target_strength import prepared, validation

model = Search(
    prepared(
        Ridge(random_state=0),
        steps=[("polynomial", PolynomialFeatures(include_bias=False, degree=2))],
    ),
    [Grid({"alpha": [0.1, 1, 10], "polynomial.degree": [1, 2]})],
    validation,
)

if __name__ == "__main__":
    study.run({"strength": {"quadratic": model}})
