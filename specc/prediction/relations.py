"""Linear relations among features or their logarithms, such as fractions that sum to 1."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

_MOST_TERMS = 24
_LEAST_ROWS = 12
_UNEXPLAINED = 0.1
"""A relation is strong if it leaves less than this share of a column's variance."""
_EXACT = 1e-8
"""A share of a column's variance that counts as none."""
_MOST_BROKEN = 0.025
"""The share of training groups that may break a relation, over all relations."""
_MOST_MISTYPED = 0.06
"""The same for exact relations, whose exceptions are more likely to be mistakes."""
_FOLDS = 10


@dataclass(frozen=True)
class Relation:
    """The weighted sum of some columns, or of their logarithms, is within `tolerance` of `total`.

    The weights are such that the sum is in standard deviations of the first column.
    """

    columns: tuple[int, ...]
    weights: tuple[float, ...]
    total: float
    tolerance: float
    logarithmic: bool

    def broken(self, values: np.ndarray) -> np.ndarray:
        """A row with a gap in these columns cannot be tested, and passes."""
        return self.excess(values) > 0

    def excess(self, values: np.ndarray) -> np.ndarray:
        """How far beyond the tolerance each row is."""
        terms = values[:, self.columns]
        sums = (_logs(terms) if self.logarithmic else terms) @ self.weights
        return np.abs(sums - self.total) - self.tolerance


@dataclass(frozen=True, eq=False)
class _Candidate:
    relation: Relation
    errors: np.ndarray
    """Each training row's, with its group left out of the fit; 0 for a row with a gap."""
    exact: bool
    """Whether rounding accounts for the errors."""
    even: bool
    """Whether they are alike for small and large values."""


def relations_in(values: np.ndarray, groups: np.ndarray) -> list[Relation]:
    """The tightest first. `values` has NaN for a gap, and groups are numbered from 0."""
    weights = 1 / np.bincount(groups)[groups]
    positive = ~(values <= 0).any(axis=0)
    candidates = [
        *_candidates(values, groups, logarithmic=False),
        *_candidates(np.where(positive, _logs(values), np.nan), groups, logarithmic=True),
    ]
    distinct: list[_Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.relation.tolerance):
        if not any(set(candidate.relation.columns) >= set(other.relation.columns) for other in distinct):
            distinct.append(candidate)
    # Each inexact relation is one more chance for an ordinary row to fail.
    widening = 1 + np.log(max(1, sum(not candidate.exact for candidate in distinct))) / 6
    relations, broken = [], np.zeros(len(values), dtype=bool)
    for candidate in distinct:
        relation, errors = candidate.relation, candidate.errors
        tolerance = relation.tolerance * (1 if candidate.exact else widening)
        more = broken | (errors > tolerance)
        allowed = _MOST_MISTYPED if candidate.exact else _MOST_BROKEN
        if np.average(more, weights=weights) <= allowed or more.sum() <= max(1, broken.sum()):
            broken = more
        else:
            # So many exceptions are not mistakes, and new rows will have them too.
            tolerance = 2 * errors[~broken].max()
        relations.append(replace(relation, tolerance=float(tolerance)))
    return relations


