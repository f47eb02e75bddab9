"""Train `mlp` for the study `building_cost`.

Generated from specs/building_cost.yaml.
"""

# isort: skip_file
from specc.estimators import Grid, Kept, NetworkRegressor, Search
from study import prepared, study, validation

model = Search(
    prepared(
        NetworkRegressor(
            hidden=[100, 64, 32],
            activation="relu",
            epochs=1000,
            batch_size=32,
            learning_rate=0.001,
            random_state=0,
        ),
    ),
    [
        Grid(
            {"activation": ["sigmoid", "swish", "elu", "relu", "leaky_relu", "tanh"]},
            keep=3,
        ),
        Grid(
            {
                "hidden": [
                    [100, 64, 32],
                    [100, 100, 100],
                    [100, 80, 60],
                    [100, 50, 25],
                    [100, 20, 10],
                    [100, 90, 10],
                    [100, 10, 5],
                    [200, 200, 200],
                    [200, 128, 64],
                    [200, 100, 50],
                    [200, 180, 160],
                    [200, 20, 10],
                    [200, 50, 10],
                ],
            },
            keep=3,
        ),
        Grid({"activation": Kept(), "hidden": Kept()}),
    ],
    validation,
)

if __name__ == "__main__":
    study.run({"mlp": model})
