"""Every kind of model that is made of other models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Combiner:
    name: str
    summary: str
    estimator: str
    keys: tuple[str, ...] = ()
    """The keys of its entry, besides `kind`, `of` and `vary`. Each is an argument of the class."""


COMBINERS = {
    combiner.name: combiner
    for combiner in (
        Combiner(
            "stacking",
            "A meta-model that learns from its members' out-of-fold predictions.",
            "specc.estimators.Stack",
            ("meta", "passthrough", "folds"),
        ),
        Combiner("average", "The plain mean of its members.", "specc.estimators.Average"),
        Combiner(
            "restarts",
            "One model's tuned settings, trained from many seeds.",
            "specc.estimators.Restarts",
            ("count", "keep"),
        ),
    )
}

META_MODELS = ("ridge", "linear", "lasso", "elastic_net", "non_negative")
