"""What each search tried, and how training went over seeds, rows and epochs."""

import json
import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from scipy.stats import rankdata

from specc.quoting import sql_text
from specc.reporting.figures import style
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, file_name
from specc.reporting.figures.style import BLUE, COLOURS, COLUMN, GUIDE, MOST_ROWS, ORANGE, PAGE, RED
from specc.reporting.model_phrases import reset_keys
from specc.reporting.seeds import sharing_seeds
from specc.reporting.settings import default_values

MOST_LEVELS = 10
SEARCH_SCOPE = "Validation score over the folds of the first split."
STOPPED: dict[str, Any] = {"marker": "x", "linestyle": "none", "color": style.GREY, "markeredgewidth": 0.6}


class Levels(NamedTuple):
    """The values that a search tried for one setting."""

    name: str
    labels: list[str]
    places: list[int]
    """Each candidate's place among the labels."""


def searches(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT model, stage, trial, params, bool_or(chosen) AS chosen,",
        "  bool_or(stopped IS TRUE) AS stopped, if(count(error) = 0 AND NOT bool_or(stopped IS TRUE),",
        "  coalesce(max(trials.score), avg(value ORDER BY fold)), NULL) AS score",
        f"FROM trials WHERE {source.scored} AND {source.first('split')}",
        "GROUP BY model, stage, trial, params ORDER BY model, stage, trial",
    )
    if not frame["score"].count():
        return
    failed = frame.filter(stopped=False)["score"].null_count()
    left_out = f" Candidates left out for having no score: {failed}." if failed else ""
    frame = frame.filter(pl.col("score").is_not_null() | pl.col("stopped"))
    frame = frame.sort("score", descending=not source.lower_is_better, nulls_last=True, maintain_order=True)
    models, cut = source.leading(6, frame["model"])
    dots = f"{SEARCH_SCOPE} Each dot is a candidate, and the star is the one chosen."
    caption = f"{dots}{_crosses(frame, models)} {source.direction}{cut}{left_out}"
    stages = partial(_stages, source, frame, models)
    yield Exhibit("stages", "tuning", "Search results by stage", caption, sql, stages)

    if (adaptive := _adaptive(source, frame)).height:
        models, cut = source.leading(6, adaptive["model"])
        caption = (
            f"{dots} The line is the best score so far: if it still moves on the right, more draws may help. "
            f"It flatters the search, which chose by these scores.{_crosses(adaptive, models)} "
            f"{source.direction}{cut}"
        )
        progress = partial(_progress, source, adaptive, models)
        yield Exhibit("search-progress", "tuning", "Progress of Bayesian searches", caption, sql, progress)

    grids = {model: grid for model in distinct(frame, "model") if (grid := _grid(frame.filter(model=model)))}
    models, cut = source.leading(3, list(grids))
    for at, model in enumerate(models):
        raced = " A race stopped all the candidates of a cell with a cross."
        stage, across, down, scores = grids[model]
        several = frame.filter(model=model)["stage"].n_unique() > 1
        only = f" Only stage {stage + 1} is shown, the last that varies two settings." * several
        winner = _winner(frame.filter(model=model), stage, across, down, _reset(source, model))
        marked = (
            "The frame marks the values of the final model."
            if winner
            else "No cell has the final model's values."
        )
        caption = (
            f"{SEARCH_SCOPE}{only} Each cell holds the best candidate with those two values; "
            "darker is better, and a blank has no score. A setting with many numbers is binned."
            f" {marked}{raced if np.isnan(scores).any() else ''}{cut}"
        )
        draw = partial(_map, source, across, down, scores, winner)
        yield Exhibit(
            file_name("search", at, model), "tuning", f"Search of {source.label(model)}", caption, sql, draw
        )


def _crosses(frame: pl.DataFrame, models: list[str]) -> str:
    stopped = frame.filter(pl.col("model").is_in(models))["stopped"].any()
    return (
        " A cross on the edge is a candidate that a race stopped, which has no score or rank."
        if stopped
        else ""
    )


