"""Train `naive_bayes` for the study `blast_tests`.

Generated from specs/blast_tests.yaml.
"""

# isort: skip_file
from sklearn.naive_bayes import GaussianNB

from study import prepared, study

model = prepared(GaussianNB())

if __name__ == "__main__":
    study.run({"naive_bayes": model})
