import numpy as np

from specc.estimators.exports.dispatch import export
from tests.browser import evaluate, inputs
from tests.docs.pages import blocks
from tests.projects import ROOT


def test_the_manuals_class_predicts_the_same_in_a_browser():
    names = {}
    for _, code in blocks((ROOT / "docs/extending.md").read_text(encoding="utf-8")):
        if "class Shrunk" in code or code.startswith("def export"):
            exec(code, names)
    X = np.random.default_rng(0).normal(size=(20, 3))
    model = type("Shrunk", (names["Shrunk"],), {"export": names["export"]})(0.8).fit(X, X[:, 0] ** 3)
    np.testing.assert_allclose(evaluate(export(model, inputs(3)).predicted, X)[:, 0], model.predict(X))
