"""One Chromium for each test process, and the way to evaluate traced vectors in it."""

import atexit
import base64
import json
import shutil
from functools import cache

import numpy as np
import polars as pl
import pytest

from specc.exporting.graph import Graph
from specc.exporting.operations import join, number
from specc.exporting.vector import Vector
from tests.projects import ROOT

SCRIPTS = ROOT / "specc/prediction/calculator/scripts"

# Numbers travel as bytes, which is quick and keeps every bit.
EVALUATE = """async ([packed, numbers, texts]) => {
    const doubles = text => new Float64Array(Uint8Array.from(atob(text), c => c.charCodeAt(0)).buffer);
    const read = numbers.map(([name, text]) => [name, doubles(text)]);
    const columns = Object.fromEntries([...read, ...JSON.parse(texts)]);
    return Object.entries((await loadModel(packed)).evaluate(columns)).map(([name, { values }]) => {
        const bytes = new Uint8Array(values.buffer);
        let text = "";
        for (let i = 0; i < bytes.length; i += 8192)
            text += String.fromCharCode(...bytes.subarray(i, i + 8192));
        return [name, btoa(text)];
    });
}"""


@cache
def chromium():
    """Playwright's browser. A test closes the tabs that it opens: `with chromium().new_page() as tab`."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    driver = playwright.sync_playwright().start()
    atexit.register(driver.stop)
    return driver.chromium.launch(executable_path=program)


@cache
def evaluator():
    """A tab that has loaded the evaluator, and each script that adds an operation to it."""
    tab = chromium().new_page(offline=True)
    tab.add_script_tag(path=SCRIPTS / "model.js")
    for script in SCRIPTS.glob("*.js"):
        if script.name != "model.js" and "\nOPERATIONS." in script.read_text(encoding="utf-8"):
            tab.add_script_tag(path=script)
    return tab


def inputs(width):
    """The vector that stands for a row of the matrix that `evaluate` is given."""
    return join(number(f"column_{position}") for position in range(width))


def evaluate(outputs, rows):
    """A vector's values as an array of (rows, width), or a dict of them for a dict of vectors or a graph.

    `rows` is a Polars frame, a dict of columns, or a matrix whose rows `inputs` stands for.
    """
    if isinstance(outputs, Vector):
        return evaluate({"only": outputs}, rows)["only"]
    graph = outputs if isinstance(outputs, Graph) else Graph(outputs)
    frame = pl.DataFrame(rows, orient="row" if isinstance(rows, np.ndarray) else None)
    numbers, texts = [], []
    for column in frame:
        if column.dtype.is_numeric():
            doubles = column.cast(pl.Float64).to_numpy().tobytes()
            numbers.append([column.name, base64.b64encode(doubles).decode()])
        else:
            texts.append([column.name, column.to_list()])
    answers = evaluator().evaluate(EVALUATE, [graph.packed(), numbers, json.dumps(texts, default=str)])
    return {
        name: np.frombuffer(base64.b64decode(text)).reshape(frame.height, graph.outputs[name].width).copy()
        for name, text in answers
    }
