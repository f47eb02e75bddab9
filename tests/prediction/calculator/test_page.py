"""The page in Chromium, around small made-up models whose answers have a closed form."""

import csv
import io
import math
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from specc.data.cells.spellings import respelled
from specc.exporting.graph import Graph
from specc.exporting.operations import category, join, number, where
from specc.prediction.calculator.contents import (
    Answer,
    Category,
    Check,
    Contents,
    Curve,
    Derived,
    Expected,
    Input,
    Reason,
    Score,
    Target,
    Threshold,
)
from specc.prediction.calculator.page import page_html
from specc.warehouse.formats import is_formula
from tests.browser import chromium
from tests.calculator_page import opened, paste, pasted, saved, saved_table

SHAPES = ["square", "Round bar", "Co", "CO", "1 1/2", "2", "Maß"]
OUTSIDE = "`depth` is outside 50 to 2000"
REFUSED = "no prediction: `fc` is not above 0"


def beam(*targets):
    """A load of depth * sqrt(fc) / 10, which a round bar doubles. A gap in depth counts as 200."""
    fc, depth = number("fc"), where(np.isnan(number("depth")), 200, number("depth"))
    load = depth * np.sqrt(fc) / 10 * where(category("shape", ["Round bar"]) >= 0, 2, 1)
    brittle, curve = depth / (depth + 300), load * np.array([0, 0.7, 1, 0.8])
    outputs = {
        "load": load, "lower": 0.8 * load, "upper": 1.25 * load, "code": depth / 2, "ratio": depth / fc,
        "faults": join([np.logical_or(depth < 50, depth > 2000), fc <= 0]),
        "scores": join([1 - brittle, brittle]), "mode": brittle >= 0.3,
        "curve": curve, "curve_lower": 0.8 * curve, "curve_upper": 1.25 * curve,
    }  # fmt: skip
    model = Answer("ridge", "ridge", "load", score=Score("RMSE", 12.34, 10.1, 15.2, unit="kN"))
    model = replace(model, lower="lower", upper="upper", refusals=[Reason(REFUSED, "faults", 1)])
    shared = {"level": 0.9, "reasons": [Reason(OUTSIDE, "faults")]}
    known = [
        Target("load", "load", model, unit="kN", formulas=[Answer("code", "code", "code")], **shared),
        Target(
            "mode", "mode", Answer("svm", "svm", "mode", scores="scores"), threshold=Threshold(1, 0.3),
            classes=[Category("ductile", "ductile"), Category("brittle", "brittle")], **shared,
        ),
        Target(
            "backbone", "backbone", Answer("knn", "knn", "curve", lower="curve_lower", upper="curve_upper"),
            unit="kN", curve=Curve("drift", [0, 1, 2, 4], "%"), **shared,
        ),
    ]  # fmt: skip
    inputs = [
        Input("depth", "Effective depth", "number", 200, "mm", ["d (mm)"], (50, 2000)),
        Input("fc", "fc", "number", 25, "MPa", range=(10, 100)),
        Input("shape", "shape", "text", "square", categories=[Category(one, one) for one in SHAPES]),
    ]
    check = Check({"depth": [100], "fc": [16], "shape": ["square"]}, [Expected("load", [[40]], 1e-9, 0)])
    derived = [Derived("ratio", "ratio", "depth / fc", "ratio")]
    chosen = [one for one in known if one.name in targets]
    contents = Contents("Beams", inputs, chosen, check, derived=derived, missing=["-999"])
    return contents, Graph(outputs).packed()