def _logs(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _candidates(values: np.ndarray, groups: np.ndarray, logarithmic: bool) -> Iterator[_Candidate]:
    """For each column, the few others that explain it, sought with and without the most unusual rows."""
    for rows, columns in _blocks(np.isnan(values)):
        block = np.unique(values[np.ix_(rows, columns)], axis=0)
        if len(block) < _LEAST_ROWS:
            continue
        whole, trimmed = (dict(_explained(part)) for part in (block, _without_outliers(block)))
        for target in sorted(whole.keys() | trimmed.keys()):
            options = dict.fromkeys(found[target] for found in (whole, trimmed) if target in found)
            fits = [_fitted(values, columns[[target, *terms]], groups, logarithmic) for terms in options]
            # The unusual rows may be those with a rare ingredient, so leaving them out must pay well.
            chosen = fits[-1] if 3 * fits[-1].relation.tolerance < fits[0].relation.tolerance else fits[0]
            if chosen.even and chosen.relation.tolerance < 2:
                yield chosen


def _blocks(gaps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and columns with no gap: first many rows, and then more columns at the cost of rows."""
    order = np.argsort(gaps.sum(axis=0), kind="stable")
    whole = ~np.logical_or.accumulate(gaps[:, order], axis=1)
    least = (0.9 * len(gaps), 0.4 * len(gaps), 2 * _LEAST_ROWS)
    for width in sorted({int((whole.sum(axis=0) >= rows).sum()) for rows in least} - {0, 1}):
        yield np.flatnonzero(whole[:, width - 1]), np.sort(order[:width])


def _standardised(block: np.ndarray) -> np.ndarray:
    """Each column has a mean of 0 and a length of 1, or is 0 if constant."""
    centred = block - block.mean(axis=0)
    return centred / np.where(np.ptp(block, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)


def _without_outliers(block: np.ndarray) -> np.ndarray:
    """Leaves out the rows of most leverage. One row with a typing mistake would hide a relation."""
    for _ in range(3):
        left, singular, _ = np.linalg.svd(_standardised(block), full_matrices=False)
        # With few rows for the columns, every row has full leverage unless small directions are damped.
        damping = _EXACT if len(block) > 2 * block.shape[1] else 0.5
        leverage = left**2 @ (singular**2 / (singular**2 + damping))
        block = block[np.argsort(leverage, kind="stable")[: -max(1, len(block) // 50)]]
    return block


def _explained(block: np.ndarray) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each column that others explain strongly, and those others, by stepwise regression."""
    points = _standardised(block)
    correlations = points.T @ points
    rows, width = block.shape
    # A term must earn its place among all that were tried, as in the extended Bayesian information criterion.
    least_gain = max(0.05, float(np.expm1((np.log(rows) + 2 * np.log(width)) / rows)))
    for target in np.flatnonzero(correlations.diagonal()).tolist():
        terms = _forward(correlations, target, min(_MOST_TERMS, width - 1, rows // 3))
        while terms:
            inverse = np.linalg.inv(correlations[np.ix_(terms, terms)])
            slopes = inverse @ correlations[terms, target]
            left = max(1 - slopes @ correlations[terms, target], _EXACT)
            gains = slopes**2 / inverse.diagonal() / left
            if left > _UNEXPLAINED:
                break
            if gains.min() > least_gain * rows / (rows - len(terms)):
                yield target, tuple(sorted(terms))
                break
            del terms[gains.argmin()]


def _forward(correlations: np.ndarray, target: int, steps: int) -> list[int]:
    """The columns that in turn explain most of what is left of the target."""
    left, shared = correlations.diagonal().copy(), correlations[target].copy()
    factors = np.zeros((steps, len(left)))
    terms: list[int] = []
    for step in range(steps):
        gains = shared**2 / np.where(left > _EXACT, left, np.inf)
        gains[target] = 0
        best = int(gains.argmax())
        if left[target] <= _EXACT or not gains[best]:
            break
        factors[step] = (correlations[best] - factors[:step, best] @ factors[:step]) / np.sqrt(left[best])
        left -= factors[step] ** 2
        shared -= factors[step] * factors[step, target]
        terms.append(best)
    return terms


def _fitted(values: np.ndarray, columns: np.ndarray, groups: np.ndarray, logarithmic: bool) -> _Candidate:
    """The first of the columns from the others, by least squares on the rows that keep to the relation."""
    rows = ~np.isnan(values[:, columns]).any(axis=1)
    block, groups = values[np.ix_(rows, columns)], np.unique(groups[rows], return_inverse=True)[1]
    centre, spread = np.median(block, axis=0), spreads(block)
    points = (block - centre) / spread
    y, X = points[:, 0], np.column_stack([points[:, 1:], np.ones(len(points))])
    rounding = np.minimum(_rounding(block, logarithmic) / spread, 0.15)

    def solved(kept: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(X[kept].T @ X[kept], X[kept].T @ y[kept])[0]

    def scatter(errors: np.ndarray) -> float:
        """About four standard deviations, whatever a few rows do."""
        shares = 1 / np.bincount(groups)[groups]
        return 2.5 * float(np.quantile(errors, 0.9, weights=shares, method="inverted_cdf"))

    kept = np.abs(points).max(axis=1) < 5
    for _ in range(3):
        slopes = solved(kept)
        errors, floor = np.abs(y - X @ slopes), float(rounding @ np.abs([1, *slopes[:-1]]))
        kept = errors <= max(scatter(errors), floor)
    # The errors that count are out of fold. If all rows are one group, they are folded one by one.
    folds = (groups if groups.any() else np.arange(len(groups))) % _FOLDS
    for fold in np.unique(folds):
        errors[folds == fold] = np.abs(y - X @ solved(kept & (folds != fold)))[folds == fold]
    weights = np.append(1, -slopes[:-1]) / spread
    total = float(weights @ centre + slopes[-1])
    relation = Relation(
        tuple(columns.tolist()), tuple(weights.tolist()), total, max(scatter(errors), floor), logarithmic
    )
    exact = scatter(errors) <= 2 * floor
    # Where errors grow with the values, no one tolerance suits small rows and large ones.
    small, *_, large = np.array_split(errors[np.argsort(X @ slopes, kind="stable")], 3)
    least, most = sorted((np.median(small), np.median(large)))
    of_all_rows = np.zeros(len(values))
    of_all_rows[rows] = errors
    return _Candidate(relation, of_all_rows, exact, exact or most <= 2 * least + floor)


def spreads(values: np.ndarray) -> np.ndarray:
    """Like each column's standard deviation, but one row cannot set it: a quarter of a trimmed range."""
    found = np.ones(values.shape[1])
    for at, column in enumerate(values.T):
        if len(column := np.sort(column[~np.isnan(column)])):
            cut = min(1 + len(column) // 100, (len(column) - 1) // 2)
            found[at] = column[-1 - cut] - column[cut] or column[-1] - column[0] or 1.0
    return found / 4


def _rounding(block: np.ndarray, logarithmic: bool) -> np.ndarray:
    """How far a value of each column moves when it is typed with two significant digits."""
    if logarithmic:
        return np.full(block.shape[1], 0.015)
    size = np.quantile(np.abs(block), 0.95, axis=0)
    return 0.005 * 10 ** np.ceil(np.log10(np.where(size > 0, size, np.abs(block).max(axis=0) + 1e-300)))
