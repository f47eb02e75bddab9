"""A VAEGAN's prediction: the mean of its generator's curves for a few fixed draws of noise."""

from typing import Any

import numpy as np

from specc.estimators.models.vaegan import PREDICTION_DRAWS
from specc.estimators.models.vaegan_layers import UP, Window, patches
from specc.estimators.preprocessing.normalizer import traced_shares
from specc.exporting.operations import join
from specc.exporting.outputs import Outputs
from specc.exporting.vector import Vector


def mean_curve(model: Any, x: Vector) -> Outputs:
    generator = model.generator_

    def joined(name: str, values: Any) -> Any:
        embedded = np.maximum(values @ generator[name].T + generator[f"{name}_bias"].T, 0)
        return embedded @ generator[f"joined_{name}"].T

    noise = model.noise(PREDICTION_DRAWS)
    conditions = x if model.ranks_ is None else (traced_shares(model.ranks_, x) - 0.5) * 12**0.5
    shared = joined("condition", conditions.as_single())
    images = [shared + own for own in joined("noise", noise) + generator["joined_bias"].T]
    for name, window in UP.items():
        images = _enlarged(images, generator[name], generator[f"{name}_bias"], window)
    curves = [np.tanh(image) @ model.unfolding_ * model.scale_ + model.centre_ for image in images]
    first, *others = (one.clip(*model.ends_) if model.ends_ else one for one in curves)
    return Outputs(sum(others, first) / len(curves))


def _enlarged(images: list[Vector], weights: np.ndarray, biases: np.ndarray, window: Window) -> list[Vector]:
    """A ReLU and a transposed convolution. An image's axes are channel and pixel."""
    outputs, channels = weights.shape
    pixels = images[0].width // channels
    by_pixel = np.arange(channels * pixels).reshape(channels, pixels).T.ravel()
    # Each new pixel is a sum of a few products. One at the edge has fewer, and takes a 0 for the others.
    sums = patches(window).T.tocsr()
    counts = np.diff(sums.indptr)
    terms = np.full((len(counts), counts.max()), outputs * pixels)
    terms[np.arange(counts.max()) < counts[:, None]] = (
        sums.indices % pixels * outputs + sums.indices // pixels
    )
    bias = np.repeat(biases, len(counts) // len(biases))

    def enlarged(image: Vector) -> Vector:
        inputs = [image.clip(0)[by_pixel]]
        parts = Vector("matmul", outputs * pixels, inputs, weights=weights, groups=pixels)
        return join([parts, 0])[terms].sum(len(terms)) + bias

    return list(map(enlarged, images))