def _candidates(source: FigureSource, axes: Axes, rows: pl.DataFrame) -> None:
    """At their `x`. A stopped one ran other folds than the rest, so it goes on the worse edge."""
    scored, chosen = rows.drop_nulls("score"), rows.filter(chosen=True)
    axes.scatter(scored["x"], scored["score"], color=BLUE, **style.cloud(scored.height))
    outline: dict[str, Any] = {"markeredgecolor": "black", "markeredgewidth": 0.4}
    axes.plot(chosen["x"], chosen["score"], "*", color=ORANGE, markersize=8, **outline)
    if len(stopped := rows.filter(stopped=True)["x"]):
        edge = np.full(len(stopped), 0.98 if source.lower_is_better else 0.02)
        axes.plot(stopped, edge, transform=axes.get_xaxis_transform(), **STOPPED)
    axes.margins(0.08, 0.12 if len(stopped) else 0.08)
    style.log_if_wide(axes, scored["score"].to_numpy())


def _stages(source: FigureSource, frame: pl.DataFrame, models: list[str]) -> Figure:
    raced = frame.filter(pl.col("model").is_in(models))["stopped"].any()
    label = "Finishers, best first" if raced else "Candidates, best first"
    figure, all_axes = style.panels(list(map(source.label, models)), label, source.metric("Validation"), 40)
    for axes, model in zip(all_axes, models, strict=True):
        share = (pl.int_range(pl.len()) + 0.5) / pl.len()
        rows = frame.filter(model=model).with_columns(x=pl.col("stage") + 0.6 + 0.8 * share.over("stage"))
        stages = [stage + 1 for stage in distinct(rows, "stage")]
        axes.set_xticks(stages, [f"Stage {stage}" if len(stages) <= 4 else str(stage) for stage in stages])
        _candidates(source, axes, rows)
        for own in rows.partition_by("stage"):
            if len(stopped := own.filter(stopped=True)["x"].to_numpy()):
                start, end = stopped.min() - 0.4 / own.height, stopped.max() + 0.4 / own.height
                axes.axvspan(start, end, color=style.GREY, alpha=0.15, linewidth=0, zorder=0)
                place: dict[str, Any] = {
                    "ha": "center",
                    "va": "center",
                    "transform": axes.get_xaxis_transform(),
                }
                axes.text((start + end) / 2, 0.5, "stopped, not ranked", rotation=90, size="small", **place)
    return figure


def _adaptive(source: FigureSource, frame: pl.DataFrame) -> pl.DataFrame:
    """The candidates of `bayes` stages, in the order in which they were drawn."""
    stages = {
        (model.name, at)
        for model in (source.study.target.models if source.study else ())
        for at, stage in enumerate(model.stages)
        if stage.method == "bayes"
    }
    drawn = frame.filter([row in stages for row in frame["model", "stage"].rows()]).sort("stage", "trial")
    return drawn.with_columns(x=pl.col("trial") + 1)


def _progress(source: FigureSource, frame: pl.DataFrame, models: list[str]) -> Figure:
    stages = [own for model in models for own in frame.filter(model=model).partition_by("stage")]
    several = len(stages) > len(models)
    titles = [source.label(own["model"][0]) + f", stage {own['stage'][0] + 1}" * several for own in stages]
    figure, all_axes = style.panels(titles, "Candidates, in the order drawn", source.metric("Validation"), 42)
    for axes, rows in zip(all_axes, stages, strict=True):
        best = rows["score"].cum_min() if source.lower_is_better else rows["score"].cum_max()
        axes.step(rows["x"], best.forward_fill(), where="post", color="black", linewidth=0.8)
        axes.locator_params("x", integer=True)
        _candidates(source, axes, rows)
    return figure


