"""Train `vaegan` for the study `column_backbone`.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
from specc.estimators import Unvalidated, Vaegan
from study import prepared, study

model = Unvalidated(prepared(Vaegan(random_state=0)))

if __name__ == "__main__":
    study.run({"vaegan": model})
