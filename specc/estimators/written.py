"""A fitted model as an expression in the spec's language, and in the columns' own units."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, PolynomialFeatures, StandardScaler

from specc.catalogue.names import LOGARITHMS
from specc.columns import numbers, values_of
from specc.data.expressions.checks import sql_keywords
from specc.data.expressions.syntax import comments
from specc.estimators.models.formula_classifier import FormulaClassifier
from specc.estimators.prepared import Prepared
from specc.estimators.preprocessing import normalizer
from specc.estimators.preprocessing.encoder import Encoder
from specc.estimators.preprocessing.imputer import LEARNED
from specc.estimators.preprocessing.samplers import is_sampler
from specc.estimators.preprocessing.transformers import Transformer
from specc.estimators.search.search import Search
from specc.estimators.threshold import Threshold
from specc.estimators.training import Unvalidated
from specc.quoting import sql_name, sql_text

Terms = dict[tuple[str, ...], float]
"""A sum: each product of expressions, with its coefficient. The empty product is the constant."""

MOST_TERMS = 500
_LINEAR = (LinearRegression, Ridge, Lasso, ElasticNet, PLSRegression)
_NORMALIZATIONS = {"standard", "min_max", "robust", *LOGARITHMS}
_MOST_CANCELLING = 1e6
_IN_A_ROW = 25


def may_have_expression(model: Any) -> bool:
    """Whether an unfitted model is of a sort that `expression_of` can write."""
    if isinstance(model, Search | Unvalidated):
        return may_have_expression(model.estimator)
    if isinstance(model, Threshold):
        return False
    if (corrects := getattr(model, "corrects", None)) and not may_have_expression(corrects.model):
        return False
    if not isinstance(model, Prepared):
        return isinstance(model, FormulaClassifier) or callable(getattr(model, "expression", None))
    chains = [model.normalize_features, model.normalize_target, *(model.normalize_columns or {}).values()]
    return (
        type(model.estimator) in _LINEAR
        and model.impute not in LEARNED
        and all(_NORMALIZATIONS.issuperset(normalizer.chain(names)) for names in chains)
        and all(is_sampler(step) or type(step) in (PolynomialFeatures, PCA) for _, step in model.steps)
    )


def expression_of(model: Any, rows: pl.DataFrame | None = None) -> str | None:
    """None if the model cannot be written.

    `rows` are those that it was fitted to. They tell which columns had gaps to fill, and which hold dates or
    truth values. Without them, a linear model is written for complete rows of numbers and text.
    """
    if not may_have_expression(model):
        return None
    if isinstance(model, Search):
        return expression_of(model.best_estimator_, rows)
    if isinstance(model, Unvalidated):
        return expression_of(model.model_, rows)
    if isinstance(model, Prepared):
        return _of_linear(model, rows)
    return model.formula if isinstance(model, FormulaClassifier) else model.expression()


def _of_linear(model: Prepared, rows: pl.DataFrame | None) -> str | None:
    preparation, fitted = model.preparation_, model.estimator_
    at_zero = np.ravel(fitted.predict(np.zeros((1, np.shape(fitted.coef_)[-1]))))
    if preparation.basis or len(at_zero) > 1 or np.size(fitted.coef_) > MOST_TERMS:
        return None
    columns = _encoded(preparation.encoder, rows)
    for transformer in preparation.transformers:
        columns = _transformed(transformer, columns)
    terms = _combined(np.ravel(fitted.coef_), columns, at_zero[0])
    for step in reversed(preparation.target._steps):
        terms = _undone(step, terms)
    if (base := model.base_) is None:
        return _text(terms)
    if (text := expression_of(base.model, rows)) is None:
        return None
    # A comment at the end of a formula would swallow the bracket.
    text = f"({text}\n)" if comments(text) else f"({text})"
    return f"{_text(_exponential(terms))} * {text}" if base.by == "ratio" else f"{text} + ({_text(terms)})"


def _encoded(encoder: Encoder, rows: pl.DataFrame | None) -> list[Terms]:
    columns: list[Terms] = [
        {(text,): 1.0}
        for name in encoder.features
        for text in _read(encoder, name, pl.Series() if rows is None else values_of(rows, name))
    ]
    for places, fitted in encoder._normalizers:
        for step, (at, place) in product(fitted._steps, enumerate(places)):
            columns[place] = _normalized(step, at, columns[place])
    return columns


def _read(encoder: Encoder, name: str, values: pl.Series) -> Iterator[str]:
    """The expressions for a feature's columns, before they are normalized."""
    plain = name.isascii() and name.isidentifier() and name.lower() not in sql_keywords()
    text, fill = name if plain else sql_name(name), encoder._fill[name]
    if name not in encoder.categories:
        if values.dtype.is_temporal():
            text = f"(epoch({text}) / 86400)"
        elif values.dtype == pl.Boolean:
            text = f"{text}::DOUBLE"
        yield f"coalesce({text}, {_number(fill)})" if np.isnan(numbers(values)).any() else text
        return
    labels = [sql_text(one) if isinstance(one, str) else _number(one) for one in encoder.categories[name]]
    if labels and values.has_nulls():
        text = f"coalesce({text}, {labels[int(fill)]})"
    yield from (f"({text} = {label})::DOUBLE" for label in labels)


