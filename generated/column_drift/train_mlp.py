"""Train `mlp` for the study `column_drift`.

Generated from specs/column_drift.yaml.
"""

# isort: skip_file
from scipy.stats import loguniform

from specc.estimators import NetworkRegressor, RandomDraws, Search
from study import prepared, study, validation

untuned = prepared(NetworkRegressor(epochs=200, random_state=0))

model = Search(
    untuned,
    [
        RandomDraws(
            {
                "hidden": [[64, 32], [128, 64], [64, 64, 32]],
                "activation": ["relu", "tanh"],
                "learning_rate": loguniform(0.0005, 0.01),
            },
            draws=12,
        ),
    ],
    validation,
)

if __name__ == "__main__":
    study.run({"mlp[untuned]": untuned, "mlp": model})
