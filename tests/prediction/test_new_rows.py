"""New rows are read as the study's were, and one bad row does not cost the others their predictions."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from xlsxwriter import Workbook

import specc
from tests.projects import smooth_table

LINEAR = "models: {linear: }\nsplit: {test: 0.25, folds: 2, group: none}\n"


def predicted(run, rows, **options):
    return specc.predict(run, rows, workers=1, **options)["predicted"].to_numpy()


def loads():
    table = smooth_table().select("b", "kind", "y", load=(1000 * pl.col("a")).round())
    return table.with_columns(cast=pl.Series([date(2023, 1, 1) + timedelta(5 * n) for n in range(60)]))


@pytest.mark.parametrize("stated", [", decimal: ',', dates: dmy", ""])
def test_numbers_and_dates_that_fit_two_formats_take_the_studys(project, stated):
    loads().write_csv(project.folder / "t.csv", separator=";", decimal_comma=True, date_format="%d/%m/%Y")
    run = project.run(LINEAR + f"data: {{path: t.csv{stated}}}\nfeatures: [load, cast]")
    expected = predicted(run, {"load": [2500, 1200], "cast": [date(2023, 3, 4), date(2023, 4, 5)]})
    files = [
        "load;cast\n2.500;04/03/2023\n1.200;05/04/2023\n",
        "load,cast\n2500.000,04/03/2023\n1200,05/04/2023\n",
        "load;cast\n2500.0;2023-03-04\n1200;2023-04-05\n",
    ]
    for text in files:
        np.testing.assert_allclose(predicted(run, project.write("new.csv", text)), expected)
    new = project.write("new.csv", "load,cast\n2.500,2023-03-04\n")
    assert specc.predict(run, new, workers=1)["load"].item() == 2.5


def test_an_unclear_number_names_the_option_that_settles_it(project):
    run = project.run(LINEAR + "features: [a]")
    with pytest.raises(specc.UserError, match="`--decimal ,`"):
        predicted(run, project.write("new.csv", "a;b\n1,250;2\n"))


def test_missing_marks_fill_down_and_spellings_are_the_studys(project):
    data = "data: {path: table.csv, missing: ['?'], columns: {kind: {fill_down: true}}}\n"
    run = project.run(LINEAR + data + "features: [a, kind]")
    found = specc.predict(run, project.write("new.csv", "a,kind\n2,ROUND \n?,\n2,Square\n2,\n"), workers=1)
    expected = predicted(run, {"a": [2, None, 2, 2], "kind": ["round", "round", "square", "square"]})
    np.testing.assert_allclose(found["predicted"], expected)
    assert found["in_domain"].to_list() == [True, False, True, True]


@pytest.mark.parametrize("text", ["1.5,2\n2.5,1.5\n", "1.5,2,9\n2.5,1.5,9\n", "b,a\n2,1.5\n1.5,2.5\n"])
def test_a_study_without_a_header_predicts_a_file_with_or_without_one(project, text):
    smooth_table()["a", "b", "y"].write_csv(project.folder / "t.csv", include_header=False)
    run = project.run(LINEAR + "data: {path: t.csv, header: false, names: [a, b, y]}")
    expected = predicted(run, {"a": [1.5, 2.5], "b": [2, 1.5]})
    np.testing.assert_allclose(predicted(run, project.write("new.csv", text)), expected)
    with pytest.raises(specc.UserError, match="has no column `b`"):
        predicted(run, project.write("new.csv", "a,c\n1,2\n"))


PICKY = """
from sklearn.linear_model import Ridge

class Picky(Ridge):
    def predict(self, X):
        if (X < -3).any():
            raise ValueError("too small")
        return super().predict(X)
"""


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        ("{kind: linear, normalizations: {features: log}}", "`a` is not above 0"),
        ("{kind: formula, formula: 7 + ln(a) + b}", "the formula has no value"),
        ("{kind: linear, features: [b, root]}", "`root` has no finite value"),
        ("{kind: picky.Picky}", "too small"),
    ],
)
def test_a_row_that_cannot_be_predicted_gets_a_reason(project, model, reason):
    project.write("picky.py", PICKY)
    run = project.run(
        f"derive: {{root: ln(a)}}\nfeatures: [b, a]\nmodels: {{one: {model}}}\nsplit: {{test: 0.2, folds: 2}}"
    )
    rows = pl.DataFrame({"a": [1.5, -1, 2, 2.5, 0], "b": [2.0] * 5})
    found, alone = (specc.predict(run, some, workers=1) for some in (rows, rows[[0, 2, 3]]))
    assert found[[0, 2, 3]].equals(alone)
    assert found[[1, 4]]["predicted", "lower", "upper"].null_count().row(0) == (2, 2, 2)
    assert all(reason in text for text in found[[1, 4]]["reason"])
    with pytest.raises(specc.UserError, match=f"No row can be predicted.*{reason}"):
        specc.predict(run, rows[[1]], workers=1)


def test_every_estimator_takes_pandas_and_a_category_as_a_number_or_as_text(project):
    table = (
        smooth_table()
        .with_columns(plant=pl.int_range(60) % 3 + 1)
        .with_columns(y=pl.col("y") + pl.col("plant"))
    )
    run = project.run(
        """
        features: {columns: [a, plant, kind], categorical: [plant]}
        split: {test: 0.25, folds: 2}
        models:
          ridge: {}
          knn: {search: {grid: {n_neighbors: [2, 3]}}}
          code: {kind: formula, formula: "k * a + (kind = 'round')::INT", constants: {k: 1}}
        combiners:
          stack: {kind: stacking, of: [ridge, code], passthrough: true}
          average: {of: [knn, code]}
        """,
        table,
    )
    rows = {"kind": ["round", "square"], "a": [1.5, 2.5], "plant": [2, 3]}
    for name in run.about["models"]:
        expected = predicted(run, rows, model=name)
        estimator = run.estimator(name, workers=1)
        for plant in ([2, 3], [2.0, 3.0], ["2", "3"]):
            frame = pd.DataFrame(rows | {"plant": plant})
            np.testing.assert_allclose(estimator.predict(frame), expected)
            np.testing.assert_allclose(predicted(run, frame, model=name), expected)


@pytest.mark.parametrize(
    ("column", "labels", "said"),
    [
        ("state", ["1", "0"], "`1`, `0` are no classes"),
        ("state", ["high", "H"], "`H` is no class"),
        ("kind", ["R", "S"], "gives no value in 2 of 2 rows"),
    ],
)
def test_labels_that_are_no_classes_are_not_scored(project, capsys, column, labels, said):
    derive = "derive:\n  state: CASE kind WHEN 'round' THEN 'high' WHEN 'square' THEN 'low' END\n"
    run = project.run(LINEAR + derive + "target: state\nfeatures: [a]")
    capsys.readouterr()
    assert len(predicted(run, {"a": [1.5, 2.0], column: labels})) == 2
    notes = " ".join(capsys.readouterr().err.split())
    assert said in notes and "predictions score" not in notes


def test_only_a_column_in_use_can_be_refused(project):
    run = project.run(LINEAR + "features: [a]")

    def workbook(*headers):
        with Workbook(path := project.folder / "new.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, [*headers, "id", "twice", "twice"])
            sheet.write_row(1, 0, [2, None, "007", 1, 2])
            sheet.write_rich_string(1, 1, "15.7", book.add_format({"font_script": 1}), "a")
        return path

    assert specc.predict(run, workbook("a", "t"), workers=1).select("t", "id").row(0) == ("15.7a", "007")
    with pytest.raises(specc.UserError, match="raised or lowered"):
        predicted(run, workbook("t", "a"))
