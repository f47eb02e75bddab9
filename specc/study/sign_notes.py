"""A note on models that predict below 0 for a target that never is."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from specc.notes import Note
from specc.prose import listed
from specc.study.setup import Setup


def negative_notes(setup: Setup, tables: Mapping[str, pl.DataFrame]) -> Iterator[Note]:
    """One for all models. A curve starts at 0, so that a fit may pass it there by a little."""
    task = setup.study.task
    if task.has_classes or task.has_curves or np.min(setup.rows.y) <= 0:
        return
    own = tables["models"].filter(pl.col("role").is_in(["model", "combiner"]))["model"].unique().to_list()
    tested = tables["predictions"].filter(pl.col("model").is_in(own), part="test")
    counts = tested.group_by("model").agg(below=(pl.col("predicted") < 0).sum(), all=pl.len())
    worst = counts.filter(pl.col("below") > 0).sort(-pl.col("below").cast(pl.Int64), "model").rows()
    if worst:
        named = listed((f"`{model}` ({below:,} of {count:,})" for model, below, count in worst), most=6)
        message = (
            f"`{setup.study.target}` is always above 0, but some test predictions are negative: those of "
            f"{named}. A model of its logarithm gives none, nor does an `average` of such models, but a "
            "stack of them can."
        )
        yield Note("negative_prediction", setup.study.target, message)
