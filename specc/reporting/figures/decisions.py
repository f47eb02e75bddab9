"""What a classifier's scores are worth: ROC and precision-recall curves, and calibration."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from specc.prose import listed, span
from specc.quoting import sql_text
from specc.reporting.figures import style
from specc.reporting.figures.confusion import commonest
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, first_of, one_of
from specc.reporting.figures.style import BLUE, COLOURS, GUIDE, MARKERS

MOST_THRESHOLDS = 1000
MOST_CURVES = 5
MOST_RULES = 2
MOST_PANELS = 6
TICKS = np.linspace(0, 1, 6)

Line = tuple[np.ndarray, np.ndarray]
Point = tuple[float, float]


class Plane(NamedTuple):
    """The axes of a figure, and where a model's steps put it on them."""

    x: str
    y: str
    curve: Callable[[pl.DataFrame], Line]
    point: Callable[[pl.DataFrame], Point]


def roc(source: FigureSource) -> Iterator[Exhibit]:
    """Where no class is the positive one."""
    if not (classes := source.run.about["classes"]) or source.run.positive is not None:
        return
    # A baseline is the diagonal, and variants that only decide differently have the same curves.
    alike = source.sharing_scores(list(source.kinds))
    formulas = [model for model, kind in source.kinds.items() if kind == "formula"][:1]
    models, cut = source.described(MOST_PANELS - len(formulas), list(alike))
    models = list(dict.fromkeys([*models, *formulas]))
    if source.asked is not None:
        models, cut = source.leading(style.MOST_PANELS, list(alike))
    sql, frame = _steps(source, models)
    if not (frame := frame.filter("mixed")).height:
        return
    present = [label for label in classes if label in distinct(frame, "class")]
    shown = commonest(present, frame.rename({"class": "actual_class"}), len(COLOURS))
    models = [model for model in models if model in distinct(frame, "model")]
    rules = [model for model in models if source.kinds[model] == "formula"]

    def draw() -> Figure:
        titles = [source.label(model) for model in models]
        figure, all_axes = style.panels(titles, "False positive rate", "True positive rate", square=True)
        for axes, model in zip(all_axes, models, strict=True):
            axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.6)
            for at, label in enumerate(shown):
                rows = frame.filter(pl.col("class") == label, model=model)
                if rows.height and model in rules:
                    axes.plot(*_roc_point(rows), **style.marks(at, source.label(label)))
                elif rows.height:
                    axes.plot(*_roc_curve(rows), **style.line(at, source.label(label)))
        style.legend(figure)
        return figure

    caption = (
        "Each class against the rest, on test rows. Each split gives a curve of its own, and their heights "
        "are averaged as their AUCs are, so the area is the class's AUC. The grey diagonal is chance."
    )
    caption += " A formula has no scores, so it is a point for each class." if rules else ""
    caption += (
        _same_scores(source, alike, models)
        + cut
        + first_of(len(shown), len(classes), "classes, by their number of test rows")
    )
    yield Exhibit("roc", "fit", "ROC curves", caption, sql, draw)


def _same_scores(source: FigureSource, alike: dict[str, list[str]], models: list[str]) -> str:
    groups = [listed(map(source.label, alike[model])) for model in models if alike.get(model, [])[1:]]
    return "".join(f" {names} give the same scores." for names in groups)


