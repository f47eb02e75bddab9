"""Train every model of the study `column_backbone`, and store one run.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
import train_average
import train_baseline
import train_extra_trees
import train_linear_shape
import train_peak_and_shape
import train_vaegan
import train_vaegan_as_published
from study import study

models = {
    "baseline": train_baseline.model,
    "vaegan": train_vaegan.model,
    **train_vaegan_as_published.models,
    "extra_trees": train_extra_trees.model,
    "peak_and_shape": train_peak_and_shape.model,
    "linear_shape": train_linear_shape.model,
    "average": train_average.model,
}

if __name__ == "__main__":
    study.run(models, whole=True)
