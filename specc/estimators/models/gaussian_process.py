"""scikit-learn's Gaussian processes, with a length scale for each feature."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

_BOUNDS = RBF().length_scale_bounds
_COLLAPSED = 0.25
"""At this share of the median step between a feature's values, a length scale hardly links any two."""


class _ScalePerFeature:
    """The number of features is known only after encoding, so one length scale is widened when fitting.

    A scale that collapses in tuning leaves a spike at each tested value, and nothing in between. The kernel
    is then tuned again, and that scale must bridge the widest step. Bounds that were written are kept.
    """

    kernel: Any
    kernel_: Any
    optimizer: Any

    def fit(self, X: Any, y: Any) -> Self:
        given = self.kernel
        self.kernel = None if given is None else clone(given)
        scalar = [part for part in _scaled_parts(self.kernel) if np.isscalar(part.length_scale)]
        for part in scalar:
            part.length_scale = np.full(np.shape(X)[1], part.length_scale)
        try:
            super().fit(X, y)  # type: ignore[misc]
            if self.optimizer and (free := list(filter(_is_free, scalar))) and any(low := self._floors(X)):
                for part in free:
                    part.length_scale = np.maximum(part.length_scale, low)
                    part.length_scale_bounds = [(max(one, _BOUNDS[0]), max(one, _BOUNDS[1])) for one in low]
                super().fit(X, y)  # type: ignore[misc]
        finally:
            self.kernel = given
        return self

    def details(self) -> dict[str, Any]:
        return {"kernel": str(self.kernel_)}

    def _floors(self, X: Any) -> np.ndarray:
        """All 0 if no scale has collapsed. A column of two values, such as a category's, needs none."""
        steps = [np.diff(np.unique(column)) for column in np.asarray(X, dtype=float).T]
        usual, widest = np.transpose(
            [(np.median(own), own.max()) if len(own) > 1 else (0, 0) for own in steps]
        )
        tuned = filter(_is_free, _scaled_parts(self.kernel_))
        collapsed = np.any([part.length_scale < _COLLAPSED * usual for part in tuned], axis=0)
        return np.where(collapsed, widest, _COLLAPSED * usual * collapsed.any())


class GaussianProcess(_ScalePerFeature, GaussianProcessRegressor):
    pass


class GaussianProcessClasses(_ScalePerFeature, GaussianProcessClassifier):
    pass


def _scaled_parts(kernel: Any) -> Iterator[RBF]:
    """A fitted classifier has a kernel for each class."""
    for one in getattr(kernel, "kernels", [] if kernel is None else [kernel]):
        yield from (part for part in (one, *one.get_params().values()) if isinstance(part, RBF))


def _is_free(part: RBF) -> bool:
    return np.array_equal(part.length_scale_bounds, _BOUNDS)