def yes_or_no(source: FigureSource) -> Iterator[Exhibit]:
    """The ROC and precision-recall curves of the positive class, with the point where each model decides."""
    if (positive := source.run.positive) is None:
        return
    alike = source.sharing_scores(source.learned(len(source.kinds))[0])
    learned, cut = source.learned(MOST_CURVES, list(alike))
    cut += first_of(len(MARKERS), max((len(alike[one]) for one in learned), default=0), "markers of a curve")
    rules = [model for model, kind in source.kinds.items() if kind == "formula"]
    cut += first_of(MOST_RULES, len(rules), "formulas, by validation score")
    series = [alike[one][: len(MARKERS)] for one in learned] + [[rule] for rule in rules[:MOST_RULES]]
    sql, frame = _steps(source, [model for models in series for model in models], positive)
    if not frame.height or not frame["mixed"].any():
        return
    marks = (
        "A marker is where a model's own test predictions lie: at its threshold, or else at the likelier "
        "class. It counts all splits together, so it may lie off the curve."
    )
    marks += " A formula has no scores, so it is a marker alone." if rules else ""
    marks += " Models that give the same scores share one curve." * any(models[1:] for models in series)
    share = _rate(frame, "rows", "rows", "other_rows")

    def draw(plane: Plane, chance: list[float]) -> Figure:
        figure, (axes,) = style.panels([""], plane.x, plane.y, square=True)
        axes.plot([0, 1], chance, **GUIDE)
        for at, models in enumerate(series):
            if joined := models[0] in learned:
                look = style.line(at, "")
                curve = plane.curve(frame.filter(model=models[0]))
                axes.plot(*curve, color=look["color"], linestyle=look["linestyle"])
            for nth, model in enumerate(models):
                rows = frame.filter(model=model)
                look = style.marks(at, _with_threshold(source.label(model), rows), joined)
                if nth:
                    look |= {"marker": MARKERS[(at + nth) % len(MARKERS)], "markerfacecolor": "none"}
                axes.plot(*plane.point(rows), markersize=6, markeredgewidth=1.2, zorder=3, **look)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=TICKS, yticks=TICKS)
        style.legend(figure)
        return figure

    positive = source.label(positive)
    averaged = "Each split gives a curve of its own, and their heights are averaged as their areas are"
    plane = Plane("1 \N{MINUS SIGN} specificity", f"Sensitivity to “{positive}”", _roc_curve, _roc_point)
    caption = (
        f"Finding “{positive}”, on test rows. {averaged}, so the area is the model's AUC. {marks} "
        f"The dashed diagonal is chance.{cut}"
    )
    yield Exhibit("roc", "fit", "ROC curves", caption, sql, partial(draw, plane, [0, 1]))
    plane = Plane(
        f"Recall of “{positive}”", f"Precision for “{positive}”", _precision_curve, _precision_point
    )
    caption = (
        f"Finding “{positive}”, on test rows. {averaged}, so the area is the model's PR AUC. {marks} "
        f"The dashed line is chance: the share of test rows that are positive, {share:.1%}.{cut}"
    )
    title = "Precision-recall curves"
    yield Exhibit("precision-recall", "fit", title, caption, sql, partial(draw, plane, [share, share]))


def _steps(source: FigureSource, models: list[str], label: str | None = None) -> tuple[str, pl.DataFrame]:
    """Each split's test rows in steps of falling score. `mixed` marks a split that has rows of both sides."""
    keys, repeat = source.keys, "0" if source.pools_repeats else "coalesce(repeat, split)"
    sql, frame = source.query(
        f"SELECT model, class, {repeat} AS repeat, split, min(score) AS score,",
        "  count(*) FILTER (yes) AS rows, count(*) FILTER (NOT yes) AS other_rows,",
        "  count(*) FILTER (yes AND predicted_class = class) AS found,",
        "  count(*) FILTER (NOT yes AND predicted_class = class) AS false_alarms,",
        "  avg(precision ORDER BY precision) FILTER (yes) AS precision, min(threshold) AS threshold",
        "FROM (",
        "  SELECT model, class, repeat, split, score, predicted_class, class = actual_class AS yes,",
        f"    floor({MOST_THRESHOLDS} * percent_rank() OVER by_score) AS step, threshold,",
        "    avg((class = actual_class)::INT) OVER by_score AS precision",
        f"  FROM class_scores JOIN predictions USING ({keys}, model, split, part, row_id)",
        f"  JOIN splits USING ({keys}, split, part, row_id)",
        f"  JOIN (SELECT {keys}, model, split, TRY_CAST(details::JSON ->> 'threshold' AS DOUBLE)",
        f"    AS threshold FROM models) USING ({keys}, model, split)",
        f"  WHERE {source.this} AND part = 'test' AND isfinite(score)",
        f"  AND {one_of('model', models)}" + ("" if label is None else f" AND class = {sql_text(label)}"),
        "  WINDOW by_score AS (PARTITION BY model, class, split ORDER BY score DESC)",
        ") GROUP BY model, class, repeat, split, step ORDER BY model, class, split, step",
    )
    both = (pl.col("rows") > 0).any() & (pl.col("other_rows") > 0).any()
    return sql, frame.with_columns(mixed=both.over("model", "class", "split") if frame.height else False)


