"""scikit-learn's trees, forests and boosting."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

from specc.estimators.exports.dispatch import export
from specc.exporting.operations import cumsum, join, smallest, softmax, take, where
from specc.exporting.outputs import Outputs, by_margins, likeliest, no_and_yes
from specc.exporting.trees import Tree, single_floor, tree_sum
from specc.exporting.vector import NotExportable, Vector

_TREES = (DecisionTreeRegressor, DecisionTreeClassifier, ExtraTreeRegressor, ExtraTreeClassifier)


def forest(model: Any, x: Vector) -> Outputs:
    """A single tree is a forest of one."""
    trees = [_tree(member) for member in getattr(model, "estimators_", [model])]
    mean = tree_sum(x.as_single(), trees, np.zeros(trees[0].value.shape[1])) / len(trees)
    return likeliest(mean) if is_classifier(model) else Outputs(mean)


def trend_trees(model: Any, x: Vector) -> Outputs:
    trees = forest(model.trees_, join([x, x @ model.directions_]))
    return trees if is_classifier(model) else Outputs(export(model.trend_, x).predicted + trees.predicted)


def gradient_boosting(model: Any, x: Vector) -> Outputs:
    x = x.as_single()
    trees = [
        replace(tree, value=model.learning_rate * tree.value, output=output)
        for stage in model.estimators_
        for output, tree in enumerate(map(_tree, stage))
    ]
    if not is_classifier(model) and model.init not in (None, "zero"):
        return Outputs(export(model.init_, x).predicted + tree_sum(x, trees, 0))
    if model.init not in (None, "zero") and (
        type(model.init) is not DummyClassifier or model.init.strategy == "stratified"
    ):
        raise NotExportable(f"gradient boosting of classes whose `init` is {type(model.init).__name__}")
    # With a learning rate of 0 the trees add nothing, which leaves the value that they start from.
    idle = copy(model).set_params(learning_rate=0.0)
    start = (idle.decision_function if is_classifier(model) else idle.predict)(np.zeros((1, x.width)))
    total = tree_sum(x, trees, start)
    if not is_classifier(model):
        return Outputs(total)
    if total.width > 1:
        return by_margins(total, softmax(total))
    return Outputs(total >= 0, no_and_yes(expit(2 * total if model.loss == "exponential" else total)), total)


def histogram_boosting(model: Any, x: Vector) -> Outputs:
    """The library has no public view of these trees, so a release that moves them is refused."""
    if not isinstance(model.loss, str):
        raise NotExportable(f"the loss {type(model.loss).__name__}")
    try:
        trees = [_binned_tree(one, output) for stage in model._predictors for output, one in enumerate(stage)]
        total = tree_sum(_with_codes(model, x), trees, model._baseline_prediction)
    except (AttributeError, KeyError, ValueError) as error:
        raise NotExportable("histogram boosting with this release of scikit-learn") from error
    if is_classifier(model):
        return by_margins(total, softmax(total) if total.width > 1 else no_and_yes(expit(total)))
    return Outputs(np.exp(total) if model.loss in ("poisson", "gamma") else total)


def adaboost(model: Any, x: Vector) -> Outputs:
    members = model.estimators_
    weights = model.estimator_weights_[: len(members)]
    answers = _answers(members, x)
    if not is_classifier(model):
        order = smallest(answers, len(members))
        running = cumsum(take(weights, order))
        return Outputs(answers[order[(running >= 0.5 * running[-1]).argmax()]])
    count = model.n_classes_
    if count == 1:
        raise NotExportable("AdaBoost that has learned a single class")
    # This is SAMME: a member gives its weight to its class, and takes it in equal parts from the others.
    votes = join(where(answers == code, weights, -1 / (count - 1) * weights).sum() for code in model.classes_)
    votes /= model.estimator_weights_.sum()
    if count > 2:
        return by_margins(votes, softmax(votes / (count - 1)))
    margin = votes[1] - votes[0]
    return by_margins(margin, softmax(join([-margin, margin]) / 2))


def _answers(members: list[Any], x: Vector) -> Vector:
    """Each member's `predict`."""
    if type(members[0]) not in _TREES:
        answers = [export(member, x).predicted for member in members]
        if is_classifier(members[0]):
            answers = [take(member.classes_, at) for member, at in zip(members, answers, strict=True)]
        return join(answers)
    trees = []
    for output, member in enumerate(members):
        tree = _tree(member)
        value = member.classes_[tree.value.argmax(axis=1)] if is_classifier(member) else tree.value
        trees.append(replace(tree, value=value, output=output))
    return tree_sum(x.as_single(), trees, np.zeros(len(trees)))


def _tree(model: Any) -> Tree:
    """It must be given its inputs in single precision."""
    if np.any(getattr(model, "is_categorical_", None)):
        raise NotExportable(f"{type(model).__name__} with `categorical_features`")
    nodes = model.tree_
    return Tree(
        nodes.children_left,
        nodes.children_right,
        nodes.feature,
        single_floor(nodes.threshold),
        nodes.missing_go_to_left,
        nodes.value.reshape(nodes.node_count, -1),
    )


def _binned_tree(predictor: Any, output: int) -> Tree:
    nodes, sets = predictor.nodes, predictor.raw_left_cat_bitsets
    bits = np.unpackbits(sets.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    by_category = np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist()
    return Tree(
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
        nodes["right"],
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"],
        nodes["value"],
        output,
        {node: np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist() for node in by_category},
    )


def _with_codes(model: Any, x: Vector) -> Vector:
    """Histogram boosting puts its categories first, numbers them anew, and takes a new one for a gap."""
    if model.is_categorical_ is None:
        return x
    known = model._preprocessor.named_transformers_["encoder"].categories_
    matches = [x[at] == own for at, own in zip(np.flatnonzero(model.is_categorical_), known, strict=True)]
    return join(
        [*(where(match.any(), match.argmax(), np.nan) for match in matches), x[~model.is_categorical_]]
    )
