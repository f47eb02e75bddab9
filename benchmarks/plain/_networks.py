"""A multilayer perceptron as a scikit-learn estimator: one torch loop per network."""

from itertools import pairwise

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from torch import nn

ACTIVATIONS = {
    "sigmoid": nn.Sigmoid,
    "swish": nn.SiLU,
    "elu": nn.ELU,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "tanh": nn.Tanh,
}


class _Network(BaseEstimator):
    def __init__(
        self, hidden=(100,), activation="relu", epochs=200, batch_size=32, learning_rate=0.001, random_state=0
    ):
        self.hidden = hidden
        self.activation = activation
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _train(self, X, targets, outputs, loss):
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        torch.manual_seed(self.random_state)
        X = torch.tensor(X, dtype=torch.float32)
        sizes, layers = [X.shape[1], *self.hidden], []
        for inputs, units in pairwise(sizes):
            layers += [nn.Linear(inputs, units), ACTIVATIONS[self.activation]()]
        self.module_ = nn.Sequential(*layers, nn.Linear(sizes[-1], outputs))
        adam = torch.optim.Adam(self.module_.parameters(), self.learning_rate, fused=True)
        for _ in range(self.epochs):
            order = torch.randperm(len(X))
            batches = zip(X[order].split(self.batch_size), targets[order].split(self.batch_size), strict=True)
            for batch, wanted in batches:
                adam.zero_grad()
                loss(self.module_(batch), wanted).backward()
                adam.step()
        return self

    @torch.no_grad()
    def _outputs(self, X):
        return self.module_(torch.tensor(X, dtype=torch.float32)).double()


class TorchRegressor(RegressorMixin, _Network):
    def fit(self, X, y):
        return self._train(X, torch.tensor(y, dtype=torch.float32)[:, None], 1, nn.functional.mse_loss)

    def predict(self, X):
        return self._outputs(X)[:, 0].numpy()


class TorchClassifier(ClassifierMixin, _Network):
    """It weighs the classes as `class_weight="balanced"` does."""

    def fit(self, X, y):
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        weights = torch.tensor(counts.mean() / counts, dtype=torch.float32)
        loss = nn.CrossEntropyLoss(weights, reduction="sum")
        return self._train(X, torch.tensor(codes), len(counts), lambda out, to: loss(out, to) / len(to))

    def predict_proba(self, X):
        return self._outputs(X).softmax(1).numpy()

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
