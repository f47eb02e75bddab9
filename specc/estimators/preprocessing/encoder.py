"""From raw columns to a matrix of numbers: imputing, one-hot encoding and normalizing."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from specc.catalogue.libraries import TREE_GAP, distinct_values, loses_rows, merged_neighbours
from specc.catalogue.names import IMPUTERS
from specc.columns import as_labels, numbers, values_of
from specc.errors import UnusableRows, suggestion
from specc.estimators.preprocessing.imputer import LEARNED, Imputer
from specc.estimators.preprocessing.normalizer import NO_LOGARITHM, Names, Normalizer, chain
from specc.exporting.columns import Column, Columns, Numbers, TracedFault
from specc.exporting.operations import interp, join, where
from specc.exporting.vector import NotExportable, Vector, constant


def as_frame(X: Any) -> pl.DataFrame:
    if isinstance(X, pl.DataFrame):
        return X
    return pl.from_pandas(X) if hasattr(X, "iloc") else pl.from_numpy(np.asarray(X), orient="row")


@dataclass(eq=False)
class Encoder:
    """Columns keep their order. A categorical one becomes a 0/1 column per category, sorted.

    A missing number becomes the training median, and a missing category the commonest one, unless `impute`
    is `knn` or `iterative`, which go by the row's other features, or `none`, which gives NaN.
    A category that training never saw is 0 in every column.

    A feature in `coded` becomes one column of its categories' numbers instead, with NaN for a new one.
    `for_trees` gives ranks in place of normalized values that trees could no longer tell apart.
    """

    features: list[str]
    categorical: Collection[str]
    normalize: Names
    normalize_columns: Mapping[str, Names]
    coded: Collection[str] = ()
    for_trees: bool = False
    impute: str = "median"

    def fit(self, X: pl.DataFrame) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pl.DataFrame) -> np.ndarray:
        if self.impute not in IMPUTERS:
            raise ValueError(f"`{self.impute}` is no way to impute. {suggestion(str(self.impute), IMPUTERS)}")
        self._fill: dict[str, float] = {}
        """Each feature's median, or the code of its commonest category."""
        self._open: list[str] = []
        """The features whose gaps stay. One that has no value in training is a constant instead."""
        self.categories: dict[str, list[Any]] = {}
        self.names: list[str] = []
        self.owners: list[str] = []
        """For each column of the matrix, as named in `names`, the feature that it comes from."""
        blocks: dict[tuple[str, ...], list[int]] = {}
        logged = []
        for position, name in enumerate(self.features):
            column = values_of(X, name)
            if name in self.categorical or column.dtype in (pl.String, pl.Categorical, pl.Enum):
                counts = _labels(column).rename("label").drop_nulls().value_counts().sort("label")
                self.categories[name] = counts["label"].to_list()
                self._fill[name] = (counts["count"].arg_max() or 0) if len(counts) else -1
                has_values = len(counts) > 0
                columns = [f"{name}={category}" for category in self.categories[name]]
                self.names += [name] if name in self.coded else columns
            else:
                values = numbers(column)
                filled = values[~np.isnan(values)]
                self._fill[name] = np.median(filled, overwrite_input=True) if len(filled) else 1.0
                has_values = len(filled) > 0
                steps = chain(self.normalize_columns.get(name, self.normalize))
                logged += [position] if "log" in steps else []
                blocks.setdefault(steps, []).append(len(self.names))
                self.names.append(name)
            self.owners += [name] * (len(self.names) - len(self.owners))
            self._open += [name] if self.impute == "none" and has_values else []
        self._imputer = None
        if self.impute in LEARNED and self.features:
            labelled = [at for at, name in enumerate(self.features) if name in self.categories]
            self._imputer = Imputer(self.impute, self._table(X), labelled, logged)
        return self._with_gaps(self._fit_normalized(self._filled(X), blocks), X)

    def transform(self, X: pl.DataFrame) -> np.ndarray:
        return self._with_gaps(self._normalized(self._filled(X)), X)

    def traced(self, columns: Columns) -> tuple[Vector, list[TracedFault]]:
        """`transform` for export, and the rows that it refuses."""
        read = {name: self._traced_read(columns[name], name) for name in self.features}
        filled = self._traced_filled(join(read.values()))
        parts, places, refusals = [filled], np.arange(filled.width), []

        def put(at: list[int], values: Vector) -> None:
            places[at] = sum(part.width for part in parts) + np.arange(len(at))
            parts.append(values)

        for at, normalizer in self._normalizers:
            block, refused = normalizer.traced(filled[at])
            put(at, block)
            reasons = [f"`{self.names[place]}` {NO_LOGARITHM}" for place in at]
            refusals += [pair for flags in refused for pair in zip(reasons, flags, strict=True)]
        for place, known in self._ranked.items():
            put([place], interp(filled[place], known, np.arange(len(known))))
        row = join(parts)[places]
        if self._open:
            gaps = join(np.isnan(read[name]) if name in self._open else 0 for name in self.owners)
            row = where(gaps, np.nan, row)
        return row, refusals

    def _traced_read(self, column: Column, name: str) -> Vector:
        if name in self.categories:
            return column.among(self.categories[name]) if self.categories[name] else constant(-1)
        if not isinstance(column, Numbers):
            raise NotExportable(f"the text column `{name}`, read as numbers")
        return column.values

    def _traced_filled(self, read: Vector) -> Vector:
        read = self._imputer.traced(read) if self._imputer else read
        filled = where(np.isnan(read), [self._fill[name] for name in self.features], read)
        if not self.categories:
            return filled

        def encoded(name: str, value: Vector) -> Vector:
            if name not in self.categories:
                return value
            if name in self.coded:
                return where(value >= 0, value, np.nan)
            return value == np.arange(len(self.categories[name]))

        return join(map(encoded, self.features, filled))

    def _fit_normalized(self, matrix: np.ndarray, blocks: Mapping[tuple[str, ...], list[int]]) -> np.ndarray:
        self._normalizers = [
            (at, Normalizer(names).fit(_block(matrix, at))) for names, at in blocks.items() if names
        ]
        self._ranked: dict[int, np.ndarray] = {}
        if not self.for_trees:
            return self._normalized(matrix)
        normalized = self._normalized(matrix.copy(order="F"))
        self._ranked = _crowded(matrix, normalized, [at for block, _ in self._normalizers for at in block])
        return self._normalized(matrix) if self._ranked else normalized

    def _with_gaps(self, matrix: np.ndarray, X: pl.DataFrame) -> np.ndarray:
        """Normalizing and ranking need whole columns, so gaps are filled for them and opened again here."""
        for name in self._open:
            if (gaps := np.isnan(self._read(X, name))).any():
                matrix[np.ix_(gaps, [owner == name for owner in self.owners])] = np.nan
        return matrix

    def _normalized(self, matrix: np.ndarray) -> np.ndarray:
        ranks = {
            at: np.interp(matrix[:, at], known, np.arange(len(known))) for at, known in self._ranked.items()
        }
        for at, normalizer in self._normalizers:
            try:
                block = normalizer.transform(_block(matrix, at))
            except UnusableRows as error:
                first = error.rows.any(axis=0).argmax()
                name, rows = self.names[at[first]], error.rows[:, first]
                raise UnusableRows(f"`{name}`: {error}", rows, f"`{name}` {error.reason}") from None
            if len(at) == matrix.shape[1]:
                matrix = block
            else:
                matrix[:, at] = block
        for place, values in ranks.items():
            matrix[:, place] = values
        return np.ascontiguousarray(matrix)

    def _filled(self, X: pl.DataFrame) -> np.ndarray:
        columns: Iterable[np.ndarray] = (self._read(X, name) for name in self.features)
        if self._imputer:
            columns = self._imputer.filled(self._table(X)).T
        matrix = np.zeros((len(X), len(self.names)), order="F")
        at = 0
        for name, column in zip(self.features, columns, strict=True):
            values = np.where(np.isnan(column), self._fill[name], column)
            if name not in self.categories:
                matrix[:, at] = values
                at += 1
            elif name in self.coded:
                matrix[:, at] = np.where(values >= 0, values, np.nan)
                at += 1
            else:
                known = np.flatnonzero(values >= 0)
                matrix[known, at + values[known].astype(int)] = 1.0
                at += len(self.categories[name])
        return matrix

    def _table(self, X: pl.DataFrame) -> np.ndarray:
        return np.column_stack([self._read(X, name) for name in self.features])

    def _read(self, X: pl.DataFrame, name: str) -> np.ndarray:
        """A feature's numbers, or its categories' codes with -1 for a new one. A gap is NaN."""
        column = values_of(X, name)
        if name not in self.categories:
            return numbers(column)
        if not (categories := self.categories[name]):
            return np.full(len(column), -1.0)
        if isinstance(categories[0], str):
            given = as_labels(column)
            places = numbers(given.cast(pl.Enum(categories), strict=False).to_physical())
            codes = np.where(np.isnan(places), -1, places)
        else:
            given = _labels(column)
            # Among numbers, text that is no number is a new category, not a gap.
            labels = given.cast(pl.Float64, strict=False)
            codes = labels.replace_strict(categories, range(len(categories)), default=-1).to_numpy()
        return np.where(given.is_null().to_numpy(), np.nan, codes)