def _with_threshold(model: str, steps: pl.DataFrame) -> str:
    thresholds = steps["threshold"].drop_nulls().sort()
    ends = dict.fromkeys(f"{end:.2g}" for end in (*thresholds.head(1), *thresholds.tail(1)))
    return f"{model}, threshold {' to '.join(ends)}" if ends else model


def _roc_curve(steps: pl.DataFrame) -> Line:
    def line(own: pl.DataFrame) -> Line:
        return _reached(own["other_rows"]), _reached(own["rows"])

    return _mean_curve(steps, line, pl.col("rows").sum() * pl.col("other_rows").sum())


def _precision_curve(steps: pl.DataFrame) -> Line:
    """A staircase, whose area is the average precision."""

    def line(own: pl.DataFrame) -> Line:
        own = own.filter(pl.col("rows") > 0)
        return _reached(own["rows"]).repeat(2)[1:-1], own["precision"].to_numpy().repeat(2)

    return _mean_curve(steps, line, pl.col("rows").sum())


def _reached(counts: pl.Series) -> np.ndarray:
    return np.r_[0, counts.cum_sum() / counts.sum()]


def _mean_curve(steps: pl.DataFrame, line: Callable[[pl.DataFrame], Line], weight: pl.Expr) -> Line:
    """The mean height of the splits' curves. `weight` is that of a split within its repeat."""
    splits = steps.filter("mixed").partition_by("split")
    curves = [line(own) for own in splits]
    weights = np.array([own.select(weight).item() for own in splits])
    repeats = np.array([own["repeat"][0] for own in splits])
    # A curve goes straight up or down at its corners, so it is read just before and just after each.
    corners = np.unique(np.concatenate([across for across, _ in curves]).round(14))
    x = (corners[:, None] + [-1e-12, 1e-12]).ravel()
    heights = [np.interp(x, across, up) for across, up in curves]
    return x.clip(0, 1), np.average(heights, axis=0, weights=weights / np.bincount(repeats, weights)[repeats])


def _rate(steps: pl.DataFrame, part: str, *whole: str) -> float:
    """On the test rows of a repeat together, averaged over the repeats that have any to count."""
    rate = pl.col(part).sum() / pl.sum_horizontal(whole).sum()
    rates = steps.group_by("repeat", maintain_order=True).agg(rate=rate)["rate"].drop_nans().to_numpy()
    return rates.mean() if len(rates) else np.nan


def _roc_point(steps: pl.DataFrame) -> Point:
    return _rate(steps, "false_alarms", "other_rows"), _rate(steps, "found", "rows")


def _precision_point(steps: pl.DataFrame) -> Point:
    return _rate(steps, "found", "rows"), _rate(steps, "found", "found", "false_alarms")


