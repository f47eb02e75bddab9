"""XGBoost, LightGBM and CatBoost, each read from its own dump in JSON."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit
from sklearn.base import is_classifier

from specc.exporting.operations import join, softmax, where
from specc.exporting.outputs import Outputs, likeliest, no_and_yes
from specc.exporting.trees import Tree, tree_sum
from specc.exporting.vector import NotExportable, Vector

Dump = dict[str, Any]
Link = Callable[[Vector], Vector]


def _same(total: Vector) -> Vector:
    return total


_XGBOOST_LINKS: dict[str, Link] = {
    **dict.fromkeys(("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror"), _same),
    **dict.fromkeys(("reg:absoluteerror", "reg:quantileerror", "binary:logitraw"), _same),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox"), np.exp),
    **dict.fromkeys(("reg:logistic", "binary:logistic"), expit),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), softmax),
    "binary:hinge": lambda total: total > 0,
}
_LIGHTGBM_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), _same),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), expit),
    "multiclass": softmax,
    "cross_entropy_lambda": lambda total: np.log1p(np.exp(total)),
}
_LIGHTGBM_ZERO = float(np.float32(1e-35))
"""LightGBM reads anything this small as 0."""


def xgboost(model: Any, x: Vector) -> Outputs:
    booster = model.get_booster()
    if model.booster != "gblinear" and hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    dump = json.loads(booster.save_raw("json"))
    link = _link(_XGBOOST_LINKS, dump["learner"]["objective"]["name"], "XGBoost")
    x = x.as_single()
    if model.missing is not None and not np.isnan(model.missing):
        x = where(x == np.float32(model.missing), np.nan, x)
    learned = dump["learner"]["gradient_booster"]
    if learned["name"] == "gblinear":
        weights = np.float32(learned["model"]["weights"]).reshape(x.width + 1, -1)
        learned["model"]["weights"] = [0.0] * weights.size
        total = where(np.isnan(x), 0, x) @ weights[:-1] + weights[-1] + _xgboost_margin(dump, x.width)
    else:
        grown = learned.get("gbtree", learned)["model"]
        scales = learned.get("weight_drop", [1] * len(grown["trees"]))
        trees = list(map(_xgboost_tree, grown["trees"], grown["tree_info"], scales))
        for tree in grown["trees"]:
            for name in tree.keys() & {"split_conditions", "base_weights", "leaf_weights"}:
                tree[name] = [0.0] * len(tree[name])
        total = tree_sum(x, trees, _xgboost_margin(dump, x.width), single=True)
    values = link(total).as_single()
    if not is_classifier(model):
        return Outputs(values)
    return likeliest(values) if values.width > 1 else Outputs(values > 0.5, no_and_yes(values).as_single())


def _xgboost_margin(zeroed: Dump, features: int) -> np.ndarray:
    """What a booster adds to. The dump has it after the link, so a booster of zeros is asked."""
    from xgboost import Booster, DMatrix

    booster = Booster({"nthread": 1}, model_file=bytearray(json.dumps(zeroed).encode()))
    booster.set_param({"device": "cpu"})
    row = DMatrix(np.zeros((1, features)), nthread=1)
    return booster.predict(row, output_margin=True, validate_features=False).ravel()


def _xgboost_tree(tree: Dump, output: int, scale: float) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    gap_goes_left = np.array(tree["default_left"], dtype=bool)
    # A leaf's number stands in the place of a threshold. A leaf of several numbers has them elsewhere.
    value = conditions = np.array(tree["split_conditions"], dtype=np.float32)
    if (size := int(tree["tree_param"]["size_leaf_vector"])) > 1:
        rows = np.array(tree.get("leaf_weights", tree["base_weights"]), dtype=np.float32).reshape(-1, size)
        value = rows[np.where(left < 0, right, 0)] if "leaf_weights" in tree else rows
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    categories = {node: tree["categories"][first : first + count] for node, first, count in spans}
    for node in categories:  # The listed codes go right.
        left[node], right[node], gap_goes_left[node] = right[node], left[node], not gap_goes_left[node]
    # A row goes left if it is below the condition, which is to be at most the number before it.
    thresholds = np.nextafter(conditions, np.float32(-np.inf))
    features = np.array(tree["split_indices"])
    return Tree(
        left, right, features, thresholds, gap_goes_left, value * np.float32(scale), output, categories
    )


class _Split(NamedTuple):
    feature: int
    threshold: float
    gap_goes_left: bool
    left: Any
    right: Any
    categories: list[int] | None = None


def _from_nested(root: Any, read: Callable[[Any], Any], output: int = 0) -> Tree:
    """`read` turns a node of a dump into a split, or into a leaf's numbers."""
    nodes = [read(root)]
    columns, values, categories = [], {}, {}
    for place, node in enumerate(nodes):  # The list grows as children are found.
        if not isinstance(node, _Split):
            columns.append((-1, -1, 0, 0.0, False))
            values[place] = node
            continue
        columns.append((len(nodes), len(nodes) + 1, node.feature, node.threshold, node.gap_goes_left))
        nodes += (read(node.left), read(node.right))
        if node.categories is not None:
            categories[place] = node.categories
    left, right, feature, threshold, gap_goes_left = map(np.array, zip(*columns, strict=True))
    value = np.zeros((len(nodes), np.size(nodes[-1])))
    value[list(values)] = np.reshape(list(values.values()), (len(values), -1))
    return Tree(left, right, feature, threshold, gap_goes_left, value, output, categories)


