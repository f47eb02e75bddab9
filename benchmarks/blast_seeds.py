"""The blast studies over several seeds: one model per grade against one forest on all rows."""

import shutil
import tempfile
from pathlib import Path

import polars as pl

import specc

SPECS = Path(__file__).resolve().parent.parent / "specs"
SEEDS = {"blast_damage": 10, "blast_tests": 3}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as project:
        specs = Path(shutil.copytree(SPECS, Path(project) / "specs"))
        for study, seeds in SEEDS.items():
            boards = []
            for seed in range(seeds):
                spec = specs / f"{study}.yaml"
                spec.write_text(f"seed: {seed}\n" + (SPECS / spec.name).read_text("utf-8"), "utf-8")
                board = specc.run(spec, project=project).leaderboard.filter(metric="accuracy")
                boards.append(
                    board.with_columns(
                        ahead=pl.col("test") - board.filter(model="random_forest")["test"].item()
                    )
                )
            summary = (
                pl.concat(boards)
                .group_by("model", maintain_order=True)
                .agg(
                    accuracy=pl.mean("test"),
                    sd=pl.std("test"),
                    ahead=pl.mean("ahead"),
                    wins=(pl.col("ahead") > 0).sum(),
                )
            )
            print(study, summary.sort("model").write_csv(float_precision=3), sep="\n")
