"""The conditional VAEGAN as a scikit-learn estimator. Only training needs torch."""

from dataclasses import dataclass
from numbers import Integral
from typing import Annotated, Any, Self

import numpy as np
from scipy.interpolate import make_interp_spline
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.preprocessing import QuantileTransformer
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from specc.devices import torch_gpu
from specc.estimators.models import allowed
from specc.estimators.models.vaegan_layers import NOISE, PIXELS, generate
from specc.fitting.fit import History

PREDICTION_DRAWS = 16
REACH = 0.9
"""Where the extremes of the training curves lie on the generator's tanh, which never reaches 1."""
SMOOTHING_ROWS = 500

_AVERAGING = allowed.Values("a number from 0 to 1", lambda x: allowed.is_number(x) and 0 <= x <= 1)
_SWITCH = allowed.Values("true, false or 'auto'", lambda x: allowed.is_flag(x) or x == "auto")


@dataclass(eq=False, repr=False)
class Vaegan(MultiOutputMixin, RegressorMixin, allowed.Checked):
    """Generates a row's curve from its standardized inputs and noise.

    The first six parameters weigh the terms of the loss. The generator that is kept is the mean over the
    last `averaging` share of the epochs. `rank_inputs` replaces each input by its rank among the training
    rows, which tames skewed inputs but does not extrapolate. `smooth` filters the saw teeth out of the
    generator's curves, and keeps them within the training curves' range. For both, "auto" means true unless
    `paired` is 0, so that `paired=0` is the published model throughout.
    """

    mismatch: allowed.NotNegative = 0.5
    paired: allowed.NotNegative = 1.0
    adversarial: allowed.NotNegative = 1.0
    reconstruction: allowed.NotNegative = 0.1
    kl: allowed.NotNegative = 0.01
    information: allowed.NotNegative = 0.1
    epochs: allowed.Count = 120
    batch_size: allowed.Count = 32
    learning_rate: allowed.Positive = 2e-4
    discriminator_learning_rate: allowed.Positive = 2e-4
    encoder_learning_rate: allowed.Positive = 1e-4
    dropout: allowed.Dropout = 0.3
    averaging: Annotated[float, _AVERAGING] = 0.25
    rank_inputs: Annotated[bool | str, _SWITCH] = "auto"
    smooth: Annotated[bool | str, _SWITCH] = "auto"
    random_state: allowed.Seed = 0
    device: allowed.Device = "cpu"

    def fit(self, X: Any, y: Any) -> Self:
        from specc.estimators.models.vaegan_torch import train

        self.check_param_values()
        self.gpu_ = None if self.device == "cpu" else torch_gpu(self.device)
        X, y = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        self.target_shape_ = y.shape[1:]
        curves = y.reshape(len(y), -1).astype(np.float64)
        self.centre_, self.scale_ = (curves.max() + curves.min()) / 2, np.ptp(curves) / 2 / REACH
        points = curves.shape[1]
        folding = _resampling(points, PIXELS)
        # For a curve of few points, the pseudo-inverse keeps corners that resampling back would round off.
        self.unfolding_ = np.linalg.pinv(folding) if points < PIXELS else _resampling(PIXELS, points)
        images = (curves - self.centre_) / (self.scale_ or 1) @ folding
        ranks = QuantileTransformer(n_quantiles=min(len(X), 100), subsample=None)
        self.ranks_ = ranks.set_output(transform="default").fit(X) if self._is_on(self.rank_inputs) else None
        self.generator_, self.history_ = train(self, self._conditions(X), images)
        self.ends_: tuple[float, float] | None = None
        if self._is_on(self.smooth):
            some = np.random.default_rng(self.random_state).permutation(len(X))[:SMOOTHING_ROWS]
            self._learn_filter(self._curves(X[some], PREDICTION_DRAWS).mean(axis=0), curves[some])
            # Without a margin, rounding on the way back to the target's units could take a curve past 0.
            margin = 1e-9 * np.ptp(curves)
            self.ends_ = curves.min() + margin, curves.max() - margin
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.draws(X, PREDICTION_DRAWS).mean(axis=0)

    def draws(self, X: Any, count: int) -> np.ndarray:
        """Curves by draw, row and point. The noise is seeded, and the same for every row."""
        check_is_fitted(self)
        check_scalar(count, "count", Integral, min_val=1)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        return self._curves(X, count).reshape(count, len(X), *self.target_shape_)

    def noise(self, count: int) -> np.ndarray:
        return np.random.default_rng([self.random_state, 1]).standard_normal((count, NOISE), np.float32)

    def seconds_per_cell(self) -> float:
        """Rough, for a table of ten columns."""
        return self.epochs * (5e-3 / self.batch_size + 3e-4) / 10

    def epoch_history(self) -> History:
        return self.history_

    def details(self) -> dict[str, Any]:
        details = {"weights": sum(each.size for each in self.generator_.values()), "epochs": self.epochs}
        return {**details, "gpu": self.gpu_} if self.gpu_ else details

    def _is_on(self, switch: bool | str) -> bool:
        return bool(self.paired > 0 if switch == "auto" else switch)

    def _curves(self, X: np.ndarray, count: int) -> np.ndarray:
        images = generate(self.generator_, self._conditions(X), self.noise(count))
        curves = (images.swapaxes(0, 1) @ self.unfolding_).swapaxes(0, 1) * self.scale_ + self.centre_
        return curves.clip(*self.ends_) if self.ends_ else curves

    def _learn_filter(self, generated: np.ndarray, measured: np.ndarray) -> None:
        """Keeps each principal component of the measured curves only as far as the generator has learned it.

        That share is the slope of the measured scores on the generated ones. So no component varies more
        than it does among the measured curves, and the pattern of the generator's 16 x 16 grid is lost.
        """
        mean, generated_mean = measured.mean(axis=0), generated.mean(axis=0)
        components = np.linalg.svd(measured - mean, full_matrices=False).Vh
        wanted, given = (measured - mean) @ components.T, (generated - generated_mean) @ components.T
        slopes = (wanted * given).sum(axis=0) / np.maximum((given**2).sum(axis=0), np.finfo(float).tiny)
        kept = components.T * slopes.clip(0, 1)
        self.unfolding_ = self.unfolding_ @ kept @ components
        self.centre_ = (self.centre_ - generated_mean) @ kept @ components + mean

    def _conditions(self, X: np.ndarray) -> np.ndarray:
        """Ranks are standardized, as the encoder's prior expects."""
        return (X if self.ranks_ is None else (self.ranks_.transform(X) - 0.5) * 12**0.5).astype(np.float32)

    def check_param_values(self) -> None:
        super().check_param_values()
        if not (self.paired or self.adversarial or self.reconstruction):
            raise ValueError(
                "One of 'paired', 'adversarial' and 'reconstruction' must be above 0, or the generator of "
                "Vaegan learns nothing of the curves."
            )


def _resampling(points: int, wanted: int) -> np.ndarray:
    """The matrix that interpolates evenly spaced points linearly."""
    if points == 1:
        return np.ones((1, wanted))
    return make_interp_spline(np.linspace(0, 1, points), np.eye(points), k=1)(np.linspace(0, 1, wanted)).T
