"""Train `knn` for the study `blast_tests`.

Generated from specs/blast_tests.yaml.
"""

# isort: skip_file
from sklearn.neighbors import KNeighborsClassifier

from specc.estimators import Grid, Search
from study import prepared, study, validation

model = Search(
    prepared(KNeighborsClassifier()),
    [Grid({"n_neighbors": [1, 2, 3, 5, 8, 12], "weights": ["uniform", "distance"]})],
    validation,
)

if __name__ == "__main__":
    study.run({"knn": model})