def written(folder, contents, graph):
    (path := folder / "page.html").write_text(page_html(contents, graph), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def shared_tab(tmp_path_factory):
    with opened(written(tmp_path_factory.mktemp("page"), *beam("load"))) as tab:
        yield tab


@pytest.fixture
def tab(shared_tab):
    shared_tab.dispatch_event("#reset", "click")
    return shared_tab


def test_a_changed_input_changes_the_answer_the_formula_and_the_derived_column(tab):
    assert tab.inner_text(".value") == "100 kN"
    tab.get_by_label("Effective depth (mm)").fill("400")
    tab.get_by_label("shape", exact=True).select_option("Round bar")
    assert tab.inner_text(".interval") == "90% interval: 320 to 500 kN"
    assert tab.inner_text(".target td") == "200 kN"
    assert tab.inner_text("#derived dd") == "16"
    assert tab.get_by_role("status").filter(has_text="load: 400 kN (320 to 500)").count() == 1


def test_numbers_are_read_as_people_write_them(tab):
    read = {
        "12,5": 12.5, "0,250": 0.25, "−3": -3, "– 3": -3, "1 250,5": 1250.5, "1\u202f250": 1250,
        "1,250.5": 1250.5, "1.250,5": 1250.5, "1,250,000": 1.25e6, "1234,567": 1234.567, "1,5E−3": 0.0015,
        "2×10^3": 2000, "2·10⁻²": 0.02, ".5": 0.5, "5.": 5, "１２": 12, "300 mm": 300, "1'250": 1250,
    }  # fmt: skip
    bad = ["1,250", "1 2", "1,2,3", "1.2.3", "10²", "0x10", "3 cm", "1e999", "Infinity", "e5", "."]
    # Both decimal marks occur, so the other cells cannot settle `1,250`.
    texts = [*read, *bad, "", "n/a", "-999.0"]
    rows = pasted(tab, "".join(f"{text}\t25\tsquare\n" for text in texts))
    expected = [*read.values(), *[None] * len(bad), 200, 200, 200]
    assert (2 * rows["formula_code"]).to_list() == pytest.approx(expected)
    assert tab.locator("td.bad").all_inner_texts() == bad


@pytest.mark.parametrize(
    ("cells", "depth"), [("1,250;25,5", 1.25), ("1,250;25.5", 1250), ("1.250;25,5", 1250), ("1.250;25", 1.25)]
)
def test_the_other_cells_settle_the_decimal_mark(tab, cells, depth):
    assert pasted(tab, f"{cells};square")["depth"].item() == depth
    assert ("Read as 1.25, not 1250" in tab.inner_text("#batch-status")) == (depth == 1.25)


def test_a_field_says_what_is_wrong_with_it(tab):
    tab.fill("#input-0", "1,250")
    assert tab.get_attribute("#input-0", "aria-invalid") == "true"
    assert "could be 1.25 or 1250" in tab.inner_text("#hint-0")
    assert tab.locator(".value").count() == 0
    tab.fill("#input-0", "")
    assert "gap" in tab.inner_text("#hint-0") and "Not given" in tab.inner_text("#answer")
    assert tab.inner_text(".value") == "100 kN"
    tab.fill("#input-0", "3000")
    assert "Above the tested range" in tab.inner_text("#hint-0")
    assert tab.inner_text(".target .warning li") == OUTSIDE.replace("`", "")
    tab.fill("#input-1", "0")
    assert tab.inner_text(".value") == "no value" and "fc is not above 0" in tab.inner_text("#answer")


@pytest.mark.parametrize(
    "text",
    [
        "400\t16\tRound bar\r\n",
        'shape,note,FC,depth\nRound bar,"a, ""b""\nc",16,400',
        "fc (MPa);d (mm);Shape\n16,0;400;round  BAR",
        "Effective depth\tshape\tfc\n400\tRound bar\t16",
    ],
)
def test_rows_are_read_in_any_layout(tab, text):
    row = pasted(tab, text).row(0, named=True)
    assert (row["predicted"], row["lower"], row["upper"], row["in_domain"]) == (320, 256, 400, True)
    assert row.get("note", 'a, "b"\nc') == 'a, "b"\nc'


def test_no_row_is_dropped(tab):
    rows = pasted(tab, "depth,fc,shape\n100,16,square\n\n100,16,5,square\n100,0,square\n10,16,square\n")
    assert rows["predicted"].to_list() == [40, None, None, None, 4]
    assert rows["reason"].to_list() == [
        None,
        "no prediction: the row is empty",
        "no prediction: the row has 4 cells, not 3",
        REFUSED,
        OUTSIDE,
    ]
    assert pasted(tab, "100\t16\tsquare\n" * 500).height == 500


def test_a_lacking_or_repeated_column_is_named(tab):
    paste(tab, "depth\tfc\tfc\tshape\n1\t2\t3\tsquare")
    assert "More than one column could be fc" in tab.inner_text("#batch-status")
    paste(tab, "strength\theight\tform\n25\t400\tsquare")
    assert "looks like a header" in tab.inner_text("#batch-status") and tab.is_disabled("#save")
    paste(tab, "depth\n400")
    assert "no column fc, shape" in tab.inner_text("#batch-status") and tab.is_disabled("#save")
    tab.check("#fill")
    assert pasted(tab, "depth\n400").select("fc", "predicted").row(0) == (25, 200)
    tab.uncheck("#fill")


def test_the_case_can_be_added_to_the_rows(tab):
    paste(tab, "shape;fc;depth\nsquare;6,25;100")
    tab.fill("#input-0", "100.125")
    tab.click("#add")
    tab.wait_for_selector("#batch[data-state=done]")
    assert saved_table(tab)["predicted"].to_list() == [25, 50.0625]
    assert b"\nsquare;6,25;100;25;" in saved(tab)


def test_categories_are_spelled_as_predict_spells_them(tab):
    texts = [
        "SQUARE",
        "roundbar",
        "co",
        "CO",
        "11/2",
        "1  1/2",
        "2.0",
        "2,00",
        "MASS",
        "sq\u00aduare",
        "oval",
    ]
    rows = pasted(tab, pl.DataFrame({"depth": 100, "fc": 16, "shape": texts}))
    assert rows["shape"].to_list() == respelled(pl.Series(texts), pl.Series(SHAPES)).to_list()


def test_saved_text_is_safe_in_a_spreadsheet(tab):
    texts = ["=1+1", " @A1", "-2.5", "+", "-x", "+1+1", "a;=1", "007"]
    paste(
        tab, "depth\tfc\tshape\t=id\tpredicted\n" + "".join(f"100\t16\tsquare\t{one}\t1\n" for one in texts)
    )
    rows = list(csv.DictReader(io.StringIO(saved(tab).decode("utf-8-sig"))))
    assert [row["'=id"] for row in rows] == [f"'{one}" if is_formula(one) else one for one in texts]
    assert (rows[0]["predicted_given"], rows[0]["predicted"]) == ("1", "40")


def test_a_plot_follows_the_model_and_sets_its_input(tab):
    tab.wait_for_selector("[data-plots=drawn]")
    plot = tab.locator(".profile").nth(1)
    assert "between 63.2 and 200 " in plot.get_by_role("img").get_attribute("aria-label")
    assert "logarithmic scale" in tab.inner_text("#key")
    plot.locator(".dot.now").click()
    assert float(tab.input_value("#input-1")) == pytest.approx(25, abs=1)
    plot.click()
    fc = float(tab.input_value("#input-1"))
    assert 35 < fc < 55 and tab.inner_text(".value") == f"{20 * math.sqrt(fc):.0f} kN"
    tab.press("#input-0", "ArrowUp")
    assert tab.input_value("#input-0") == "210"
    tab.fill("#input-0", "")
    tab.press("#input-0", "ArrowDown")
    assert tab.input_value("#input-0") == "200"


def test_the_address_keeps_the_case(tab, tmp_path):
    tab.fill("#input-0", "400,0")
    tab.select_option("#input-2", "Round bar")
    tab.wait_for_url(re.compile("Round"))
    with opened(written(tmp_path, *beam("load")), "#" + tab.url.partition("#")[2]) as other:
        assert other.inner_text(".value") == "400 kN" and not other.inner_text("#address")
        other.evaluate("location.hash = 'depth=100&shape=oval&span=3'")
        other.wait_for_selector("#address .warning")
        assert other.locator("#address code").all_inner_texts() == ["span", "fc"]
        assert other.inner_text(".value") == "50.0 kN" and "Never tested" in other.inner_text("#hint-2")


def test_classes_and_curves_stand_beside_a_number(tmp_path):
    contents, graph = beam("load", "mode", "backbone")
    with opened(written(tmp_path, contents, graph), viewport={"width": 390, "height": 800}) as tab:
        assert tab.locator(".value").all_inner_texts() == ["100 kN", "brittle", "100 kN"]
        assert "0.400" in tab.inner_text("tr.chosen") and "score is at least 0.300" in tab.inner_text(
            "#answer"
        )
        tab.select_option("#plotted", "mode")
        tab.wait_for_selector("[data-plots=drawn]")
        assert tab.locator(".profile .threshold").count() == 3
        rows = pasted(tab, "100\t16\tsquare")
        assert rows["backbone_x"].to_list() == [0, 1, 2, 4]
        assert rows["backbone_predicted"].to_list() == pytest.approx([0, 28, 40, 32])
        assert set(rows.select("load_predicted", "mode_predicted", "mode_score_brittle").rows()) == {
            (40, "ductile", 0.25)
        }
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert b"/Count 1\n" in tab.pdf(format="Letter")
        tab.select_option("#plotted", "backbone")
        tab.select_option("#point", "4")
        tab.reload()
        tab.wait_for_selector("[data-plots=drawn]")
        assert (tab.input_value("#plotted"), tab.input_value("#point")) == ("backbone", "4")


def test_a_hundred_inputs_print_on_one_sheet(tmp_path):
    contents, graph = beam("load")
    more = [Input(f"x{at}", f"Quantity {at}", "number", 1, range=(0, 2)) for at in range(97)]
    with opened(written(tmp_path, replace(contents, inputs=[*contents.inputs, *more]), graph)) as tab:
        assert b"/Count 1\n" in tab.pdf(format="A4")


@pytest.mark.parametrize("fault", ["another number", "a gap", "no rows", "a cut graph"])
def test_no_number_is_shown_if_the_check_fails(tmp_path, fault):
    contents, graph = beam("load")
    values = {"another number": [[40.001]], "a gap": [[math.nan]], "no rows": [None]}.get(fault, [[40]])
    check = replace(contents.check, expected=[Expected("load", values, 1e-6, 0)])
    graph = graph[:40] if fault == "a cut graph" else graph
    with opened(written(tmp_path, replace(contents, check=check), graph)) as tab:
        assert "failed its check" in tab.get_by_role("alert").inner_text()
        assert not re.search(r"\d", tab.inner_text("body"))


def test_users_text_stays_text(tmp_path):
    text = "</script><!--<b id=bold>&amp;'\"\u2028{{ 1 }}"
    contents, graph = beam("load")
    inputs = [replace(one, label=text, unit=text) for one in contents.inputs]
    targets = [replace(contents.targets[0], label=text, remarks=[text])]
    contents = replace(contents, title=text, inputs=inputs, targets=targets, facts=[(text, text)])
    with opened(written(tmp_path, contents, graph), "#shape=<b id=bold>") as tab:
        paste(tab, "<b id=bold>\t16\tsquare")
        assert tab.text_content("h1") == tab.text_content(".target h3").removesuffix("load") == text
        assert tab.locator("#bold").count() == 0


def test_the_page_says_that_it_needs_javascript(tmp_path):
    with chromium().new_page(java_script_enabled=False) as tab:
        tab.goto(written(tmp_path, *beam("load")).as_uri())
        assert "needs JavaScript" in tab.inner_text("body") and tab.is_hidden("main")