def _grid(rows: pl.DataFrame) -> tuple[int, Levels, Levels, list[float]] | None:
    """The last stage that varies two settings, and the two that move its score most.

    Rows come best first. The score of a stopped candidate is NaN.
    """
    for stage in sorted(distinct(rows.drop_nulls("score"), "stage"), reverse=True):
        own = rows.filter(stage=stage)
        candidates, scores = [_settings(params) for params in own["params"]], own["score"].to_numpy()
        keys = [key for key in candidates[0] if all(key in candidate for candidate in candidates)]
        settings = [_levels(key, [candidate[key] for candidate in candidates]) for key in keys]
        varied = [levels for levels in settings if 1 < len(levels.labels) <= MOST_ROWS]
        if len(varied) >= 2:
            # Being stopped says much about a setting. With one candidate left, it is all that is known.
            standing = rankdata(np.arange(len(scores)).clip(max=own["score"].count()))
            most = sorted(varied, key=partial(_unexplained, standing if own["stopped"].any() else scores))[:2]
            across, down = sorted(most, key=lambda levels: len(levels.labels))
            return stage, across, down, scores.tolist()
    return None


def _reset(source: FigureSource, name: str) -> dict[str, Any]:
    """The final values of the settings that only earlier stages tried."""
    models = source.study.target.models if source.study else ()
    own = next((model for model in models if model.name == name), None)
    return default_values(source, own, reset_keys(own)) if own else {}


def _winner(
    rows: pl.DataFrame, stage: int, across: Levels, down: Levels, reset: dict[str, Any]
) -> tuple[int, int] | None:
    """The cell with the chosen values. They may have won in a later stage than the one that is shown."""

    def values(params: str) -> list[Any]:
        return [(reset | _settings(params)).get(levels.name, ...) for levels in (across, down)]

    chosen = list(map(values, rows.filter(chosen=True)["params"]))
    cells = zip(rows.filter(stage=stage)["params"], across.places, down.places, strict=True)
    return next(((column, row) for params, column, row in cells if values(params) in chosen), None)


def _unexplained(scores: np.ndarray, levels: Levels) -> float:
    """The variance of the scores that this setting does not explain."""
    places = np.array(levels.places)
    means = np.bincount(places, scores) / np.bincount(places)
    return float(((scores - means[places]) ** 2).sum() / max(1, len(scores) - len(means)))


def _settings(params: str) -> dict[str, Any]:
    """If only `hidden` was searched, it is shown as two settings: the first layer, and the rest."""
    settings = json.loads(params)
    if list(settings) == ["hidden"] and isinstance(layout := settings["hidden"], list) and layout:
        return {"units in the first layer": layout[0], "units in later layers": layout[1:]}
    return settings


def _levels(name: str, values: list[Any]) -> Levels:
    """Numbers go into ranges if there are many, or if they never repeat, as in a random search."""
    count = len(set(values)) if all(isinstance(value, int | float) for value in values) else 0
    if count > MOST_LEVELS or count == len(values) > 5:
        bins = np.array_split(sorted(set(values)), min(5, math.isqrt(count)))
        places = np.searchsorted([part[-1] for part in bins], values).tolist()
        ranges = [f"{style.number(part[0])} to\N{NO-BREAK SPACE}{style.number(part[-1])}" for part in bins]
        return Levels(name, ranges, places)
    values = [_distinguished(value, values) for value in values]
    labels = list(dict.fromkeys(map(_label, sorted(values, key=_order))))
    return Levels(name, labels, [labels.index(_label(value)) for value in values])


def _is_model(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"kind", "params"}


def _distinguished(value: Any, among: list[Any]) -> Any:
    """A label has little room, so a model keeps only the settings that differ within its kind."""
    if not _is_model(value):
        return value
    alike = [other["params"] for other in among if _is_model(other) and other["kind"] == value["kind"]]
    own = {key: one for key, one in value["params"].items() if any(other.get(key) != one for other in alike)}
    return value | {"params": own}


def _order(value: Any) -> tuple[int, Any]:
    if isinstance(value, list):
        return 1, (len(value), [*map(_order, value)])
    if isinstance(value, dict):
        return 3, [(key, _order(one)) for key, one in value.items()]
    return (0, value) if isinstance(value, int | float) else (2, str(value))


