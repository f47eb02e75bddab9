"""From a spec's `curve` section to the table. Records are simulated unless they come from `public_data`."""

import hashlib
import json

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from specc.compiler.column_uses import column_uses
from specc.compiler.ingestion import Ingestion, ingestion_of
from specc.data.inputs import unchanged
from specc.data.reader import read
from specc.data.source import CURVE_COLUMNS, Source
from specc.errors import UserError
from specc.spec.loader import load
from specc.spec.study import Spec
from tests.projects import ROOT

FILES = {"path": "r{n:02d}.json", "columns": {"d": "data.d", "f": "data.f"}}
LONG = {"path": "long.csv", "using": "n"}
GRID = np.array([1.0, 2, 3, 4])


def spec_of(curve, **keys):
    curve = {"x": "d", "y": "f / area", "grid": {"to": 4, "points": 4}} | curve
    plain = {
        "study": "s",
        "data": {"path": "rows.csv", "id": "n"},
        "target": "curve",
        "models": {"linear": None},
    }
    return Spec.model_validate(plain | {"curve": curve} | keys)


def outcome(folder, spec):
    (folder / "s.yaml").write_text(spec.model_dump_json(by_alias=True, exclude_unset=True), encoding="utf-8")
    return ingested(folder / "s.yaml")


def ingested(path):
    loaded = load(path)
    result = ingestion_of(loaded, column_uses(loaded, {}), {}, {})
    return result.table if isinstance(result, Ingestion) else result


def record(folder, n, d, f):
    (folder / f"r{n:02d}.json").write_text(json.dumps({"data": {"d": d, "f": f}}), encoding="utf-8")


def note(table, kind):
    [message] = [note.message for note in table.notes if note.kind == kind]
    return message


@pytest.fixture
def folder(tmp_path):
    """Row n has the area 2n and the force 2n * n * d, so its curve is n * x."""
    pl.DataFrame({"n": [1, 2, 3], "area": [2, 4, 6]}).write_csv(tmp_path / "rows.csv")
    for n in (1, 2, 3):
        record(tmp_path, n, [0, 2, 4.0], [0, 4 * n * n, 8 * n * n])
    points = [(n, d, 2 * n * n * d) for d in (0, 2, 4) for n in (3, 1, 2, 9)]
    pl.DataFrame(points, ["n", "d", "f"], orient="row").write_csv(tmp_path / "long.csv")
    return tmp_path


@pytest.mark.parametrize("curve", [FILES, LONG])
@pytest.mark.parametrize("data", ["rows.csv", {"path": "rows.csv", "id": "n"}])
def test_each_row_gets_its_own_curve(folder, curve, data):
    table = outcome(folder, spec_of(curve, data=data))
    np.testing.assert_allclose(table.curves.x, GRID)
    np.testing.assert_allclose(table.curves.y, np.outer([1, 2, 3], GRID))
    assert table.curves.measured.tolist() == [4, 4, 4]
    assert table.frame["curve_peak_y"].to_list() == [4, 8, 12]
    assert table.frame.columns == ["n", "area", *CURVE_COLUMNS]


def test_a_row_column_in_another_case_is_not_the_records(folder):
    pl.DataFrame({"n": [1, 2], "area": [2, 4], "F": [7, 7]}).write_csv(folder / "rows.csv")
    np.testing.assert_allclose(outcome(folder, spec_of(LONG)).curves.y, np.outer([1, 2], GRID))


def test_records_of_no_row_are_noted(folder):
    assert "n = 9" in note(outcome(folder, spec_of(LONG)), "unused_records")


def test_steps_on_curve_columns_wait_for_the_curves(folder):
    filters = {"strong": "double_peak > 16", "not_first": "area > 2"}
    table = outcome(folder, spec_of(FILES, derive={"double_peak": "2 * curve_peak_y"}, filters=filters))
    assert table.attrition["name"].to_list() == ["read", "not_first", "has_curve", "strong"]
    np.testing.assert_allclose(table.curves.y, [3 * GRID])
    assert list(table.inputs) == ["rows.csv", "r02.json", "r03.json"]
    assert "`strong`" in note(table, "filter_on_target")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "there is no such file"),
        ("", "it is empty"),
        ('{"data": {"d": [1, 2]}}', "it has no array `data.f`"),
        ('{"data": {"d": [], "f": []}}', "its arrays are empty"),
        ('{"data": {"d": [1], "f": [1]}}', "it has one point"),
    ],
)
def test_a_row_without_a_record_is_dropped_with_its_cause(folder, content, cause):
    (folder / "r02.json").unlink()
    if content is not None:
        (folder / "r02.json").write_text(content, encoding="utf-8")
    table = outcome(folder, spec_of(FILES))
    assert table.dropped.rows() == [("2", "has_curve")]
    assert f"row_id 2, r02.json: {cause}" in note(table, "no_curve")
    np.testing.assert_allclose(table.curves.y, np.outer([1, 3], GRID))