def lightgbm(model: Any, x: Vector) -> Outputs:
    if model.get_params().get("pred_early_stop"):
        raise NotExportable("LightGBM with `pred_early_stop`")
    dump = model.booster_.dump_model()  # Like `predict`, it ends at the best round.
    objective, *options = dump.get("objective", "custom").split()
    link = _link(_LIGHTGBM_LINKS, objective, "LightGBM")
    outputs, features = dump["num_tree_per_iteration"], x.width
    linear = "is_linear=1" in model.booster_.model_to_string()
    size = 1 + features if linear else 1
    trees = [
        _from_nested(
            tree["tree_structure"], lambda node: _lightgbm_node(node, features, size), at % outputs * size
        )
        for at, tree in enumerate(dump["tree_info"])
    ]
    zero = abs(x) <= _LIGHTGBM_ZERO
    x = where(zero, 0, x)
    # Splits that take 0 for a gap read a second copy of the features.
    doubled = any((tree.feature >= features).any() for tree in trees)
    total = tree_sum(join([x, where(zero, np.nan, x)]) if doubled else x, trees, np.zeros(outputs * size))
    if linear:
        terms = join([1, where(np.isnan(x), 0, x)])
        total = (total * join([terms] * outputs)).sum(outputs)
    mean = total / (len(trees) // outputs) if dump["average_output"] else total
    slopes = [float(option.partition(":")[2]) for option in options if option.startswith("sigmoid:")]
    values = mean * abs(mean) if "sqrt" in options else link(mean * slopes[0] if slopes else mean)
    if not is_classifier(model):
        return Outputs(values)
    outcome = likeliest(values if outputs > 1 else no_and_yes(values))
    return replace(outcome, margins=total) if hasattr(model, "decision_function") else outcome


def _lightgbm_node(node: Dump, features: int, size: int) -> Any:
    """With `linear_tree`, a leaf's `size` numbers are a constant and each feature's slope."""
    if "split_feature" in node:
        feature, threshold, missing = node["split_feature"], node["threshold"], node["missing_type"]
        children = node["left_child"], node["right_child"]
        if node["decision_type"] == "==":
            return _Split(feature, 0, False, *children, [int(code) for code in str(threshold).split("||")])
        # Where training saw no gap, one counts as 0.
        gap_goes_left = threshold >= 0 if missing == "None" else node["default_left"]
        return _Split(feature + features * (missing == "Zero"), threshold, gap_goes_left, *children)
    if size == 1:
        return node["leaf_value"]
    used = node.get("leaf_features", [])
    if unchecked := node.get("unchecked", used):
        # A linear leaf falls back on its plain value if one of its features has a gap.
        rest, plain = node | {"unchecked": unchecked[1:]}, {"leaf_value": node["leaf_value"]}
        return _Split(unchecked[0], np.inf, False, rest, plain)
    numbers = np.zeros(size)
    numbers[0] = node.get("leaf_const", node["leaf_value"])
    numbers[1:][used] = node.get("leaf_coeff", [])
    return numbers


def catboost(model: Any, x: Vector) -> Outputs:
    if model.get_cat_feature_indices():
        raise NotExportable("CatBoost with `cat_features`")
    with TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder) / "model.json"), format="json")
        dump = json.loads(path.read_bytes())
    scale, bias = dump["scale_and_bias"]
    described = dump["features_info"]["float_features"]
    gap_goes_left = np.array([feature["nan_value_treatment"] != "AsTrue" for feature in described])

    def read(node: Dump) -> Any:
        if "split" not in node:
            return node["value"]
        feature, border = node["split"]["float_feature_index"], float(np.float32(node["split"]["border"]))
        return _Split(feature, border, gap_goes_left[feature], node["left"], node["right"])

    trees = [_from_nested(tree, read) for tree in dump.get("trees", [])]
    trees += [_symmetric_tree(tree, gap_goes_left) for tree in dump.get("oblivious_trees", [])]
    total = tree_sum(x.as_single(), trees, np.zeros(trees[0].value.shape[1])) * scale + (bias or 0)
    loss = model.get_all_params()["loss_function"].partition(":")[0]
    if not is_classifier(model):
        if loss == "RMSEWithUncertainty":
            raise NotExportable(f"CatBoost's loss {loss}")
        return Outputs(np.exp(total) if loss in ("Poisson", "Tweedie") else total)
    if total.width > 1:
        return Outputs(total.argmax(), expit(total) if loss == "MultiClassOneVsAll" else softmax(total))
    return Outputs(total > logit(model.get_probability_threshold()), no_and_yes(expit(total)))


def _symmetric_tree(tree: Dump, gap_goes_left: np.ndarray) -> Tree:
    """Its nodes level by level. The last split gives a leaf's highest bit, and so is the root."""
    splits = (tree["splits"] or [])[::-1]
    leaves = 2 ** len(splits)
    repeats = 2 ** np.arange(len(splits) + 1)
    feature = np.repeat([*(split["float_feature_index"] for split in splits), 0], repeats)
    threshold = np.repeat([*(split["border"] for split in splits), 0], repeats).astype(np.float32)
    left = np.concatenate([2 * np.arange(leaves - 1) + 1, np.full(leaves, -1)])
    value = np.pad(np.reshape(tree["leaf_values"], (leaves, -1)), ((leaves - 1, 0), (0, 0)))
    return Tree(left, left + 1, feature, threshold, gap_goes_left[feature], value)


def _link(links: dict[str, Link], objective: str, library: str) -> Link:
    if objective not in links:
        raise NotExportable(f"{library}'s objective {objective}")
    return links[objective]