def _label(value: Any) -> str:
    if isinstance(value, list):
        return "-".join(map(_label, value)) or "none"
    if _is_model(value):
        return f"{value['kind'].rpartition('.')[2]} {_label(value['params'])}".strip()
    if isinstance(value, dict):
        return ", ".join(f"{key}={_label(one)}" for key, one in value.items())
    if value is None:
        return "none"
    return style.number(value) if isinstance(value, float) else str(value)


def _map(
    source: FigureSource, across: Levels, down: Levels, scores: list[float], winner: tuple[int, int] | None
) -> Figure:
    shades = np.full((len(down.labels), len(across.labels)), np.nan)
    for row, column, score in reversed(list(zip(down.places, across.places, scores, strict=True))):
        shades[row, column] = score
    wide = len(across.labels) > 5
    figure, axes = style.single(PAGE if wide else COLUMN, max(62, 28 + 5 * len(down.labels)))
    texts = [[style.number(value) for value in row] for row in shades]
    colours = "viridis" if source.lower_is_better else "viridis_r"
    mesh = style.heat_map(axes, shades, across.labels, down.labels, texts, cmap=colours)
    stopped = {cell for cell in zip(across.places, down.places, strict=True) if np.isnan(shades[cell[::-1]])}
    if stopped:
        axes.plot(*np.transpose(sorted(stopped)), **STOPPED)
    if winner:
        corner = winner[0] - 0.5, winner[1] - 0.5
        axes.add_patch(
            Rectangle(corner, 1, 1, fill=False, edgecolor=ORANGE, linewidth=2, clip_on=False, zorder=3)
        )
    axes.set(xlabel=style.fitted(across.name), ylabel=style.fitted(down.name))
    figure.colorbar(mesh, label=style.fitted(source.metric("Validation")), ticks=MaxNLocator(5))
    return figure


def seeds(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT parent AS restarts, model, train, validation, test",
        f"FROM leaderboard JOIN models USING ({source.keys}, model)",
        f"WHERE {source.scored} AND {source.first('split')} AND role = 'seed'",
        "ORDER BY model",
    )
    parts = [part for part in ("train", "validation", "test") if frame[part].count()]
    if not parts:
        return
    names, cut = source.leading(6, frame["restarts"])
    # Restarts that trained the same seeds share a panel.
    owners = sharing_seeds(source, names)

    def draw() -> Figure:
        groups = [frame.filter(restarts=name) for name in owners]
        called = [", ".join(map(source.label, own)) for own in owners.values()]
        titles = [f"{name}: {rows.height} seeds" for name, rows in zip(called, groups, strict=True)]
        figure, all_axes = style.panels(titles, y=source.metric(), same_y=True)
        for axes, rows in zip(all_axes, groups, strict=True):
            values = [rows[part].drop_nulls().to_numpy() for part in parts]
            axes.boxplot(values, widths=0.5, showfliers=False, medianprops={"color": RED}, manage_ticks=False)
            axes.set_xticks(range(1, len(parts) + 1), [part.capitalize() for part in parts])
            for at, own in enumerate(values, 1):
                axes.scatter(
                    at + np.linspace(-0.15, 0.15, len(own)), own, color=BLUE, **style.cloud(len(own))
                )
        return figure

    caption = "The same settings from different seeds, a dot each. Boxes hold the middle half. "
    caption += source.direction + cut
    yield Exhibit("seeds", "tuning", "Scores over seeds", caption, sql, draw)


