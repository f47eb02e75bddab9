"""Train `average` for the study `column_backbone`.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
import train_linear_shape
import train_peak_and_shape
import train_vaegan
from specc.estimators import Average
from study import study, validation

model = Average(
    {
        "vaegan": train_vaegan.model,
        "peak_and_shape": train_peak_and_shape.model,
        "linear_shape": train_linear_shape.model,
    },
    validation,
)

if __name__ == "__main__":
    study.run({"average": model})
