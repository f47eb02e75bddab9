"""The blast studies over several seeds: one model per grade against single models on all rows."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import specc

HERE = Path(__file__).resolve().parent
SPECS = HERE.parent / "specs"
SEEDS = {"blast_damage": 10, "blast_tests": 3}


def scores(study, seed, project, with_plain):
    spec = project / "specs" / f"{study}.yaml"
    spec.write_text(f"seed: {seed}\n" + (SPECS / spec.name).read_text("utf-8"), "utf-8")
    run = specc.run(spec, project=project)
    board = run.leaderboard.filter(metric=run.metric)
    board = board.with_columns(ahead=pl.col("test") - board.filter(model="random_forest")["test"].item())
    plain, script = {}, HERE / "plain" / f"{study}.py"
    if with_plain and script.exists():
        plain = json.loads(subprocess.check_output([sys.executable, script, run.folder]))
    return board.with_columns(plain=pl.Series([plain.get(name) for name in board["model"]], dtype=float))


def summary(boards):
    gap = pl.col("plain") - pl.col("test")
    return boards.group_by("model").agg(
        validation=pl.mean("validation"),
        test=pl.mean("test"),
        sd=pl.std("test"),
        ahead_of_forest=pl.mean("ahead"),
        wins=(pl.col("ahead") > 1e-9).sum(),
        plain_ahead=gap.mean(),
        its_standard_error=gap.std() / gap.count().sqrt(),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(SEEDS))
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--plain", action="store_true", help="Run the plain script on the same rows too.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(SPECS, Path(folder) / "specs")
        for study in arguments.studies:
            seeds = range(arguments.seeds or SEEDS[study])
            boards = pl.concat(scores(study, seed, Path(folder), arguments.plain) for seed in seeds)
            print(study, summary(boards).sort("model").write_csv(float_precision=3), sep="\n")
