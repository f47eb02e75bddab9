"""Train `linear` for the study `mix_strength`.

Generated from specs/mix_strength.yaml.
"""

# isort: skip_file
from sklearn.linear_model import LinearRegression

from study import prepared, study

model = prepared(LinearRegression())

if __name__ == "__main__":
    study.run({"linear": model})
