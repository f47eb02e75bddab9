"""A network whose weight decay is set by the evidence (Foresee and Hagan 1997), with no rows held out."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri
from sklearn.base import RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from specc.estimators.models import allowed

Array = NDArray[np.float64]

_FIRST_DECAY_WITHOUT_TREND, _FIRST_DECAY_OF_PLANE = 0.01, 0.5
# The decay is held for these first steps. An untrained network sees only noise, and would shrink to zero.
_WARM_UP = 10
# These keep the systems solvable when the target has no noise, or is nothing but noise.
_LEAST_DECAY_PER_ROW, _MOST_DECAY = 1e-10, 1e10
_MOST_DAMPING = 1e10
_CALM_STEPS = 3
_TINY = 1e-100

_HIDDEN = allowed.Values("one or more whole numbers above 0", lambda x: allowed.is_layout(x) and bool(x))
_RANDOM_STATE = allowed.Values(
    "a seed, a RandomState or None",
    lambda x: allowed.is_seed(x) or isinstance(x, np.random.RandomState | None),
)


class Network:
    """Tanh layers and a linear output, on fixed rows. The weights are one vector, layer after layer."""

    def __init__(self, X: Array, hidden: Sequence[int], output_bias: bool) -> None:
        # Rows lie along the last axis, so that each unit's values are contiguous. A bias is an input of ones.
        self.inputs = np.vstack([X.T, np.ones(len(X))])
        self.shapes = [(units, fed + 1) for fed, units in pairwise([X.shape[1], *hidden])]
        self.shapes.append((1, hidden[-1] + 1 if output_bias else hidden[-1]))
        ends = np.cumsum([0, *(units * fed for units, fed in self.shapes)]).tolist()
        self.size: int = ends[-1]
        self._spans = [slice(*pair) for pair in pairwise(ends)]

    def layers(self, weights: Array) -> list[Array]:
        return [weights[span].reshape(shape) for span, shape in zip(self._spans, self.shapes, strict=True)]

    def forward(self, weights: Array) -> tuple[Array, list[Array]]:
        """The output, and what each layer was fed."""
        layers, fed = self.layers(weights), [self.inputs]
        for layer, (_, width) in zip(layers, self.shapes[1:], strict=False):
            values = np.empty((width, self.inputs.shape[1]))
            np.tanh(layer @ fed[-1], out=values[: len(layer)])
            values[len(layer) :] = 1.0
            fed.append(values)
        return layers[-1][0] @ fed[-1], fed

    def slopes(self, weights: Array, fed: list[Array]) -> list[Array]:
        """For each layer, the derivative of the output by the sum that enters each unit."""
        layers, slopes = self.layers(weights), [self.inputs[-1:]]
        for index in range(len(layers) - 1, 0, -1):
            units = len(layers[index - 1])
            slopes.append(layers[index][:, :units].T.dot(slopes[-1]) * (1.0 - fed[index][:units] ** 2))
        return slopes[::-1]

    def jacobian(self, weights: Array, fed: list[Array]) -> Array:
        """The derivatives of the output, rows x weights."""
        derivatives = np.empty((self.size, self.inputs.shape[1]))
        for span, slope, values in zip(self._spans, self.slopes(weights, fed), fed, strict=True):
            np.multiply(slope[:, None], values, out=derivatives[span].reshape(len(slope), *values.shape))
        return derivatives.T


class Linearised:
    """The network around some weights, with J its Jacobian and `gram` either J'J or JJ'."""

    gram: Array

    def __init__(self, network: Network) -> None:
        self.network = network

    def move_to(self, weights: Array, fed: list[Array], errors: Array) -> None:
        raise NotImplementedError

    def step(self, decay: float, damping: float) -> Array:
        """The d that minimises |errors - J d|^2 + decay |weights + d|^2 + damping |d|^2."""
        raise NotImplementedError

    def gamma(self, decay: float) -> float:
        """The sum of e / (e + decay) over the eigenvalues e of `gram`. It is the same for J'J and JJ'."""
        inverse = dtrtri(self._factor(decay), lower=1, overwrite_c=1)[0].ravel("K")
        return len(self.gram) - decay * float(inverse @ inverse)

    def _factor(self, ridge: float) -> Array:
        matrix = self.gram.copy()
        matrix.ravel()[:: len(matrix) + 1] += ridge
        # The transpose is the same matrix in the order that LAPACK can overwrite.
        factor, failed = dpotrf(matrix.T, lower=1, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("its curvature is singular")
        return factor


class ByWeights(Linearised):
    """The weights x weights form."""

    def move_to(self, weights: Array, fed: list[Array], errors: Array) -> None:
        jacobian = self.network.jacobian(weights, fed)
        self.gram, self._descent, self._weights = jacobian.T @ jacobian, errors @ jacobian, weights

    def step(self, decay: float, damping: float) -> Array:
        return dpotrs(self._factor(decay + damping), self._descent - decay * self._weights, lower=1)[0]


class ByRows(Linearised):
    """The rows x rows form. Each layer's block of J is an outer product by row, so J is never built."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._input_products = _products(network.inputs)

    def move_to(self, weights: Array, fed: list[Array], errors: Array) -> None:
        slopes = self.network.slopes(weights, fed)
        self._weights, self._errors, self._blocks = weights, errors, list(zip(slopes, fed, strict=True))
        self.gram = _products(slopes[0])
        self.gram *= self._input_products
        for slope, values in self._blocks[1:-1]:
            block = _products(slope)
            block *= _products(values)
            self.gram += block
        self.gram += _products(fed[-1])
        layers = zip(self.network.layers(weights), self._blocks, strict=True)
        self._along_weights = sum((slope * (layer @ values)).sum(0) for layer, (slope, values) in layers)

    def step(self, decay: float, damping: float) -> Array:
        shrink = decay / (decay + damping)
        dual = dpotrs(self._factor(decay + damping), self._errors + shrink * self._along_weights, lower=1)[0]
        pulls = [((slope * dual) @ values.T).ravel() for slope, values in self._blocks]
        return np.concatenate(pulls) - shrink * self._weights


