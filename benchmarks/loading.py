"""Times reading a simulated CSV of a million rows and 20 columns, against `polars.read_csv`."""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl

from specc.data.reading import read
from specc.data.source import Source

ROWS = 1_000_000
LIMIT = 3


def tables() -> dict[str, pl.DataFrame]:
    random = np.random.default_rng(0)
    numbers = pl.DataFrame({f"x{n}": random.normal(100, 30, ROWS).round(4) for n in range(20)})
    gaps = [pl.when(pl.col(name) > 60).then(name) for name in numbers.columns[:5]]
    kinds = pl.Series(["round", "square", "hollow"])
    words = [kinds.gather(random.integers(3, size=ROWS)).alias(name) for name in numbers.columns[-4:]]
    return {
        "numbers": numbers,
        "with NA": numbers.with_columns(gaps),
        "with text": numbers.with_columns(words),
    }


def ratio(name: str, table: pl.DataFrame, file: Path) -> float:
    table.write_csv(file, null_value="NA")
    source = Source(path=file.name, uses=["x0"], uses_rest=True)
    if not read(source, file).frame.equals(table):
        sys.exit(f"{name}: the table does not read back")
    plain = min(timeit.repeat(lambda: pl.read_csv(file, null_values="NA"), number=1, repeat=3))
    ours = min(timeit.repeat(lambda: read(source, file), number=1, repeat=3))
    print(f"{name}: polars {plain:.2f} s, specc {ours:.2f} s, ratio {ours / plain:.2f}", flush=True)
    return ours / plain


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        ratios = [ratio(name, table, Path(folder) / "table.csv") for name, table in tables().items()]
    sys.exit(max(ratios) >= LIMIT)
