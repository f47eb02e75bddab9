"""`kind: auto` against AutoGluon's `best_quality` at 60 s: the same rows, and one core each.

    python benchmarks/auto.py FOLDER PYTHON

PYTHON is that of an environment with `autogluon.tabular[lightgbm,catboost,xgboost]`, torch and pyarrow.
AutoGluon's results are kept in FOLDER, since they take a minute each.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from tables import CHOSEN_ON, HELD_BACK, write_specs
from timing import timed, timed_specc

import specc

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
SINGLES = ("linear", "random_forest", "extra_trees", "gradient_boosting", "xgboost", "svm", "knn", "mlp")


def autogluon(project, python, run):
    kept = project / f"{run.study}.json"
    if not kept.exists():
        output = timed(
            python, Path(__file__).parent / "plain" / "_autogluon.py", run.folder, **ONE_THREAD
        ).output
        kept.write_text(output.splitlines()[-1])
    return json.loads(kept.read_text())


def ours(project, spec):
    """The whole process, imports included."""
    command = ["-C", project, "run", spec, "--fresh", "--workers", "1"]
    seconds = timed_specc(*command, **ONE_THREAD).seconds
    return {
        "auto": specc.show(spec.stem, project=project).leaderboard["test"].item(),
        "auto_seconds": seconds,
    }


if __name__ == "__main__":
    project, python = Path(sys.argv[1]).resolve(), sys.argv[2]
    project.mkdir(exist_ok=True)
    plain = write_specs(project, {kind: {} for kind in SINGLES})
    with ThreadPoolExecutor(2) as pool:
        runs = [specc.run(spec, project=project) for spec in plain.values()]
        theirs = list(pool.map(lambda run: autogluon(project, python, run), runs))
        found = list(
            pool.map(lambda spec: ours(project, spec), write_specs(project, {"auto": {}}, "_auto").values())
        )
    table = pl.DataFrame(
        {
            "table": name,
            "split": kind,
            **own,
            "autogluon": other["error"],
            "autogluon_seconds": other["seconds"],
        }
        | {"best_single": run.leaderboard.filter(pl.col("model") != "selected")["test"].min()}
        for (name, kind), run, other, own in zip(plain, runs, theirs, found, strict=True)
    )
    print(table.write_csv(float_precision=4))
    for title, names in (("chosen on", CHOSEN_ON), ("held back", HELD_BACK)):
        half = table.filter(pl.col("table").is_in(names))
        error = np.exp((half["auto"] / half["autogluon"]).log().mean())
        time, worst = (
            half["auto_seconds"].sum() / half["autogluon_seconds"].sum(),
            (half["auto"] / half["best_single"]).max(),
        )
        print(
            f"{title}: error {error:.3f} and time {time:.2f} of AutoGluon's; at worst {worst:.2f} of the "
            "best single model's"
        )
