"""Taking a user's column out of a frame."""

import polars as pl


def values_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """The column without its name. Polars would read one such as `^a$` as a pattern in every later step."""
    return frame.get_column(name).alias("values")
