"""Validation fits that keep their models, so that prediction intervals need not fit them again.

Such a fit is asked for without its held rows. It then has the key that `fold_model` looks up later.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from specc.fitting.fit import Failure, Fit, FitResult, outputs_from, traits_of
from specc.fitting.rows import Rows
from specc.fitting.session import fit_many
from specc.fitting.threads import side_by_side
from specc.splits.folds import Validation


def keep_fold_models(rows: Rows, validation: Validation) -> None:
    """Must come before anything is trained on these rows. It changes no result."""
    rows.once(("keeps fold models", validation), lambda: True)


def as_asked(fits: Sequence[Fit], rows: Rows, validation: Validation) -> list[Fit]:
    """The fits that `validation_results` asks for. Networks keep their held rows, which shape their batch."""
    if not rows.once(("keeps fold models", validation), lambda: False):
        return list(fits)
    return [fit if traits_of(fit.estimator, len(rows)).batch else replace(fit, held=None) for fit in fits]


def validation_results(fits: Sequence[Fit], rows: Rows, validation: Validation) -> list[FitResult | Failure]:
    """What `fit_many` gives for fits on the folds of `rows`, or on all of them."""
    asked = as_asked(fits, rows, validation)
    if np.ndim(rows.y) > 1 and any(fit.held for fit in fits) and not any(fit.held for fit in asked):
        # A forest holds a curve in every node, so each model is let go once it has predicted.
        return side_by_side(lambda at: _with_outputs(fits[at], *fit_many([asked[at]])), range(len(fits)))
    return list(map(_with_outputs, fits, fit_many(asked)))


def _with_outputs(fit: Fit, result: FitResult | Failure) -> FitResult | Failure:
    if isinstance(result, Failure) or not fit.held or result.outputs is not None:
        return result
    held = fit.held.narrowed(traits_of(fit.estimator, len(fit.rows)).columns)
    try:
        return replace(result, outputs=outputs_from(result.model, held.X), model=None)
    except Exception as error:
        return Failure.of(error)
