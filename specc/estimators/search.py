"""Tuning a single model on validation folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from specc.estimators.stages import Stage
from specc.estimators.training import (
    Composite,
    FitError,
    Trained,
    Trial,
    columns_read,
    fold_fits,
    folds_of,
    outputs_of,
    succeeded,
    with_params,
)
from specc.fitting.fit import Failure, Fit, Outcome
from specc.fitting.rows import Rows
from specc.fitting.session import fit_many
from specc.scoring.contest import Contest
from specc.scoring.outputs import Outputs
from specc.scoring.validation import Validation


class Search(Composite):
    """Fits the candidate with the best mean score. Ties go to the earlier; one that fails cannot win."""

    def __init__(self, estimator: Any, stages: Sequence[Stage], validation: Validation) -> None:
        self.estimator = estimator
        self.stages = stages
        self.validation = validation

    def learn(self, rows: Rows) -> Trained:
        folds = folds_of(rows, self.validation)
        (stage,) = self.stages
        settings = stage.candidates(self.validation.seed)
        candidates = [with_params(self.estimator, params) for params in settings]
        flat = fit_many(
            [fit for candidate in candidates for fit in fold_fits(candidate, rows, self.validation)]
        )
        results = [flat[at : at + len(folds)] for at in range(0, len(flat), len(folds))]
        outputs = {
            number: [outcome.outputs for outcome in succeeded(result)]
            for number, result in enumerate(results)
            if not any(isinstance(item, Failure) for item in result)
        }
        if not outputs:
            fold, failure = next((k, item) for k, item in enumerate(results[0]) if isinstance(item, Failure))
            raise FitError(
                f"every candidate of its search failed; the first, in fold {fold}, with {failure.reason}"
            )
        contest = Contest(self.validation.scorer, [fold.held.y for fold in folds], list(outputs.values()))
        winner = list(outputs)[contest.ranking()[0]]
        values = dict(zip(outputs, contest.values, strict=True))
        trials = [
            Trial(
                0,
                number,
                params,
                values.get(number, [np.nan] * len(folds)),
                [item.reason if isinstance(item, Failure) else None for item in results[number]],
                number == winner,
            )
            for number, params in enumerate(settings)
        ]
        (final,) = succeeded(fit_many([Fit(candidates[winner], rows)]))
        self.best_params_, self.best_estimator_ = settings[winner], final.model
        seconds = final.seconds + sum(item.seconds for item in flat if isinstance(item, Outcome))
        return Trained(
            self, contest.held_out(), candidates[winner], outputs[winner], seconds, final.warnings, trials
        )

    def outputs(self, rows: Rows) -> Outputs:
        return outputs_of(self.best_estimator_, rows)

    def reads(self) -> list[str] | None:
        return columns_read([self.estimator])
