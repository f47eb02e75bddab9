"""Train `all_seeds` for the study `mix_strength`.

Generated from specs/mix_strength.yaml.
"""

# isort: skip_file
import train_bayesian_net
from specc.estimators import Restarts
from study import study, validation

model = Restarts(
    {"bayesian_net": train_bayesian_net.model},
    validation,
    count=50,
    keep="mean",
)

if __name__ == "__main__":
    study.run({"all_seeds": model})
