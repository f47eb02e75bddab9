"""`kind: auto` on the tables kept aside, against an earlier specc, single models and AutoGluon.

    python benchmarks/auto.py FOLDER EARLIER [PYTHON]

EARLIER is a folder that holds the package `specc` of another commit. PYTHON is that of an environment with
`autogluon.tabular[lightgbm,catboost,xgboost]`, torch and pyarrow. All get the same rows and one core.
Results are kept in FOLDER, and made only once.
"""

import json
import sys
from pathlib import Path

import polars as pl
from scipy.stats import gmean
from tables import aside, write_spec
from timing import timed, timed_specc

import specc

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)
SINGLES = ("linear", "random_forest", "extra_trees", "gradient_boosting", "xgboost", "svm", "knn", "mlp")


def kept(path, measure, *arguments):
    if not path.exists():
        path.write_text(json.dumps(measure(*arguments)))
    return json.loads(path.read_text())


def ours(project, study, table, kinds, package):
    """The best test error of these kinds, and the seconds of the whole process, imports included."""
    spec = write_spec(project, study, table, {kind: {} for kind in kinds})
    command = ["-C", project, "run", spec, "--fresh", "--workers", "1"]
    seconds = timed_specc(*command, cwd=project, PYTHONPATH=str(package), **ONE_THREAD).seconds
    board = specc.show(study, project=project).leaderboard.filter(pl.col("model").is_in(kinds))
    return {"error": board["test"].min(), "seconds": seconds}


def autogluon(project, study, table, python):
    script, run = Path(__file__).parent / "plain" / "_autogluon.py", specc.show(study, project=project)
    grouped = ["grouped"] if table["group"] else []
    return json.loads(timed(python, script, run.folder, *grouped, **ONE_THREAD).output.splitlines()[-1])


def measured(project, name, table, earlier, python):
    now = Path(specc.__file__).parent.parent
    rivals = {"auto": (["auto"], now), "earlier": (["auto"], earlier), "single": (SINGLES, now)}
    for rival, how in rivals.items():
        study = f"{name}_{rival}"
        yield rival, kept(project / f"{study}.json", ours, project, study, table, *how)
    if python:
        path = project / f"{name}_autogluon.json"
        yield "autogluon", kept(path, autogluon, project, f"{name}_single", table, python)


if __name__ == "__main__":
    project, earlier = (Path(folder).resolve() for folder in sys.argv[1:3])
    project.mkdir(exist_ok=True)
    found = pl.DataFrame(
        {"table": name, "rival": rival, **result}
        for name, table in aside(project).items()
        for rival, result in measured(project, name, table, earlier, "".join(sys.argv[3:]))
    )
    print(found.pivot("rival", index="table").write_csv(float_precision=4))
    own = found.filter(rival="auto")
    for (rival,), other in found.filter(pl.col("rival") != "auto").group_by("rival", maintain_order=True):
        shares, time = own["error"] / other["error"], own["seconds"].sum() / other["seconds"].sum()
        print(f"of {rival}'s: error {gmean(shares):.3f}, at worst {shares.max():.3f}; time {time:.2f}")
