"""Train `discriminant` for the study `blast_tests`.

Generated from specs/blast_tests.yaml.
"""

# isort: skip_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from study import prepared, study

model = prepared(LinearDiscriminantAnalysis())

if __name__ == "__main__":
    study.run({"discriminant": model})
