"""scikit-learn's Gaussian processes, with a length scale for each feature."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF


class _ScalePerFeature:
    """The number of features is known only after encoding, so one length scale is widened when fitting."""

    kernel: Any
    kernel_: Any

    def fit(self, X: Any, y: Any) -> Self:
        given = self.kernel
        if given is not None:
            self.kernel = clone(given)
            for part in (self.kernel, *self.kernel.get_params().values()):
                if isinstance(part, RBF) and np.isscalar(part.length_scale):
                    part.length_scale = np.full(np.shape(X)[1], part.length_scale)
        try:
            return super().fit(X, y)  # type: ignore[misc]
        finally:
            self.kernel = given

    def details(self) -> dict[str, Any]:
        return {"kernel": str(self.kernel_)}


class GaussianProcess(_ScalePerFeature, GaussianProcessRegressor):
    pass


class GaussianProcessClasses(_ScalePerFeature, GaussianProcessClassifier):
    pass
