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
from specc.scoring.outputs import Outputs


@dataclass(frozen=True)
class Preparation:
    """The fitted steps on either side of an estimator."""

    encoder: Encoder
    target: Normalizer
    classes: Any
    """The training rows' labels, sorted; None for a regressor."""
    feature_scores: Mapping[str, float]

    def inputs(self, X: Any) -> np.ndarray:
        return self.encoder.transform(as_frame(X))

    def targets(self, y: Any) -> np.ndarray:
        """Normalized numbers, or positions in `classes` with -1 for a label that is not among them."""
        if self.classes is not None:
            codes = np.searchsorted(self.classes, y)
            return np.where(self.classes.take(codes, mode="clip") == y, codes, -1)
        y = np.asarray(y, dtype=np.float64)
        return self.target.transform(y.reshape(len(y), -1)).reshape(y.shape)

    def in_units(self, predicted: Any) -> Outputs:
        values = checked_outputs(predicted).predicted
        values = self.target.inverse_transform(values.reshape(len(values), -1))
        return checked_outputs(values[:, 0] if values.shape[1] == 1 else values)


@dataclass(frozen=True)
class Ready:
    """Training rows as an estimator takes them."""

    preparation: Preparation
    X: np.ndarray
    y: np.ndarray


def prepare(
    rows: Rows,
    *,
    classifies: bool,
    features: Sequence[str] | None,
    categorical: Sequence[str],
    select: Select | None,
    normalize_features: Names,
    normalize_target: Names,
    normalize_columns: Mapping[str, Names] | None,
) -> Ready:
    X = as_frame(rows.X)

    def encoder_of(names: Sequence[str]) -> Encoder:
        return Encoder(names, categorical, normalize_features, normalize_columns or {}).fit(X)

    with config_context(skip_parameter_validation=True):
        encoder = encoder_of(X.columns if features is None else features)
        classes = np.unique(rows.y) if classifies else None
        y = np.asarray(rows.y[:, None] == classes if classifies else rows.y, dtype=np.float64).reshape(
            len(X), -1
        )
        target = Normalizer(() if classifies else normalize_target).fit(y)
        scores: dict[str, float] = {}
        if select:
            chosen, scores = select.choose(
                encoder.transform(X), encoder.owners, target.transform(y), rows.groups
            )
            encoder = encoder_of(chosen)
        preparation = Preparation(encoder, target, classes, scores)
        return Ready(preparation, preparation.inputs(X), preparation.targets(rows.y))
