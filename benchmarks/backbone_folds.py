"""Backbone curves over five grouped test folds: the shipped study, and spiral columns grouped by author.

Roughness is the mean size of the curves' second differences, as a multiple of the measured curves'.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl

import specc

HERE = Path(__file__).resolve().parent
SPECS = {
    "column_backbone": HERE.parent / "specs" / "column_backbone.yaml",
    "spiral_backbone": HERE / "specs" / "spiral_backbone.yaml",
}


def summary(run):
    def bends(name):
        return pl.col(name).diff(1).diff(1).over("model", "row_id", order_by="x").abs().alias(f"{name}_bends")

    shapes = (
        pl.read_parquet(run.folder / "curve_points.parquet")
        .filter(part="test")
        .with_columns(bends("predicted"), bends("actual"))
        .group_by("model")
        .agg(roughness=pl.mean("predicted_bends") / pl.mean("actual_bends"), least=pl.min("predicted"))
    )
    board = run.leaderboard
    validation = board.filter(metric="rmse").select("model", "validation")
    tests = board.filter(pl.col("metric").is_in(["rmse", "peak_error", "r2_median"]))
    scores = validation.join(tests.pivot("metric", index="model", values="test"), on="model")
    return scores.join(shapes, on="model", how="left").sort("rmse")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SPECS), help="default: both studies")
    with tempfile.TemporaryDirectory() as project:
        for name in parser.parse_args().names:
            run = specc.run(SPECS[name], project=project)
            print(name, summary(run).write_csv(float_precision=3), sep="\n")
