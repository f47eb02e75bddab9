"""Train `vaegan_as_published` for the study `column_backbone`.

Generated from specs/column_backbone.yaml.
"""

# isort: skip_file
from specc.estimators import Unvalidated, Vaegan
from study import prepared, study

models = {
    "vaegan_as_published[mismatch=0]": Unvalidated(
        prepared(Vaegan(paired=0, epochs=1000, mismatch=0, random_state=0)),
    ),
    "vaegan_as_published[mismatch=0.5]": Unvalidated(
        prepared(Vaegan(paired=0, epochs=1000, mismatch=0.5, random_state=0)),
    ),
}

if __name__ == "__main__":
    study.run(models)
