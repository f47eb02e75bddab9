"""A library's warning in the spec's terms: what happened, what it means, and which key to change."""

import re
from collections.abc import Iterable

from specc.catalogue.kinds import COMBINERS

_UNFINISHED = "so the scores may be worse than those of a finished fit."
_SCALE = "Check that `normalizations` scale the features."
_BOUND = r"parameter \S*%s is close to the specified %s bound"
_UNUSED = "the kernel has no use for some inputs or terms. The scores stand."
_STALLED = "lbfgs failed to converge"

_OF_PROCESSES = {
    _STALLED: "the tuning of the kernel stalled, so a better kernel may exist. "
    "Raise `n_restarts_optimizer` in {params}."
}
# The first pattern that is found decides. A number in braces stands for one of its groups.
_MEANINGS = {
    _BOUND % ("length_scale", "upper"): _UNUSED,
    _BOUND % ("length_scale", "lower"): "the kernel takes rows that barely differ for unrelated, so it may "
    "predict little but the mean for new rows. Check that `normalizations` scale the features.",
    _BOUND % ("noise_level", "lower"): "the kernel found almost no noise, so the fit follows its training "
    "rows closely. If the target is a number with scatter, raise `alpha` in {params}.",
    _BOUND % ("noise_level", "upper"): "the kernel takes nearly all of the target for noise, so it has "
    "learned little. Check that `normalizations` scale the target.",
    _BOUND % ("(?:constant_value|sigma_0)", "lower"): _UNUSED,
    r"parameter \S*?([a-z][a-z0-9]*(?:_[a-z0-9]+)*) is close to the specified (\w+) bound": "the kernel's "
    "`{0}` reached its {1} bound, so a better fit may lie beyond. Check that `normalizations` scale the "
    "features and the target, or widen the bound in the generated code.",
    "Objective did not converge|coef_ did not converge": f"the coefficients had not settled, {_UNFINISHED} "
    "Raise `max_iter` in {params}, or strengthen the penalty.",
    "Solver terminated early|Liblinear failed to converge": f"the solver stopped early, {_UNFINISHED} "
    f"Raise `max_iter` or lower `C` in {{params}}. {_SCALE}",
    r"Stochastic Optimizer: Maximum iterations \((\d+)\)": "the network was still learning after {0} epochs, "
    f"{_UNFINISHED} Raise `max_iter` or `learning_rate_init` in {{params}}.",
    rf"{_STALLED}.*max_iter=|newton-cg failed to converge|Maximum number of iterations? reached": "the "
    f"solver ran out of iterations, {_UNFINISHED} Raise `max_iter` in {{params}}. {_SCALE}",
    _STALLED: f"the solver stalled, {_UNFINISHED} {_SCALE}",
    "With alpha=0, this algorithm": "with no penalty this solver is unreliable. Raise `alpha` in {params}, "
    "or use the `kind` `linear`.",
    "[Ii]ll-conditioned matrix|Singular matrix in solving": "some features or rows nearly repeat others, so "
    "the fit is sensitive to rounding. Raise `alpha` in {params}, or leave such `features` out.",
    "Variables are collinear|covariance matrix of class .* not full rank": "some features follow from "
    "others, so their coefficients mean little. Leave them out of `features`.",
    r"n_quantiles \((\d+)\) is greater than": "there are fewer training rows than the {0} quantiles asked "
    "for, so each row is one. The scores stand. Lower `n_quantiles` under `steps`.",
    r"n_neighbors \((\d+)\) is greater than": "there are too few training rows for {0} neighbours, so all "
    "rows are used. Lower `n_neighbors` where `params` or `steps` gives it.",
    r"n_neighbors = (\d+), n_samples_fit = (\d+)": "a fit has {1} training rows, too few for {0} neighbours. "
    "Lower `n_neighbors` in {params} or `search`.",
    r"k=(\d+) is greater than n_features": "there are fewer than {0} features to keep, so all are kept. "
    "Lower `k` under `steps`.",
    "Bins whose width are too small": "a feature has too few distinct values for its bins, so it gets fewer. "
    "Lower `n_bins` under `steps`.",
    r"Features \[.*\] are constant": "some features have one value in the training rows, and so say "
    "nothing. The scores stand. Leave them out of `features`.",
    "Got `batch_size` less than 1 or larger": "a batch is larger than the training rows, so each step uses "
    "them all. Lower `batch_size` in {params}.",
    "[yY] residual is constant": "fewer components already fit the training rows exactly, so the rest add "
    "nothing. Lower `n_components` in {params}.",
    "do not have OOB scores": "there are too few trees for an out-of-bag score, which no result uses. "
    "Remove `oob_score` from {params}.",
    "is not well-defined with less than|is ill-defined|test scores are non-finite|Only one class is present"
    "|least populated class in y has only": "the estimator's own inner folds are too small to score, so "
    "what it chose by them is unreliable. Lower `cv` in {params}, or tune it with `search`.",
    r"Parameters: \{ (.*?) \} are not used": "the library ignored {0}. Correct or remove that in {params}.",
}


def in_spec_terms(warnings: Iterable[str], kind: str = "") -> list[str]:
    """Each different warning of a model of this kind, once. An unknown one keeps the library's words."""
    meanings = [
        *(_OF_PROCESSES.items() if re.search("(?i)gaussian_?process", kind) else ()),
        *_MEANINGS.items(),
    ]
    params = "the `params` of the model inside" if kind in COMBINERS else "`params`"
    said: dict[str, str] = {}
    for warning in dict.fromkeys(warnings):
        # A combiner says which member it left out, and gives the library's words as the cause.
        member, left_out, text = " ".join(warning.split()).rpartition(" is left out: ")
        for pattern, meaning in meanings:
            if found := re.search(pattern, text):
                text = meaning.format(*found.groups(), params=params)
                break
        # The same warning comes with other figures in each split.
        said.setdefault(member + re.sub(r"\b\d[\d.]*(e[-+]?\d+)?", "", text), member + left_out + text)
    return list(said.values())
