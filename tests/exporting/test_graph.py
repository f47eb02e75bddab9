import base64
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from specc.exporting.graph import Graph
from specc.exporting.operations import category, distances, number
from specc.exporting.vector import constant
from tests.browser import evaluate, evaluator, inputs


def inflated_size(outputs):
    return len(zlib.decompress(base64.b64decode(Graph(outputs).packed())))


@pytest.mark.parametrize(
    ("values", "size"),
    [
        ([0, 255], 1),
        ([-128, 127], 1),
        ([256, 65535], 2),
        ([-1, 128], 2),
        ([0, 2**32 - 1], 4),
        ([-1, 2**24 + 1], 4),
        ([-0.0, 1], 4),
        ([np.nan, -np.inf], 4),
        ([np.float32(0.1), 1], 4),
        ([0.1, 5e-324], 8),
        ([2**53 - 1, 1e308], 8),
    ],
)
def test_an_array_keeps_every_bit_in_the_fewest_bytes(values, size):
    array = np.tile(np.array(values, dtype=float), 500)
    assert inflated_size({"a": constant(array)}) // 1000 == size
    assert evaluate(constant(array), {"x": [0]}).tobytes() == array.tobytes()


def test_equal_nodes_and_arrays_are_stored_once():
    weights = np.random.default_rng(0).normal(size=(2, 500))
    outputs = {"a": inputs(2) @ weights, "b": inputs(2) @ weights.copy(), "c": -inputs(2) @ weights}
    assert [node.operation for node in Graph(outputs).nodes].count("matmul") == 2
    assert inflated_size(outputs) < 1.1 * weights.nbytes


def test_a_graph_tells_what_it_reads_and_holds():
    near = distances(number("a"), [[1], [2]], holds="neighbours")
    graph = Graph({"y": near + category("b", "uv") + category("b", "w")})
    assert (graph.columns, graph.holds) == (["a", "b"], ["neighbours"])
    assert Graph({"y": number("a")}).holds == []


def test_a_long_chain_needs_no_recursion():
    assert evaluate(sum([number("x")] * 3000), {"x": [2]}) == 6000


def test_many_rows_are_evaluated_in_blocks():
    random = np.random.default_rng(0)
    rows, stored = random.normal(size=(203, 1)), random.normal(size=20_000)
    assert_allclose(evaluate(abs(inputs(1) - stored).min(), rows)[:, 0], abs(rows - stored).min(axis=1))


def test_names_and_categories_stay_text():
    odd = ["__proto__", "constructor", "</script>", "강재 '\"", "1"]
    got = evaluate({name: category(name, odd) for name in odd[:1]}, {odd[0]: [*odd, "1.0", None]})
    assert_array_equal(got[odd[0]][:, 0], [0, 1, 2, 3, 4, -1, np.nan])


def called(columns, names):
    graph = Graph({"sum": number("a") + number("b"), "other": number("toString")})
    script = """async ([packed, columns, names]) => {
        const model = await loadModel(packed);
        try { return Object.values(model.evaluate(columns, names)).map(({ values }) => [...values]); }
        catch (error) { return error.message; }
    }"""
    return evaluator().evaluate(script, [graph.packed(), columns, names])


def test_only_what_is_asked_for_is_computed_and_one_cell_serves_all_rows():
    assert_array_equal(called({"a": [1, None, 3, " "], "b": [10]}, ["sum"]), [[11, np.nan, 13, np.nan]])
    assert called({"a": [], "b": []}, ["sum"]) == [[]]


def test_a_wrong_call_is_named():
    assert called({"a": [1]}, ["other"]) == "The column toString is missing."
    assert called({"a": [1]}, ["nothing"]) == "The model has no output nothing."
    assert called({"a": [1, 2], "b": [1, 2, 3]}, ["sum"]) == "The columns differ in length."