def _crowded(raw: np.ndarray, normalized: np.ndarray, columns: list[int]) -> dict[int, np.ndarray]:
    """For each column whose values normalizing has brought too close for trees: its distinct values.

    A few merged values that were nearly equal anyway do not count.
    """
    # No normalization changes the order of values, so sorting each array keeps their pairs together.
    values, seen = raw.T[columns], normalized.T[columns]
    values.sort()
    seen.sort()
    merged, crowded = merged_neighbours(values, seen, TREE_GAP), {}
    for row in np.flatnonzero(merged.any(axis=1)):
        lower, upper = values[row, :-1][merged[row]], values[row, 1:][merged[row]]
        far_apart = (upper - lower > 0.01 * np.abs(upper)).any()
        if far_apart or loses_rows(values[row], seen[row], TREE_GAP):
            crowded[columns[row]] = distinct_values(values[row])
    return crowded


def _block(matrix: np.ndarray, at: list[int]) -> np.ndarray:
    return matrix if len(at) == matrix.shape[1] else matrix[:, at]


def _labels(column: pl.Series) -> pl.Series:
    """Numbers stay numbers, so that 2 sorts before 10 and equals 2.0."""
    return column.cast(pl.Float64).fill_nan(None) if column.dtype.is_numeric() else column.cast(pl.String)
