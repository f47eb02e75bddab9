import numpy as np
import polars as pl
import pytest

import specc
from specc.prediction.domain import learn_domain, reasons

RANDOM = np.random.default_rng(0)
SIZE = RANDOM.uniform(1, 9, 80)
ROWS = pl.DataFrame({"a": SIZE, "b": SIZE + RANDOM.normal(0, 0.1, 80), "y": SIZE + RANDOM.normal(0, 1, 80)})
GAPPED = ROWS.with_columns(b=pl.when(pl.col("a").is_between(4, 6).not_() | (pl.col("y") > 5)).then("b"))


@pytest.mark.parametrize("impute", ["median", "knn", "iterative", "none"])
def test_the_domain_places_a_row_with_a_gap_as_the_model_does(impute):
    domain = learn_domain(GAPPED, ["a", "b"], (), np.arange(80), impute)
    assert not reasons(list(domain.faults(GAPPED)), 80).count()
    new = pl.DataFrame({"a": [8.5], "b": [None]}, schema_overrides={"b": pl.Float64})
    expected = "far from every training row" if impute == "median" else None
    assert reasons(list(domain.faults(new)), 1).to_list() == [expected]


def test_notes_say_what_each_model_does_with_gaps(project, capsys):
    run = project.run(
        """
        features: {columns: [a, b], impute: knn}
        split: {test: 0.25, folds: 2, group: none}
        models:
          ridge: {}
          tree: {kind: decision_tree, features: {columns: [a, b], impute: none}}
        """,
        GAPPED,
    )
    (message,) = run.table("notes").filter(kind="imputed")["message"]
    assert "In `ridge`, each fit fills it from the 5 nearest" in message
    assert "In `tree`, each fit leaves it missing" in message
    capsys.readouterr()
    predicted = specc.predict(run, {"a": [8.5, None], "b": [None, 2.0]}, model="ridge", workers=1)
    assert predicted["predicted"].to_list() == pytest.approx([8.5, 2], abs=0.6)
    assert predicted["reason"].to_list() == [None, "`a` is missing"]
    said = " ".join(capsys.readouterr().err.split())
    assert "`b` is missing in 1 of 2 rows. The model fills it from the 5 nearest" in said


def test_the_note_names_an_imputing_step(project):
    spec = (
        "features: {columns: [a, b], impute: none}\nsteps: [sklearn.impute.KNNImputer]\nmodels: {ridge: {}}"
    )
    (note,) = (note for note in specc.check(project.spec(spec, GAPPED)) if note.kind == "imputed")
    assert note.message.endswith("Each fit fills it by its step `KNNImputer`.")
