"""What a fit learns about its columns before the estimator sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context

from specc.estimators.encoding import Encoder, as_frame
from specc.estimators.normalizing import Names, Normalizer
from specc.estimators.selection import Select
from specc.fitting.fit import checked_outputs
from specc.fitting.rows import Rows


@dataclass(frozen=True)
class Preparation:
    """The fitted steps on either side of an estimator."""

    encoder: Encoder
    target: Normalizer
    feature_scores: Mapping[str, float]

    def inputs(self, X: Any) -> np.ndarray:
        return self.encoder.transform(as_frame(X))

    def normalized(self, y: Any) -> np.ndarray:
        y = np.asarray(y, dtype=np.float64)
        return self.target.transform(y.reshape(len(y), -1)).reshape(y.shape)

    def in_units(self, predicted: Any) -> np.ndarray:
        values = checked_outputs(predicted).predicted
        values = self.target.inverse_transform(values.reshape(len(values), -1))
        return values[:, 0] if values.shape[1] == 1 else values


@dataclass(frozen=True)
class Ready:
    """Training rows as an estimator takes them."""

    preparation: Preparation
    X: np.ndarray
    y: np.ndarray


def prepare(
    rows: Rows,
    *,
    features: Sequence[str] | None,
    categorical: Sequence[str],
    select: Select | None,
    normalize_features: Names,
    normalize_target: Names,
    normalize_columns: Mapping[str, Names] | None,
) -> Ready:
    X = as_frame(rows.X)
    y = np.asarray(rows.y, dtype=np.float64).reshape(len(X), -1)

    def encoder_of(names: Sequence[str]) -> Encoder:
        return Encoder(names, categorical, normalize_features, normalize_columns or {}).fit(X)

    with config_context(skip_parameter_validation=True):
        encoder = encoder_of(X.columns if features is None else features)
        target = Normalizer(normalize_target).fit(y)
        scores: dict[str, float] = {}
        if select:
            chosen, scores = select.choose(
                encoder.transform(X), encoder.owners, target.transform(y), rows.groups
            )
            encoder = encoder_of(chosen)
        preparation = Preparation(encoder, target, scores)
        return Ready(preparation, preparation.inputs(X), preparation.normalized(rows.y))
