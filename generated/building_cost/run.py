"""Train every model of the study `building_cost`, and store one run.

Generated from specs/building_cost.yaml.
"""

# isort: skip_file
import train_mlp
import train_own_estimate
from study import study

models = {"own_estimate": train_own_estimate.model, "mlp": train_mlp.model}

if __name__ == "__main__":
    study.run(models, whole=True)
