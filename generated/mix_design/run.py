"""Train every model of the study `mix_design`, and store one run.

Generated from specs/mix_design.yaml.
"""

# isort: skip_file
import train_flow_baseline
import train_flow_extra_trees
import train_flow_gaussian_process
import train_flow_quadratic
import train_slump_baseline
import train_slump_extra_trees
import train_slump_gaussian_process
import train_slump_quadratic
import train_strength_baseline
import train_strength_extra_trees
import train_strength_gaussian_process
import train_strength_quadratic
from study import study

models = {
    "strength": {
        "baseline": train_strength_baseline.model,
        "quadratic": train_strength_quadratic.model,
        "gaussian_process": train_strength_gaussian_process.model,
        "extra_trees": train_strength_extra_trees.model,
    },
    "slump": {
        "baseline": train_slump_baseline.model,
        "quadratic": train_slump_quadratic.model,
        "gaussian_process": train_slump_gaussian_process.model,
        "extra_trees": train_slump_extra_trees.model,
    },
    "flow": {
        "baseline": train_flow_baseline.model,
        "quadratic": train_flow_quadratic.model,
        "gaussian_process": train_flow_gaussian_process.model,
        "extra_trees": train_flow_extra_trees.model,
    },
}

if __name__ == "__main__":
    study.run(models, whole=True)
