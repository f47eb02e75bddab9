"""specs/mix_strength.yaml as a NumPy script, with Levenberg-Marquardt in its weights x weights form."""

import json
from itertools import pairwise, product

import numpy as np
from _stored import splits
from joblib import Parallel, delayed
from scipy.linalg import cho_factor, cho_solve
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error as rmse

FEATURES = [
    "has_fly_ash",
    "binder",
    "water_binder",
    "fume_cement",
    "sand_binder",
    "plasticizer_binder",
    "coarse_binder",
    "recycled_share",
    "log_age",
]


def unpack(w, shapes):
    layers, at = [], 0
    for units, fed in shapes:
        layers.append(w[at : at + units * fed].reshape(units, fed))
        at += units * fed
    return layers


def forward(layers, X):
    ones = np.ones((len(X), 1))
    fed = [np.hstack([X, ones])]
    for layer in layers[:-1]:
        fed.append(np.hstack([np.tanh(fed[-1] @ layer.T), ones]))
    return fed[-1] @ layers[-1][0], fed


def jacobian(layers, fed):
    blocks, delta = [fed[-1]], np.ones((len(fed[0]), 1))
    for i in range(len(layers) - 1, 0, -1):
        delta = (delta @ layers[i][:, :-1]) * (1 - fed[i][:, :-1] ** 2)
        blocks.append((delta[:, :, None] * fed[i - 1][:, None, :]).reshape(len(delta), -1))
    return np.hstack(blocks[::-1])


def train(X, y, hidden, seed, epochs=300, tol=1e-4):
    shapes = [(units, fed + 1) for fed, units in pairwise([X.shape[1], *hidden, 1])]
    w = np.random.RandomState(seed).normal(0, 0.3, sum(units * fed for units, fed in shapes))
    layers = unpack(w, shapes)
    for layer in layers:
        layer /= np.sqrt(layer.shape[1])
    for layer in layers[:-1]:
        layer[:, -1] = np.linspace(-1, 1, len(layer))
    output, fed = forward(layers, X)
    errors, J = y - output, jacobian(layers, fed)
    H, identity = J.T @ J, np.eye(len(w))
    unexplained = np.var(y - fed[0] @ np.linalg.lstsq(fed[0], y, rcond=None)[0]) / np.var(y)
    decay, damping, epoch, calm = 0.5 * 0.02**unexplained, 1.0, 0, 0
    while epoch < epochs and calm < 3 and damping < 1e10:
        factor = cho_factor(H + (decay + damping) * identity, check_finite=False)
        tried = w + cho_solve(factor, errors @ J - decay * w, check_finite=False)
        output, fed = forward(unpack(tried, shapes), X)
        Ed, Ew = (y - output) @ (y - output), tried @ tried
        gain = 1 - (Ed + decay * Ew) / (errors @ errors + decay * (w @ w))
        if not gain > 0:
            damping *= 4
            continue
        w, errors, damping, epoch = tried, y - output, damping / 2, epoch + 1
        J = jacobian(unpack(w, shapes), fed)
        H = J.T @ J
        if epoch > 10:
            gamma = len(w) - decay * np.trace(np.linalg.inv(H + decay * identity))
            wanted = min(max(gamma / (len(y) - gamma) * max(Ed / Ew, decay), 1e-10 * len(y)), 1e10)
            calm = calm + 1 if gain < tol and abs(wanted / decay - 1) < 10 * tol else 0
            decay = wanted
    return unpack(w, shapes)


def fit_predict(X, y, X_new, hidden, seed):
    middle, half = (X.max(0) + X.min(0)) / 2, np.where(np.ptp(X, 0) > 0, np.ptp(X, 0) / 2, np.inf)
    y_middle, y_half = (y.max() + y.min()) / 2, np.ptp(y) / 2
    layers = train((X - middle) / half, (y - y_middle) / y_half, hidden, seed)
    return y_middle + y_half * forward(layers, (X_new - middle) / half)[0]


def validate(X, y, folds, hidden, seed):
    return np.mean([rmse(y[held], fit_predict(X[fit], y[fit], X[held], hidden, seed)) for fit, held in folds])


def main():
    ((rows, test, folds),) = splits()
    X, X_test = (part[FEATURES].cast(float).to_numpy() for part in (rows, test))
    y, folds = rows["strength"].to_numpy(), list(folds.split())
    layouts = [layout for depth in (1, 2) for layout in product(range(4, 13), repeat=depth)]
    with Parallel(n_jobs=-1) as parallel:
        scores = parallel(delayed(validate)(X, y, folds, layout, 0) for layout in layouts)
        best = layouts[np.argmin(scores)]
        by_seed = [min(scores), *parallel(delayed(validate)(X, y, folds, best, s) for s in range(1, 50))]
        finals = parallel(delayed(fit_predict)(X, y, X_test, best, seed) for seed in range(50))
    predictions = {
        "linear": LinearRegression().fit(X, y).predict(X_test),
        "bayesian_net": finals[0],
        "best_seed": finals[np.argmin(by_seed)],
        "all_seeds": np.mean(finals, axis=0),
    }
    print(json.dumps({name: rmse(test["strength"], values) for name, values in predictions.items()}))


if __name__ == "__main__":
    main()
