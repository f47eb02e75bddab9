"""Train `svm` for the study `blast_tests`.

Generated from specs/blast_tests.yaml.
"""

# isort: skip_file
from scipy.stats import loguniform
from sklearn.svm import SVC

from specc.estimators import RandomDraws, Search
from study import prepared, study, validation

model = Search(
    prepared(SVC(random_state=0)),
    [
        RandomDraws(
            {"C": loguniform(0.1, 300.0), "gamma": loguniform(0.003, 1.0)},
            draws=20,
        ),
    ],
    validation,
)

if __name__ == "__main__":
    study.run({"svm": model})
