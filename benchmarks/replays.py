"""Real tables as pools of designs to test one at a time, from the folder that SPECC_DATA names."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from specc.data.reader import read
from specc.data.source import Source

START, SEEDS, CAP = 10, range(20), 100


def _concrete(data):
    file = data / "uci-concrete/Concrete_Data.xls"
    table = read(Source(path=str(file), uses_rest=True), file).frame
    return table.filter(pl.nth(7) == 28).drop(table.columns[7])


def _uhpc(data):
    return pl.read_csv(data / "uhpc-mixes/uhpc_dataset.csv", infer_schema=False)


def _recycled(data):
    table = pl.read_csv(data / "concrete-mixes-by-paper/ds3.csv", infer_schema=False)
    return table.filter(pl.nth(11) == "28").select(pl.nth(*range(2, 11), 12))


def _bond(data):
    return pl.read_csv(next(data.glob("frp-bond/*.csv")), infer_schema=False, encoding="utf8-lossy")[:, 1:]


TABLES = {
    "concrete at 28 days": _concrete,
    "UHPC": _uhpc,
    "recycled aggregate at 28 days": _recycled,
    "FRP bond": _bond,
}


def pool_of(table):
    """Inputs `x0`, `x1`, ... and the last column as `y`. A design that was tested twice has its mean."""
    inputs = [f"x{at}" for at in range(table.width - 1)]
    table = table.rename(dict(zip(table.columns, [*inputs, "y"], strict=True)))
    table = table.select(pl.all().cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False))
    return table.drop_nulls().group_by(inputs, maintain_order=True).mean()


def pools():
    return {name: pool_of(table(Path(os.environ["SPECC_DATA"]))) for name, table in TABLES.items()}


def top_of(pool):
    y = pool["y"].to_numpy()
    return y >= np.quantile(y, 0.99)


def replay(pool, seed, choose):
    """How many rows `choose` takes, given the positions of those tested so far, to reach the top 1%."""
    y, top = pool["y"].to_numpy(), top_of(pool)
    poor = np.flatnonzero(y < np.median(y))
    tested = np.random.default_rng(seed).choice(poor, START, replace=False).tolist()
    while len(tested) < START + CAP and not top[tested[-1]]:
        chosen = choose(tested)
        assert chosen not in tested
        tested.append(chosen)
    return len(tested) - START
