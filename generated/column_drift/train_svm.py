"""Train `svm` for the study `column_drift`.

Generated from specs/column_drift.yaml.
"""

# isort: skip_file
from scipy.stats import loguniform
from sklearn.svm import SVR

from specc.estimators import RandomDraws, Search
from study import prepared, study, validation

untuned = prepared(SVR())

model = Search(
    untuned,
    [
        RandomDraws(
            {
                "C": loguniform(0.1, 100.0),
                "gamma": loguniform(0.01, 10.0),
                "epsilon": loguniform(0.001, 0.1),
            },
            draws=20,
        ),
    ],
    validation,
)

if __name__ == "__main__":
    study.run({"svm[untuned]": untuned, "svm": model})
