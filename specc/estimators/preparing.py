"""What a fit learns about its columns before the estimator sees them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context

from specc.columns import numbers, values_of
from specc.estimators.basis import Components, FittedBasis, Peak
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
    """One scale serves all points of a curve, so that its errors weigh as the metrics weigh them."""
    classes: Any
    """The training rows' labels, sorted; None for a regressor."""
    feature_scores: Mapping[str, float]
    basis: FittedBasis | None = None

    def inputs(self, X: Any) -> np.ndarray:
        return self.encoder.transform(as_frame(X))

    def targets(self, y: Any) -> np.ndarray:
        """Normalized numbers, or positions in `classes` with -1 for a label that is not among them."""
        if self.classes is not None:
            codes = np.searchsorted(self.classes, y)
            return np.where(self.classes.take(codes, mode="clip") == y, codes, -1)
        y = np.asarray(y, dtype=np.float64)
        y = self.basis.reduced(y) if self.basis else y
        return self.target.transform(y.reshape(-1, 1)).reshape(y.shape)

    def unscaled(self, values: np.ndarray) -> np.ndarray:
        return self.target.inverse_transform(values.reshape(-1, 1)).reshape(values.shape)

    def in_units(self, predicted: Any, inputs: np.ndarray) -> Outputs:
        values = self.unscaled(checked_outputs(predicted).predicted).reshape(len(inputs), -1)
        values = self.basis.restored(values, inputs) if self.basis else values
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
    basis: Components | Peak | None,
    normalize_features: Names,
    normalize_target: Names,
    normalize_columns: Mapping[str, Names] | None,
) -> Ready:
    X = as_frame(rows.X)
    against = select.against if select else ()

    def encoder_of(names: Sequence[str]) -> Encoder:
        return Encoder(names, categorical, normalize_features, normalize_columns or {})

    with config_context(skip_parameter_validation=True):
        encoder = encoder_of(
            [name for name in X.columns if name not in against] if features is None else features
        )
        inputs = encoder.fit_transform(X)
        classes = np.unique(rows.y) if classifies else None
        y = np.asarray(rows.y[:, None] == classes if classifies else rows.y, dtype=np.float64).reshape(
            len(X), -1
        )
        scores: dict[str, float] = {}
        if select:
            if select.against:
                responses = np.column_stack([numbers(values_of(X, name)) for name in select.against])
            elif classifies:
                responses = y
            else:
                # Neighbouring points of a curve say the same, so a few stand for all.
                responses = y[:, :: -max(1, y.shape[1] // 8)]
                responses = Normalizer(normalize_target).fit(responses).transform(responses)
            chosen, scores = select.choose(inputs, encoder.owners, responses, rows.groups)
            inputs = (encoder := encoder_of(chosen)).fit_transform(X)
        fitted = basis.fit(inputs, y, rows.groups) if basis else None
        target = Normalizer(() if classifies else normalize_target).fit(
            (fitted.reduced(y) if fitted else y).reshape(-1, 1)
        )
        preparation = Preparation(encoder, target, classes, scores, fitted)
        return Ready(preparation, inputs, preparation.targets(rows.y))