def calibration(source: FigureSource) -> Iterator[Exhibit]:
    statistics = ("from", "to", "predicted", "observed", "low", "high", "n")
    sql, frame = source.query(
        "SELECT model, subject AS class, other::INT AS bin,",
        ",\n".join(f"""  max(value) FILTER (statistic = '{name}') AS "{name}\"""" for name in statistics),
        f"FROM diagnostics WHERE {source.this} AND analysis = 'calibration'",
        "GROUP BY ALL ORDER BY model, class, bin",
    )
    if not frame.height:
        return
    classes, fewer = source.explained(distinct(frame, "class"), MOST_PANELS)
    most = source.most(MOST_PANELS, style.MOST_PANELS) // len(classes)
    alike = source.sharing_scores(frame["model"])
    models, cut = source.described(most, list(alike))
    resampled = [model for model in models if source.is_resampled(model)]
    cases = [(model, label) for model in models for label in classes]
    shown = frame.filter(pl.col("model").is_in(models), pl.col("class").is_in(classes))
    top = min(1, 1.05 * shown.select("predicted", "high").to_numpy().max())
    # The bins of a rare class crowd near 0, where a square root spreads them out.
    power = 0.5 if np.median(shown["predicted"].to_numpy()) < top / 5 else 1

    def draw() -> Figure:
        alone = len(classes) == 1
        names = {
            model: listed(map(source.label, own))
            if len(own) < 3
            else f"{source.label(model)} and {len(own) - 1} more"
            for model, own in alike.items()
        }
        names |= {model: f"{names[model]} (resampled)" for model in resampled}
        titles = [
            names[model] if alone else f"{names[model]}: {source.label(label)}" for model, label in cases
        ]
        name = f"“{source.label(classes[0])}”" if alone else "the class"
        height = 66 if len(cases) in (1, 2, 4) else 55
        figure, all_axes = style.panels(titles, f"Probability of {name}", f"Observed share of {name}", height)
        for axes, (model, label) in zip(all_axes, cases, strict=True):
            _reliability(axes, frame.filter(pl.col("class") == label, model=model), top, power)
        return figure

    caption = (
        "Test rows of all splits, in bins of predicted probability. Where probabilities mean what they say, "
        "the points lie on the dashed line. Upright lines are 95% intervals, and grey bars count each bin's "
        f"rows ({span(shown['n'].cast(int))})."
    )
    caption += " Both axes have a square-root scale." if power < 1 else ""
    if resampled:
        caption += (
            f" The training rows of {listed(map(source.label, resampled))} were resampled, which can "
            "overstate the probability of a rarer class. The test rows were not."
        )
    caption += _same_scores(source, alike, models)
    yield Exhibit("calibration", "fit", "Calibration", caption + cut + fewer, sql, draw)


def _reliability(axes: Axes, bins: pl.DataFrame, top: float, power: float) -> None:
    """Both axes run from 0 to `top`, on the scale of that `power`."""

    def place(value: np.ndarray) -> np.ndarray:
        return np.sign(value) * np.abs(value / top) ** power

    def value_at(place: np.ndarray) -> np.ndarray:
        return np.sign(place) * np.abs(place) ** (1 / power) * top

    axes.plot([0, top], [0, top], **GUIDE)
    axes.plot(bins["predicted"], bins["observed"], "o-", color=BLUE)
    axes.vlines(bins["predicted"], bins["low"], bins["high"], color=BLUE, linewidth=0.7)
    # The counts stand in a strip of their own under the diagram.
    ends, counts = bins["from", "to"].to_numpy().clip(0, top), bins["n"].to_numpy()
    digit = 1.5 / style.panel_width(axes)
    strip = axes.get_xaxis_transform()
    for (start, end), count, height in zip(ends, counts, 0.09 * counts / counts.max(), strict=True):
        # A bin of equal scores has no width, so its edge is drawn.
        edge = "white" if end > start else style.GREY
        axes.bar(start, height, end - start, align="edge", fc="#bbbbbb", ec=edge, lw=0.5, transform=strip)
        left, right = place(np.array([start, end]))
        # A count that is too long for its bin stands upright, if a line of text fits there.
        text, middle = f"{count:.0f}", float(value_at((left + right) / 2))
        if right - left > 1.4 * digit:
            look: dict[str, Any] = {"ha": "center", "va": "bottom", "size": 6, "transform": strip}
            axes.text(middle, height + 0.01, text, rotation=90 * (right - left < digit * len(text)), **look)
    if power < 1:
        axes.set_xscale("function", functions=(place, value_at))
        axes.set_yscale("function", functions=(place, value_at))
        ticks = [float(f"{tick:.1g}") for tick in value_at(np.array([0, 0.2, 0.4, 0.6, 0.8, 1]))]
    else:
        ticks = list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, top))
    ticks = sorted({tick for tick in ticks if tick <= 1.03 * top})
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(xlim=value_at(np.array([-0.03, 1.03])), ylim=value_at(np.array([-0.24, 1.03])))
