"""Train `svm` for the study `concrete_strength`.

Generated from specs/concrete_strength.yaml.
"""

# isort: skip_file
from scipy.stats import loguniform
from sklearn.svm import SVR

from specc.estimators import RandomDraws, Search
from study import prepared, study, validation

model = Search(
    prepared(SVR()),
    [
        RandomDraws(
            {"C": loguniform(1.0, 100.0), "gamma": loguniform(0.01, 0.3)},
            draws=10,
        ),
    ],
    validation,
)

if __name__ == "__main__":
    study.run({"svm": model})
