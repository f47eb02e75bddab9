"""The rows and folds of a stored run, whose folder is the script's argument."""

import json
import sys
from pathlib import Path

import polars as pl
from sklearn.model_selection import PredefinedSplit


def seed():
    return json.loads((Path(sys.argv[1]) / "code" / "resolved.json").read_text("utf-8"))["seed"]


def splits():
    """For each split: the training rows, the test rows and the validation folds."""
    folder = Path(sys.argv[1])
    rows = pl.read_parquet(folder / "dataset.parquet")
    for _, split in pl.read_parquet(folder / "splits.parquet").group_by("split", maintain_order=True):
        placed = rows.join(
            split.select("row_id", "part", "fold", "group_id"), on="row_id", maintain_order="left"
        )
        train = placed.filter(part="train")
        yield train, placed.filter(part="test"), PredefinedSplit(train["fold"].to_numpy())
