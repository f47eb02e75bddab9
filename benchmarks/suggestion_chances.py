"""Whether a suggestion's stated chance and uncertainty hold on rows that the study has not seen.

A study of a few random rows judges 100 other rows in its domain, against limits at the quartiles.

    SPECC_DATA=... python benchmarks/suggestion_chances.py
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from replays import pools
from suggestions import SPEC, finals_of

from specc.api.build import built
from specc.prediction.designs.appraisal import Appraiser
from specc.prediction.designs.prospects import Prospects
from specc.spec.loader import load as load_spec

TABLES, SIZES, SEEDS = ("concrete at 28 days", "UHPC"), (30, 100), range(100, 104)


def judged(pool, project):
    pool.write_csv(project / "tested.csv")
    pool.drop("y").write_csv(project / "pool.csv")
    (project / "replay.yaml").write_text(json.dumps(SPEC | {"features": pool.drop("y").columns}))
    with built(load_spec(project / "replay.yaml"), project, force=True) as program:
        for size, seed in ((size, seed) for size in SIZES for seed in SEEDS):
            random = np.random.default_rng(seed)
            rows = pool[random.permutation(pool.height)]
            rows[:size].write_csv(project / "tested.csv")
            finals, unseen = finals_of(program), rows[size:]
            for limit in np.quantile(rows[:size]["y"], [0.25, 0.5, 0.75]):
                design = replace(program.study.designs["next"], where={"it": f"y <= {limit}"})
                appraiser = Appraiser(design, finals)
                found = appraiser.appraise(unseen.drop("y"))
                limits, (domain,) = appraiser.conditions[:1], appraiser.conditions[1:]
                kept = np.flatnonzero(found.violations[domain.name] == 0)[:100]
                frame, actual = found.frame[kept], unseen["y"][kept]
                prospects = Prospects(appraiser, limits, frame, frame.clear(), random)
                why = pl.DataFrame(prospects.reasons(frame))
                error = actual - pl.Series(prospects.beliefs["y"].at(frame)[0])
                yield why.select(
                    chance="chance_of_conditions",
                    met=actual <= limit,
                    within=error.abs() <= 2 * why["y_uncertainty"],
                )


if __name__ == "__main__":
    for name in TABLES:
        with tempfile.TemporaryDirectory() as folder:
            found = pl.concat(judged(pools()[name], Path(folder)))
        brier = ((found["chance"] - found["met"]) ** 2).mean()
        print(f"{name}: within two deviations {found['within'].mean():.3f}, Brier score {brier:.3f}")
        for low, high in ((0, 0.05), (0.05, 0.5), (0.5, 0.95), (0.95, 1.01)):
            own = found.filter(pl.col("chance").is_between(low, high, closed="left"))
            stated, met = own["chance"].mean(), own["met"].mean()
            print(f"  from {low}: {own.height} cases, stated {stated:.3f}, met {met:.3f}")
