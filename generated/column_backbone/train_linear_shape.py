"""Train `linear_shape` for the study `column_backbone`.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
from sklearn.linear_model import Ridge

from specc.estimators import BayesianNet, Peak
from study import prepared, study

model = prepared(
    Ridge(alpha=10, random_state=0),
    basis=Peak(BayesianNet(random_state=0)),
)

if __name__ == "__main__":
    study.run({"linear_shape": model})
