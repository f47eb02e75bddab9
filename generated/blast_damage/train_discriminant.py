"""Train `discriminant` for the study `blast_damage`.

Generated from specs/blast_damage.yaml.
"""

# isort: skip_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from study import prepared, study

model = prepared(LinearDiscriminantAnalysis())

if __name__ == "__main__":
    study.run({"discriminant": model})