def _products(values: Array) -> Array:
    # Without the copy NumPy takes its symmetric route, which is slower for so few units.
    return values.T @ values.copy()


def smaller_form(network: Network) -> Linearised:
    return ByRows(network) if network.inputs.shape[1] < network.size else ByWeights(network)


@dataclass(frozen=True)
class Posterior:
    """The most probable weights, and what the evidence says of the decay and the noise."""

    weights: Array
    gamma: float
    alpha: float
    beta: float
    epochs: int


def first_weights(network: Network, random_state: Any) -> Array:
    """Small weights, with each layer's biases spread out so that no two units start alike."""
    weights = check_random_state(random_state).normal(0.0, 0.3, network.size)
    layers = network.layers(weights)
    for layer in layers:
        layer /= np.sqrt(layer.shape[1])
    for layer in layers[:-1]:
        layer[:, -1] = np.linspace(-1.0, 1.0, len(layer))
    return weights


def first_decay(network: Network, y: Array) -> float:
    """The decay of the first steps, which grows with the share of the target that a plane explains.

    A strong decay leaves few minima, so that different starting weights end in the same one. But only a
    trend keeps small weights alive under it: without one they all shrink to zero, and stay there.
    """
    inputs = network.inputs.T
    unexplained = float(np.var(y - inputs @ np.linalg.lstsq(inputs, y, rcond=None)[0]) / np.var(y))
    return float(_FIRST_DECAY_OF_PLANE * (_FIRST_DECAY_WITHOUT_TREND / _FIRST_DECAY_OF_PLANE) ** unexplained)


