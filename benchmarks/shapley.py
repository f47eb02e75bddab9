"""The time and the error of each route to Shapley values, for models of stored runs.

Usage: python benchmarks/shapley.py STUDY:MODEL ...   in a project that has run those studies.
"""

import sys
import time
from unittest.mock import patch

import numpy as np

from specc.api.results import run_to_use
from specc.estimators.training import outputs_of
from specc.fitting.rows import Rows
from specc.prediction import shapley
from specc.prediction.background import BACKGROUND_ROWS, background_of
from specc.prediction.final_model import train_final
from specc.prediction.stored_model import training_again
from specc.program.raw_inputs import RawInputs

ROWS = 20


def explained(final, inputs, exact_inputs, structure=False):
    """The values of some of the study's rows, and the processor's milliseconds for each."""

    def predict(rows):
        return outputs_of(final.fitted, Rows(inputs.with_features(rows)[0])).as_matrix()

    known, random = inputs.frame(), np.random.default_rng(0)
    background, rows = (known[random.permutation(len(known))[:n]] for n in (BACKGROUND_ROWS, ROWS))
    route = shapley.by_structure if structure else lambda *_: None
    with patch.multiple(shapley, EXACT_INPUTS=exact_inputs, by_structure=route):
        explainer = shapley.Explainer(final.fitted, inputs, predict, background, random)
    start = time.process_time()
    values = explainer.values(rows, predict(rows))
    return values, (time.process_time() - start) / ROWS * 1000


def compare(final, inputs):
    exact, milliseconds = explained(final, inputs, 20)
    print(f"  {len(inputs.names)} inputs, every coalition: {milliseconds:.0f} ms a row")
    routes = {"random orders": explained(final, inputs, 0)}
    if shapley.by_structure(final.fitted, inputs, inputs.frame().head(BACKGROUND_ROWS)):
        routes["structure"] = explained(final, inputs, 0, structure=True)
    for name, (values, milliseconds) in routes.items():
        error = np.abs(values - exact).mean() / np.abs(exact).mean()
        print(f"    {name}: {milliseconds:.0f} ms a row, off by {error:.1e} of the mean absolute value")


def against_all_rows(final, inputs):
    """What is lost by a background of few rows."""

    def predict(rows):
        return outputs_of(final.fitted, Rows(inputs.with_features(rows)[0])).as_matrix()

    def against(background):
        explainer = shapley.Explainer(final.fitted, inputs, predict, background, np.random.default_rng(0))
        return explainer.values(rows, predict(rows)), explainer.base

    known = inputs.frame()
    rows = known[np.random.default_rng(0).permutation(len(known))[:10]]
    exact, mean = against(known)
    for seed in range(3):
        values, base = against(background_of(known, predict, np.random.default_rng(seed)))
        error, shift = np.abs(values - exact).mean() / np.abs(exact).mean(), np.abs(base / mean - 1).max()
        print(f"  against all {len(known)} rows: values off by {error:.1%}, and the base by {shift:.2%}")


if __name__ == "__main__":
    for study, model in (argument.split(":") for argument in sys.argv[1:]):
        with training_again(run_to_use(study, "."), model, 1) as (program, _):
            final = train_final(program.study, program.models, model)
            print(f"{study}, {model}")
            against_all_rows(final, RawInputs(final.loaded, final.columns))
            for alter, given in (("inputs", ()), ("features", final.columns)):
                print(f"{study}, {model}, alter: {alter}")
                compare(final, RawInputs(final.loaded, final.columns, given))
