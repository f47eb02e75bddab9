"""Train `bayesian_net` for the study `mix_strength`.

Generated from specs/mix_strength.yaml.
"""

# isort: skip_file
from specc.estimators import BayesianNet, Grid, Search, layouts
from study import prepared, study, validation

model = Search(
    prepared(BayesianNet(random_state=0)),
    [Grid({"hidden": layouts(layers=[1, 2], units=[4, 5, 6, 7, 8, 9, 10, 11, 12])})],
    validation,
)

if __name__ == "__main__":
    study.run({"bayesian_net": model})