def train(form: Linearised, y: Array, weights: Array, epochs: int, tol: float, cap: float) -> Posterior:
    """Minimise Ed + decay Ew, where decay is alpha / beta and follows the evidence after each step."""
    network, rows = form.network, len(y)
    output, fed = network.forward(weights)
    errors = y - output
    misfit, size = float(errors @ errors), float(weights @ weights)
    if not np.isfinite(misfit + size):
        raise np.linalg.LinAlgError("its error is not finite")
    form.move_to(weights, fed, errors)
    decay, damping, epoch, calm = first_decay(network, y), 1.0, 0, 0
    while epoch < epochs and calm < _CALM_STEPS and damping < _MOST_DAMPING:
        tried = weights + form.step(decay, damping)
        output, fed = network.forward(tried)
        errors = y - output
        new_misfit, new_size = float(errors @ errors), float(tried @ tried)
        gain = 1.0 - (new_misfit + decay * new_size) / (misfit + decay * size)
        if not gain > 0.0:
            damping *= 4.0
            continue
        weights, misfit, size, damping, epoch = tried, new_misfit, new_size, damping / 2.0, epoch + 1
        form.move_to(weights, fed, errors)
        if epoch > _WARM_UP:
            gamma = form.gamma(decay)
            odds = gamma / (rows - gamma)
            # The second term is the larger only where gamma would pass `cap` per row, and holds it there.
            wanted = odds * max(misfit / max(size, _TINY), decay * (1.0 - cap) / cap)
            wanted = min(max(wanted, _LEAST_DECAY_PER_ROW * rows), _MOST_DECAY)
            calm = calm + 1 if gain < tol and abs(wanted / decay - 1.0) < 10.0 * tol else 0
            decay = wanted
    gamma = max(form.gamma(decay), 0.0)
    # This is (rows - gamma) / (2 Ed) where the evidence settles, and stays finite for an exact fit.
    beta = rows / (2.0 * (misfit + decay * size))
    return Posterior(weights, gamma, decay * beta, beta, epoch)


@dataclass(eq=False, repr=False)
class BayesianNet(RegressorMixin, allowed.Checked):
    """Tanh layers and a linear output, trained by Levenberg-Marquardt on beta Ed + alpha Ew.

    One alpha serves all weights, so each feature and the target are mapped to [-1, 1] inside; `alpha_` and
    `beta_` are in those units. `gamma_` is the effective number of parameters. Training ends after `epochs`
    steps, or after three in a row that lower the objective by less than the share `tol` and move
    alpha / beta by less than ten times that.

    With about as many weights as rows, or more, the evidence often runs away to a net that passes through
    every row. So the decay is kept high enough that gamma settles at no more than `gamma_cap` per row.
    """

    hidden: Annotated[int | Sequence[int], _HIDDEN] = (5,)
    _: KW_ONLY
    epochs: allowed.Count = 300
    tol: allowed.NotNegative = 1e-4
    gamma_cap: allowed.Share = 0.5
    output_bias: Annotated[bool, allowed.Values("true or false", allowed.is_flag)] = True
    random_state: Annotated[Any, _RANDOM_STATE] = 0

    def fit(self, X: Any, y: Any) -> Self:
        self.check_param_values()
        if (shape := np.asarray(y).shape)[1:] not in ((), (1,)):
            raise ValueError(f"A Bayesian network predicts one target, but y has the shape {shape}.")
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        y = y.astype(np.float64)
        self.x_range_, self.y_range_ = _Range.of(X), _Range.of(y)
        network = self._network(X)
        if self.y_range_.half == 0.0:
            posterior = Posterior(np.zeros(network.size), 0.0, 0.0, 0.0, 0)
        else:
            form, start = smaller_form(network), first_weights(network, self.random_state)
            try:
                posterior = train(form, self.y_range_.scaled(y), start, self.epochs, self.tol, self.gamma_cap)
            except np.linalg.LinAlgError as error:
                raise ValueError(f"The Bayesian network diverged: {error}. Try fewer units.") from error
        self.weights_, self.n_iter_ = posterior.weights, posterior.epochs
        self.gamma_, self.alpha_, self.beta_ = posterior.gamma, posterior.alpha, posterior.beta
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self, "weights_")
        X = validate_data(self, X, dtype=np.float64, reset=False)
        output, _ = self._network(X).forward(self.weights_)
        return self.y_range_.middle + self.y_range_.half * output

    def details(self) -> dict[str, Any]:
        return {
            "gamma": self.gamma_,
            "alpha": self.alpha_,
            "beta": self.beta_,
            "weight_count": len(self.weights_),
            "epochs": self.n_iter_,
        }

    def seconds_per_cell(self) -> float:
        return 3e-6 * float(np.sqrt(np.sum(self.hidden)))

    def _network(self, X: Array) -> Network:
        return Network(self.x_range_.scaled(X), allowed.widths(self.hidden), self.output_bias)


@dataclass(frozen=True)
class _Range:
    """Maps the training range to [-1, 1]. A constant column teaches nothing, so it is always zero."""

    middle: Array
    half: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        low, high = values.min(axis=0) / 2.0, values.max(axis=0) / 2.0
        return cls(high + low, high - low)

    def scaled(self, values: Array) -> Array:
        return (values - self.middle) / np.where(self.half > 0.0, self.half, np.inf)
