"""Train every model of the study `mix_strength`, and store one run.

Generated from specs/mix_strength.yaml.
"""

# isort: skip_file
import train_all_seeds
import train_bayesian_net
import train_best_seed
import train_linear
from study import study

models = {
    "linear": train_linear.model,
    "bayesian_net": train_bayesian_net.model,
    "best_seed": train_best_seed.model,
    "all_seeds": train_all_seeds.model,
}

if __name__ == "__main__":
    study.run(models, whole=True)