@pytest.mark.parametrize(
    ("f", "cause"),
    [([0, "broke", 2], "item 2 of `data.f`: `broke`"), ([0, True, 2], "`true`"), ([0, 1], "equally long")],
)
def test_a_damaged_record_is_an_error_with_its_row_and_file(folder, f, cause):
    record(folder, 2, [0, 2, 4], f)
    [problem] = outcome(folder, spec_of(FILES))
    assert problem.path == ("curve", "path")
    assert "row_id 2: r02.json" in problem.message and cause in problem.message


def test_records_that_run_to_negative_x_are_told_to_turn(folder):
    [problem] = outcome(folder, spec_of(FILES | {"x": "0.5 - d", "extend": {"floor": 0}}))
    assert "give `x` a minus sign" in problem.message


def test_a_line_from_the_origin_to_a_high_first_point_is_noted(folder):
    record(folder, 2, [3, 4], [8, 4])
    record(folder, 3, [3, 4], [6, 60])
    message = note(outcome(folder, spec_of(FILES)), "late_start")
    assert "1 record(s)" in message and "row_id 2, r02.json: (3, 2)." in message


def test_missing_points_are_counted(folder):
    record(folder, 2, [0, 2, 4], [0, None, 32])
    table = outcome(folder, spec_of(FILES))
    assert "row_id 2, r02.json: 1 of 3" in note(table, "missing_points")
    np.testing.assert_allclose(table.curves.y[1], 2 * GRID)


def test_a_record_that_appears_is_a_change(folder):
    (folder / "r02.json").rename(folder / "late")
    inputs = {name: file.checksum for name, file in outcome(folder, spec_of(FILES)).inputs.items()}
    assert unchanged(inputs, folder)
    (folder / "late").rename(folder / "r02.json")
    assert not unchanged(inputs, folder)
    assert outcome(folder, spec_of(FILES)).frame.height == 3


def test_listed_checksums_are_held(folder):
    lines = [
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in folder.glob("r*.json")
    ]
    (folder / "sums").write_text("".join(lines), encoding="utf-8")
    assert "sums" in outcome(folder, spec_of(FILES | {"sha256": "sums"})).inputs
    record(folder, 2, [0, 4], [0, 1])
    assert "r02.json: its checksum is" in outcome(folder, spec_of(FILES | {"sha256": "sums"}))[0].message


@pytest.mark.parametrize(
    ("curve", "key", "message"),
    [
        (FILES | {"path": "r{n.real}.json"}, "path", "Unknown column `n.real`"),
        (LONG | {"y": "f / aera"}, "y", "`area`"),
        (FILES | {"y": "f / aera"}, "path", "no array `aera`"),
        (LONG | {"y": "'a'"}, "y", "must give a number"),
    ],
)
def test_a_mistake_has_its_place(folder, curve, key, message):
    [problem] = outcome(folder, spec_of(curve))
    assert problem.path == ("curve", key) and message in problem.message


@pytest.mark.parametrize(
    ("curve", "message"),
    [
        ({"path": "long.csv"}, "either"),
        ({"path": "{n!r}.csv"}, "no pattern"),
        (FILES | {"sha256": "0" * 64}, "file of checksums"),
        (FILES | {"header": False}, "needs `names`"),
        (FILES | {"header": True}, "line's number"),
    ],
)
def test_keys_that_do_not_fit_are_refused(curve, message):
    with pytest.raises(ValidationError, match=message):
        spec_of(curve)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1;2,5\n3;4,5\n", {"header": False, "names": ["a", "b"]}),
        ('"A title, too"\n2\n1\t2.5\n3\t4.5\n', {"header": False, "names": ["a", "b"], "skip": 2}),
        ("a,b\n9,9\n1,2.5\n3,4.5\n", {"skip": 1}),
    ],
)
def test_lines_are_skipped_and_columns_named(tmp_path, text, options):
    (tmp_path / "t").write_text(text, encoding="utf-8")
    assert read(Source("t", uses=["a", "b"], **options), tmp_path / "t").frame.rows() == [(1, 2.5), (3, 4.5)]


def test_a_cell_of_a_headerless_file_is_placed_on_its_line(tmp_path):
    (tmp_path / "t").write_text("title\n1,2\n3,x\n5,6\n", encoding="utf-8")
    with pytest.raises(UserError, match="line 3, column `b`"):
        read(Source("t", header=False, names=["a", "b"], skip=1, uses=["b"]), tmp_path / "t")


def test_raw_test_records_read_as_numpy_reads_them(public_data):
    files = list((public_data / "peer-spd-raw-samples").glob("*.txt"))
    assert files
    for file in files:
        frame = read(Source(file.name, header=False, names=["d", "f"], skip=2, uses=["d", "f"]), file).frame
        np.testing.assert_array_equal(frame.to_numpy(), np.loadtxt(file, skiprows=2, usecols=(0, 1)))


def test_the_column_study_keeps_141_of_253(public_data, monkeypatch):
    monkeypatch.setenv("SPECC_DATA", str(public_data))
    table = ingested(ROOT / "specs" / "column_backbone.yaml")
    assert table.attrition["rows_in"][0] == 253
    assert table.curves.y.shape == (141, 256)
    assert table.dropped.height == 253 - 141
