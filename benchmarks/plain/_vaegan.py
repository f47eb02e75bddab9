"""The conditional VAEGAN as one would write it with torch.nn, for curves of 256 points."""

import math

import numpy as np
import torch
from scipy.stats import linregress
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler
from torch import nn
from torch.nn.functional import softplus
from torch.nn.utils.parametrizations import spectral_norm
from torch.nn.utils.parametrize import cached
from torch.optim.swa_utils import AveragedModel


def convolutions(channels):
    layers = []
    for above, below in (channels, 16), (16, 32), (32, 64):
        layers += [spectral_norm(nn.Conv2d(above, below, 4, 2, 1)), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Flatten())


def gaussian(outputs):
    mean, spread = outputs.chunk(2, dim=1)
    return mean, softplus(spread) + 1e-3


def distance(curves, others):
    return (curves - others).square().sum() / len(curves)


class Generator(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.condition, self.noise, self.joined = (
            nn.Linear(inputs, 256),
            nn.Linear(100, 256),
            nn.Linear(512, 2048),
        )
        self.up1, self.up2 = nn.ConvTranspose2d(128, 32, 4, 2, 1), nn.ConvTranspose2d(32, 16, 4, 2, 1)
        self.up3 = nn.ConvTranspose2d(16, 1, 3, 1, 1)

    def forward(self, noise, condition):
        embedded = torch.cat([self.condition(condition), self.noise(noise)], dim=1).relu()
        image = self.joined(embedded).relu().view(-1, 128, 4, 4)
        return self.up3(self.up2(self.up1(image).relu()).relu()).tanh()


class Discriminator(nn.Module):
    def __init__(self, inputs, dropout):
        super().__init__()
        self.condition, self.down, self.drop = nn.Linear(inputs, 2048), convolutions(9), nn.Dropout(dropout)
        self.dense = nn.Sequential(nn.Linear(256, 128), nn.LeakyReLU(0.2), nn.Linear(128, 1))

    def forward(self, curves, condition):
        stacked = torch.cat([curves, self.condition(condition).view(-1, 8, 16, 16)], dim=1)
        return self.dense(self.drop(self.down(stacked)))


class Encoder(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.down, leaky = convolutions(1), nn.LeakyReLU(0.2)
        self.dense = nn.Sequential(
            nn.Linear(256, 128), leaky, nn.Linear(128, 128), leaky, nn.Linear(128, 2 * inputs)
        )
        self.head = nn.Sequential(nn.Linear(256, 128), leaky, nn.Linear(128, 2 * inputs))


class PlainGame:
    """Each curve is generated once a step, and the discriminator learns from it detached."""

    def __init__(self, model, inputs):
        self.model = model
        self.generator, self.encoder = Generator(inputs), Encoder(inputs)
        self.discriminator = Discriminator(inputs, model.dropout)
        self.generator_adam, self.discriminator_adam, self.encoder_adam = (
            torch.optim.Adam(network.parameters(), rate, betas=(0.5, 0.999))
            for network, rate in [
                (self.generator, model.learning_rate),
                (self.discriminator, model.discriminator_learning_rate),
                (self.encoder, model.encoder_learning_rate),
            ]
        )

    def step(self, curves, conditions, others, noise, jitter):
        model, judge, encoder = self.model, self.discriminator, self.encoder
        with cached():
            mean, deviation = gaussian(encoder.dense(encoder.down(curves)))
            estimates = mean + deviation * jitter
            fakes, rebuilt = self.generator(noise, conditions), self.generator(noise, estimates)
            centre, spread = gaussian(encoder.head(encoder.down(fakes)))
            real, fake = judge(curves, estimates.detach()), judge(fakes.detach(), conditions)
            judged = {"real_or_fake": (softplus(-real) + softplus(fake)).mean()}
            if model.mismatch:
                judged["mismatch"] = (
                    softplus(-judge(curves, conditions)) + softplus(judge(curves, others))
                ).mean()
        self.discriminator_adam.zero_grad()
        (judged["real_or_fake"] + model.mismatch * judged.get("mismatch", 0)).backward()
        self.discriminator_adam.step()

        with cached():
            adversarial = (softplus(-judge(fakes, conditions)) + softplus(judge(curves, estimates))).mean()
        terms = {
            "adversarial": adversarial,
            "reconstruction": distance(rebuilt, curves) + distance(rebuilt, fakes),
            "kl": ((mean**2 + deviation**2 - 1) / 2 - deviation.log()).sum(dim=1).mean(),
            "information": (((conditions - centre) / spread) ** 2 / 2 + spread.log()).sum(dim=1).mean(),
            "paired": distance(fakes, curves),
        }
        self.generator_adam.zero_grad()
        self.encoder_adam.zero_grad()
        sum(getattr(model, name) * term for name, term in terms.items()).backward()
        self.generator_adam.step()
        self.encoder_adam.step()
        return {name: term.item() for name, term in (judged | terms).items()}


class PlainVaegan(RegressorMixin, BaseEstimator):
    def __init__(
        self,
        mismatch=0.5,
        paired=1.0,
        adversarial=1.0,
        reconstruction=0.1,
        kl=0.01,
        information=0.1,
        epochs=120,
        batch_size=32,
        learning_rate=2e-4,
        discriminator_learning_rate=2e-4,
        encoder_learning_rate=1e-4,
        dropout=0.3,
        averaging=0.25,
        rank_inputs="auto",
        smooth="auto",
        random_state=0,
    ):
        self.mismatch = mismatch
        self.paired = paired
        self.adversarial = adversarial
        self.reconstruction = reconstruction
        self.kl = kl
        self.information = information
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.discriminator_learning_rate = discriminator_learning_rate
        self.encoder_learning_rate = encoder_learning_rate
        self.dropout = dropout
        self.averaging = averaging
        self.rank_inputs = rank_inputs
        self.smooth = smooth
        self.random_state = random_state

    def fit(self, X, y):
        torch.manual_seed(self.random_state)
        ranked = self.paired > 0 if self.rank_inputs == "auto" else self.rank_inputs
        ranks = make_pipeline(QuantileTransformer(n_quantiles=min(len(X), 100)), StandardScaler())
        self.inputs_ = (ranks if ranked else FunctionTransformer()).fit(X)
        self.centre_, self.scale_ = (y.max() + y.min()) / 2, np.ptp(y) / 1.8
        curves = torch.tensor((y - self.centre_) / self.scale_, dtype=torch.float32).view(len(y), 1, 16, 16)
        conditions = torch.tensor(self.inputs_.transform(X), dtype=torch.float32)
        game = PlainGame(self, X.shape[1])
        self.generator_ = AveragedModel(game.generator)
        for epoch in range(self.epochs):
            order = torch.randperm(len(X))
            for rows, others in zip(
                order.split(self.batch_size), order.roll(1).split(self.batch_size), strict=True
            ):
                noise, jitter = torch.randn(len(rows), 100), torch.randn(len(rows), X.shape[1])
                game.step(curves[rows], conditions[rows], conditions[others], noise, jitter)
            if self.epochs - epoch <= max(1, math.ceil(self.averaging * self.epochs)):
                self.generator_.update_parameters(game.generator)
        self.components_ = None
        if self.paired > 0 if self.smooth == "auto" else self.smooth:
            generated, components = self.predict(X), PCA().fit(y)
            pairs = zip(components.transform(generated).T, components.transform(y).T, strict=True)
            self.slopes_ = np.clip([linregress(given, wanted).slope for given, wanted in pairs], 0, 1)
            self.offsets_ = components.transform(generated).mean(axis=0)
            self.components_, self.ends_ = components, (y.min(), y.max())
        return self

    @torch.no_grad()
    def predict(self, X):
        conditions = torch.tensor(self.inputs_.transform(X), dtype=torch.float32)
        noises = torch.randn(16, 100, generator=torch.Generator().manual_seed(self.random_state))
        curves = torch.stack([self.generator_(noise.expand(len(X), -1), conditions) for noise in noises])
        mean = curves.mean(dim=0).flatten(1).double().numpy() * self.scale_ + self.centre_
        if self.components_ is None:
            return mean
        scores = (self.components_.transform(mean) - self.offsets_) * self.slopes_
        return self.components_.inverse_transform(scores).clip(*self.ends_)
