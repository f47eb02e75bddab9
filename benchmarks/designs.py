"""The search for the front of `low_carbon`, in specs/mix_design.yaml, against a plain pymoo script.

The script runs pymoo's NSGA-II, as its documentation shows, and predicts one design at a time with plain
scikit-learn models. Both sides get the same models, ranges and conditions. The script has no intervals and
no domain, so the goal is `strength` itself and specc may extrapolate. The script stops as soon as all the
designs that it has tried hold the hypervolume of the few that specc returns, which it could not know,
or else after three times specc's time. Training is not timed. Times are of the processor.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from moocore import hypervolume
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import ElementwiseProblem
from threadpoolctl import threadpool_limits

import specc
from specc.prediction.designs.answer import answer
from specc.prediction.final_model import train_final
from specc.program.folder import program_in

SPEC = Path(__file__).parent.parent / "specs" / "mix_design.yaml"
TARGETS = ["strength", "slump"]
DENSITIES = np.array([3150, 2900, 2300, 1000, 1200, 2600, 2600])
CO2 = np.array([0.9, 0.08, 0.01, 0, 1.5, 0, 0])
CORNER = [360, -15]
PATIENCE = 3


class Mix(ElementwiseProblem):
    def __init__(self, strength, slump, rows):
        super().__init__(n_var=7, n_obj=2, n_ieq_constr=3, xl=rows.min(axis=0), xu=rows.max(axis=0))
        self.strength, self.slump = strength, slump

    def _evaluate(self, x, out, *args, **kwargs):
        features, volume = np.append(x, x[3] / x[:3].sum())[None], (x / DENSITIES).sum()
        out["F"] = [x @ CO2, -self.strength(features)]
        out["G"] = [(0.99 - volume) * 100, (volume - 1.01) * 100, (15 - self.slump(features)) / 5]


def script(problem, goal, seconds, seed):
    """The hypervolume that it reached, and the time that it took."""
    algorithm, costs, reached = NSGA2(pop_size=100).setup(problem, seed=seed), np.empty((0, 2)), 0
    began = time.process_time()
    while reached < goal and time.process_time() - began < seconds:
        offspring = algorithm.ask()
        algorithm.evaluator.eval(problem, offspring)
        algorithm.tell(infills=offspring)
        costs = np.vstack([costs, offspring.get("F")[(offspring.get("G") <= 0).all(axis=1)]])
        reached = hypervolume(costs, ref=CORNER) if len(costs) else 0
    return reached, time.process_time() - began


def plain(final):
    """The library's own fitted model, with NumPy for the scaling that specc puts around it."""
    rows, model = final.loaded.table.frame.select(final.columns), final.fitted.estimator_
    scaled, predicted = np.asarray(final.fitted.preparation_.inputs(rows)), final.fitted.predict(rows)
    slopes, shifts = np.transpose([np.polyfit(*pair, 1) for pair in zip(rows, scaled.T, strict=True)])
    slope, shift = np.polyfit(model.predict(scaled), predicted, 1)

    def predict(features):
        return model.predict(features * slopes + shifts)[0] * slope + shift

    assert np.allclose([predict(row[None]) for row in rows.to_numpy()], predicted, atol=1e-3)
    return predict


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        specc.compile(SPEC, project=name)
        for kind in sys.argv[1:] or ["gaussian_process", "extra_trees"]:
            with program_in(Path(name, "generated", "mix_design")) as program:
                finals = {one: train_final(program.study, program.models, kind, one) for one in TARGETS}
                design = program.study.designs["low_carbon"]
            design = replace(design, goals={"co2": "minimize", "strength": "maximize"}, extrapolate=True)
            rows = finals["strength"].loaded.table.frame.select(list(design.vary)).to_numpy()
            problem = Mix(*map(plain, finals.values()), rows)
            for seed in range(2):
                began = time.process_time()
                front = answer(replace(design, seed=seed), finals).frame
                ours = time.process_time() - began
                goal = hypervolume(front.select("co2", "strength").to_numpy() * [1, -1], ref=CORNER)
                reached, theirs = script(problem, goal, PATIENCE * ours, seed)
                print(
                    f"{kind}, seed {seed}: specc {ours:.1f} s for {front.height} designs; "
                    f"the script {theirs:.1f} s for {reached / goal:.1%} of their hypervolume",
                    flush=True,
                )