def learning_curves(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT model, avg(rows) AS rows, avg(train ORDER BY split, fold) AS train,",
        "  avg(validation ORDER BY split, fold) AS validation, stddev(own ORDER BY split, fold) AS sd",
        "FROM (",
        "  SELECT model, split, fold, rows, max(coalesce(score, value)) FILTER (part = 'train') AS train,",
        "    max(coalesce(score, value)) FILTER (part = 'validation') AS validation,",
        "    max(value) FILTER (part = 'validation') AS own,",
        "    row_number() OVER (PARTITION BY model, split, fold ORDER BY rows) AS step",
        f"  FROM learning_curves WHERE {source.scored} GROUP BY model, split, fold, rows",
        ") GROUP BY model, step ORDER BY model, step",
    )
    if not (frame := frame.drop_nulls(["train", "validation"])).height:
        return
    models, cut = source.leading(6, frame["model"])
    curves = [frame.filter(model=model) for model in models]

    def draw() -> Figure:
        figure, all_axes = style.panels(
            list(map(source.label, models)), "Training rows", source.metric(), 42, same_y=True
        )
        for axes, rows in zip(all_axes, curves, strict=True):
            x, mean, sd = rows["rows"], rows["validation"], rows["sd"].fill_null(0)
            axes.fill_between(x, mean - sd, mean + sd, color=BLUE, alpha=0.15, linewidth=0)
            axes.plot(x, mean, **style.marks(0, "Validation", joined=True))
            axes.plot(x, rows["train"], **style.marks(1, "Train", joined=True))
        style.legend(figure)
        return figure

    def draw_gap() -> Figure:
        figure, (axes,) = style.panels([""], "Training rows", source.metric("Gap in"))
        sign = 1 if source.lower_is_better else -1
        for at, (model, rows) in enumerate(zip(models, curves, strict=True)):
            gap = sign * (rows["validation"] - rows["train"])
            axes.plot(rows["rows"], gap, **style.marks(at, source.label(model), joined=True))
        axes.axhline(0, **GUIDE)
        style.legend(figure)
        return figure

    caption = "Scores over all folds, with a band of one standard deviation of the folds' own. "
    caption += f"If validation is still improving on the right, more rows would help.{cut}"
    yield Exhibit("learning-curves", "tuning", "Learning curves", caption, sql, draw)
    caption = f"How much worse each model scores in validation than on its training rows.{cut}"
    yield Exhibit("learning-gap", "tuning", "Gap between training and validation", caption, sql, draw_gap)


def losses(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT model, metric, part, epoch, value FROM history",
        f"WHERE {source.this} AND {source.first('split')} AND isfinite(value)",
        "AND (trial IS NULL OR (model, stage, trial) IN",
        "(SELECT (model, stage, trial) FROM trials",
        f"  WHERE {source.this} AND {source.first('split')} AND chosen))",
        f"AND NOT {source.has_role('seed')}",
        "ORDER BY model, metric <> 'loss', metric, part, epoch",
    )
    models, cut = source.leading(3, frame["model"])
    for at, model in enumerate(models):
        caption = f"What training recorded in the first split; after a search, for its winner.{cut}"
        if model in source.corrected:
            base = source.label(source.corrected[model])
            caption += f" It is the loss in learning the error of {base}, not the target."
        own = sql.replace("\nORDER BY", f" AND model = {sql_text(model)}\nORDER BY")
        draw = partial(_epochs, frame.filter(model=model))
        yield Exhibit(
            file_name("loss", at, model),
            "tuning",
            f"Loss by epoch of {source.label(model)}",
            caption,
            own,
            draw,
        )


def _epochs(frame: pl.DataFrame) -> Figure:
    metrics, parts = distinct(frame, "metric"), distinct(frame, "part")
    # A network with many terms in its loss has them in one panel; others have a panel per quantity.
    together = len(parts) == 1 and 3 < len(metrics) <= len(COLOURS)
    split, series = ("part", "metric") if together else ("metric", "part")
    groups, names = frame.partition_by(split), distinct(frame, series)
    figure, all_axes = style.panels([""] * len(groups), "Epoch", height=45)
    for axes, rows in zip(all_axes, groups, strict=True):
        axes.set_ylabel("Terms of the loss" if together else rows["metric"][0])
        axes.locator_params("x", integer=True)
        for own in rows.partition_by(series):
            name, marker = own[series][0], "o" if own.height == 1 else ""
            look = style.line(names.index(name), name)
            axes.plot(own["epoch"], own["value"], marker=marker, linewidth=0.9, **look)
        style.log_if_wide(axes, rows["value"].to_numpy())
    style.legend(figure)
    return figure
