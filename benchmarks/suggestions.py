"""How many suggestions it takes to get from 10 poor rows of a real table to its top 1%.

Each step is what a run does, less its tests and its storing: the best model by validation is trained on the
rows so far, and suggests one of the table's rows. The tables and the start are in `replays.py`.

    SPECC_DATA=... python benchmarks/suggestions.py [--extrapolate] > specc.jsonl
    SPECC_DATA=... python benchmarks/suggestions.py specc.jsonl baybe.jsonl
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from replays import CAP, SEEDS, START, pools, replay, top_of
from scipy.stats import gmean, hypergeom

from specc.api.build import built
from specc.estimators.kept_folds import keep_fold_models
from specc.estimators.training import scores_of, train
from specc.prediction.designs.appraisal import Appraiser
from specc.prediction.designs.suggestions import suggest
from specc.prediction.final_model import FinalModel, cascade
from specc.program.rows import load
from specc.spec.loader import load as load_spec

SPEC = {
    "data": "tested.csv",
    "target": "y",
    "split": {"group": "none"},
    "models": {"baseline": {}, "ridge": {}, "extra_trees": {"params": {"n_estimators": 30}}},
    "metrics": ["rmse"],
    "designs": {"next": {"candidates": "pool.csv", "goals": {"y": "maximize"}, "suggest": 1}},
}


def suggested(design, finals):
    return suggest(Appraiser(design, finals), np.random.default_rng(design.seed)).inputs


def finals_of(program):
    """The best model by validation, on the rows that the file has now."""
    study, models = program.study, list(program.models.values())
    loaded = load(study, program.models, cascade)
    keep_fold_models(loaded.rows, study.validation)
    trained = [train(model, loaded.rows, study.validation) for model in models]
    best = scores_of([one.held_out for one in trained], loaded.rows, study.validation).ranking()[0]
    return {"y": FinalModel(loaded, models[best], trained[best].model)}


def counts(pool, project, extrapolate, seeds=SEEDS):
    inputs = pool.drop("y")
    pool.write_csv(project / "tested.csv")
    inputs.write_csv(project / "pool.csv")
    (project / "replay.yaml").write_text(json.dumps(SPEC | {"features": inputs.columns}))
    position = {row: at for at, row in enumerate(inputs.rows())}
    with built(load_spec(project / "replay.yaml"), project, force=True) as program:
        study = program.study

        def choose(tested):
            pool[tested].write_csv(project / "tested.csv")
            finals = finals_of(program)
            found = suggested(replace(study.designs["next"], extrapolate=extrapolate), finals)
            if found.is_empty():
                # No untested row is in domain, and the note says what to do.
                found = suggested(replace(study.designs["next"], extrapolate=True), finals)
            return position[found[inputs.columns].row(0)]

        for seed in seeds:
            started = time.process_time()
            yield {
                "seed": seed,
                "count": replay(pool, seed, choose),
                "seconds": time.process_time() - started,
            }


def by_chance(pool):
    """The exact mean of the capped count, for rows that are taken in random order."""
    return hypergeom.pmf(0, pool.height - START, top_of(pool).sum(), np.arange(CAP)).sum()


def compare(files):
    tables = pools()
    means = {"chance": [by_chance(pool) for pool in tables.values()]}
    for file in files:
        found = pl.read_ndjson(file)
        each = [found.filter(table=name)["count"] for name in tables]
        means[Path(file).stem] = [one.mean() for one in each]
        print(file, "replays:", [len(one) for one in each], "capped:", [(one == CAP).sum() for one in each])
    print(f"{'':32}" + "".join(f"{name:>14}" for name in means))
    for name, row in zip(tables, np.transpose(list(means.values())), strict=True):
        print(f"{name:32}" + "".join(f"{mean:14.1f}" for mean in row))
    print(f"{'geometric mean':32}" + "".join(f"{gmean(one):14.1f}" for one in means.values()))


if __name__ == "__main__":
    if files := [one for one in sys.argv[1:] if one != "--extrapolate"]:
        compare(files)
    else:
        for name, pool in pools().items():
            with tempfile.TemporaryDirectory() as folder:
                for found in counts(pool, Path(folder), "--extrapolate" in sys.argv):
                    print(json.dumps({"table": name} | found), flush=True)