def _line(step: Any, at: int) -> tuple[float, float]:
    """The slope and the offset of a step that only shifts and scales its column `at`."""
    if isinstance(step, MinMaxScaler):
        return step.scale_[at], step.min_[at]
    if isinstance(step, normalizer._NearOne):
        return 1.0 if step._sizes is None else 1 / step._sizes[at], 0.0
    centres = step.mean_ if isinstance(step, StandardScaler) else step.center_
    scale = 1.0 if step.scale_ is None else step.scale_[at]
    return 1 / scale, -centres[at] / scale


def _normalized(step: Any, at: int, terms: Terms) -> Terms:
    if isinstance(step, normalizer._HoldConstants):
        return {(): step._values[step._at.tolist().index(at)]} if at in step._at else terms
    if isinstance(step, normalizer._LogIfPositive):
        return _logarithm(_clipped(step, at, terms)) if at in step._at else terms
    if isinstance(step, FunctionTransformer):
        return _logarithm(terms)
    slope, offset = _line(step, at)
    return _combined([slope], [terms], offset)


def _undone(step: Any, terms: Terms) -> Terms:
    """A step of the target's normalization, backwards."""
    if isinstance(step, normalizer._HoldConstants):
        return _normalized(step, 0, terms)
    if isinstance(step, normalizer._LogIfPositive):
        return _clipped(step, 0, _exponential(terms)) if len(step._at) else terms
    if isinstance(step, FunctionTransformer):
        return _exponential(terms)
    slope, offset = _line(step, 0)
    return _combined([1 / slope], [terms], -offset / slope)


def _clipped(step: Any, at: int, terms: Terms) -> Terms:
    low, high = (_number(ends[step._at.tolist().index(at)]) for ends in step._ends)
    return {(f"least(greatest({_text(terms)}, {low}), {high})",): 1.0}


def _logarithm(terms: Terms) -> Terms:
    return {(f"ln({_text(terms)})",): 1.0} if any(terms) else {(): math.log(terms[()])}


def _exponential(terms: Terms) -> Terms:
    """Logarithms come out as powers, so that a fit of logarithms to logarithms reads as a power law."""
    powers = {key: value for key, value in terms.items() if len(key) == 1 and key[0].startswith("ln(")}
    # Large powers that cancel each other would overflow when they stand apart.
    if abs(constant := terms.get((), 0.0)) > 50 or any(abs(value) > 10 for value in powers.values()):
        return {(f"exp({_text(terms)})",): 1.0}
    factors = [f"pow({key[0][3:-1]}, {_number(value)})" for key, value in powers.items()]
    if rest := {key: value for key, value in terms.items() if key and key not in powers}:
        factors.append(f"exp({_text(rest)})")
    return {tuple(factors): math.exp(constant)}


def _transformed(transformer: Transformer, columns: Sequence[Terms]) -> list[Terms]:
    step = transformer.step
    if isinstance(step, PCA):
        weights = step.components_ / (np.sqrt(step.explained_variance_)[:, None] if step.whiten else 1)
        return [_combined(row, columns, -row @ step.mean_) for row in weights]
    powers = step.powers_ if transformer.keeps is None else step.powers_[transformer.keeps]
    factors = [_as_factor(column, powers.sum(axis=1).max()) for column in columns]
    repeated = (
        [one for one, power in zip(factors, row, strict=True) for _ in range(power)] for row in powers
    )
    one: Terms = {(): 1.0}
    return [reduce(_times, own, one) for own in repeated]


def _as_factor(column: Terms, degree: int) -> Terms:
    """Keeps a column whole if multiplying it out would lose digits, as for a year, or give too many terms."""
    if abs(column.get((), 0.0)) ** degree > _MOST_CANCELLING or len(column) > 2:
        scale = next((value for key, value in column.items() if key), 1.0)
        return {(f"({_text({key: value / scale for key, value in column.items()})})",): scale}
    return column


def _times(left: Terms, right: Terms) -> Terms:
    return _gathered((tuple(sorted(a + b)), left[a] * right[b]) for a, b in product(left, right))


def _combined(weights: Iterable[float], columns: Sequence[Terms], constant: float) -> Terms:
    pairs = zip(weights, columns, strict=True)
    return _gathered([((), constant), *((key, by * one[key]) for by, one in pairs for key in one)])


def _gathered(terms: Iterable[tuple[tuple[str, ...], float]]) -> Terms:
    sums: Terms = defaultdict(float)
    for key, value in terms:
        sums[key] += value
    return {key: value for key, value in sums.items() if value}


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _text(terms: Terms) -> str:
    products = []
    for key, value in sorted(terms.items(), key=lambda term: len(term[0])):
        factors = [one if power == 1 else f"{one}^{power}" for one, power in Counter(key).items()]
        products.append(" * ".join(factors if factors and value == 1 else [_number(value), *factors]))
    # A sum is a tree as deep as it is long, and parsers limit the depth. Brackets keep it shallow.
    first, *others = [_sum(products[at : at + _IN_A_ROW]) for at in range(0, len(products), _IN_A_ROW)] or [
        "0"
    ]
    return " + ".join([first, *(f"({one})" for one in others)])


def _sum(products: Sequence[str]) -> str:
    return products[0] + "".join(f" - {one[1:]}" if one[0] == "-" else f" + {one}" for one in products[1:])
