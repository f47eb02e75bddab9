"""Which features and members a model relies on."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from specc.catalogue.analyses import RELATED
from specc.prose import listed
from specc.quoting import sql_text
from specc.reporting.figures import style
from specc.reporting.figures.source import Exhibit, FigureSource, distinct, file_name, first_of, one_of
from specc.reporting.figures.style import BLUE, COLOURS, GREY, INCH, MOST_ROWS, ORANGE

MOST_SOBOL_INPUTS = 15


def how_altered(source: FigureSource, analysis: str, models: Sequence[str], shown: Sequence[str] = ()) -> str:
    """For a caption: whether derived features followed the altered columns, some of which are `shown`."""
    _, frame = source.query(
        f"SELECT DISTINCT subject FROM diagnostics WHERE {source.this} AND analysis = 'derived_again'",
        f"AND other = {sql_text(analysis)} AND {one_of('model', models)} ORDER BY subject",
    )
    derived = frame["subject"].to_list()
    if not derived:
        return " Each feature was altered with the model's other features held."
    said = ""
    if followed := [source.short(name) for name in derived if name not in shown]:
        said = f" Raw inputs were altered, and {listed(followed, 6)} derived from them again."
    if direct := [source.short(name) for name in derived if name in shown]:
        said += f" Where shown, {listed(direct, 6)} took the value directly, with the raw inputs held."
        said += " Elsewhere, derived features followed the raw inputs."
    return said


def importance(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = source.query(
        "SELECT model, analysis, subject AS feature,",
        "  max(value) FILTER (statistic IN ('mean', 'share')) AS mean,",
        "  max(value) FILTER (statistic IN ('sd', 'share_sd')) AS sd",
        f"FROM diagnostics WHERE {source.this} AND analysis IN ('importance', 'tree_importance')",
        "GROUP BY model, analysis, feature ORDER BY model, analysis, mean DESC, feature",
    )
    frame = frame.drop_nulls("mean")
    if not frame.height:
        return
    models, cut = source.interpreted(
        source.most(3, len(COLOURS)), frame.filter(analysis="importance")["model"]
    )
    for at, model in enumerate(models):
        shuffled, in_trees = (
            _labelled(source, frame.filter(model=model, analysis=one)["feature", "mean", "sd"], "feature")
            for one in ("importance", "tree_importance")
        )
        name, title = source.metric("Worsening of"), "Permutation importance"
        caption = "How much the test score worsens when a feature is shuffled, with one standard deviation."
        caption += f"{how_altered(source, 'importance', [model])} Features that go together hide each other."
        draw = partial(style.bars, shuffled, name)
        if in_trees.height:
            caption = (
                f"(a) {caption} (b) The trees' own importances, as shares, for the features that the trees "
                "split on. They come from the training rows, and favour features with many values. "
                + _spread(in_trees)
            )
            title, draw = "Importance", partial(_side_by_side, shuffled, in_trees, name)
        caption += cut + first_of(MOST_ROWS, max(shuffled.height, in_trees.height), "features")
        caption += source.whole(model)
        if in_trees.height and model in source.corrected:
            caption += " The trees of (b), though, are the correction alone."
        title += f" in {source.label(model)}"
        yield Exhibit(file_name("importance", at, model), "explanation", title, caption, sql, draw)


def _side_by_side(shuffled: pl.DataFrame, in_trees: pl.DataFrame, name: str) -> Figure:
    frames = [frame.head(MOST_ROWS) for frame in (shuffled, in_trees)]
    figure, all_axes = _row_panels(["Permutation", "In the trees"], [frame["feature"] for frame in frames], 4)
    for axes, frame, x in zip(all_axes, frames, (name, "Share of importance"), strict=True):
        whiskers = frame["sd"].fill_null(0) if frame["sd"].count() else None
        axes.barh(range(frame.height), frame["mean"], 0.65, xerr=whiskers, color=BLUE, error_kw={"lw": 0.8})
        axes.set_xlabel(style.fitted(x, 60))
    return figure


def _row_panels(titles: Sequence[str], rows: Sequence[pl.Series], pitch: float) -> tuple[Figure, list[Axes]]:
    """Panels that each have a row for each of their own labels."""
    figure, all_axes = style.panels(titles)
    texts = [[style.fitted(label, 26) for label in labels] for labels in rows]
    pitch = max(pitch, 6.5) if any("\n" in text for own in texts for text in own) else pitch
    down = all_axes[0].get_gridspec().nrows  # type: ignore[union-attr]
    figure.set_figheight(down * (18 + pitch * max(3, *map(len, texts))) / INCH)
    for axes, own in zip(all_axes, texts, strict=True):
        axes.set_yticks(range(len(own)), own)
        axes.set_ylim(len(own) - 0.4, -0.6)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.grid(axis="x")
    return figure, all_axes


def sobol(source: FigureSource) -> Iterator[Exhibit]:
    columns = (
        f"  max(value) FILTER (statistic = '{order}{part}') AS {order}{part},"
        for order in ("first_order", "total")
        for part in ("", "_low", "_high", "_sd")
    )
    sql, frame = source.query(
        "SELECT model, other AS class, subject AS input,",
        *columns,
        f"FROM diagnostics WHERE {source.this} AND analysis = 'sobol' AND statistic <> 'dependence'",
        "GROUP BY ALL ORDER BY model, class, total DESC, input",
    )
    frame = frame.drop_nulls("total")
    if not frame.height:
        return
    models, cut = source.interpreted(source.most(3, len(COLOURS)), frame["model"])
    for at, model in enumerate(models):
        own = _labelled(source, frame.filter(model=model), "input")
        classes, fewer = source.explained(distinct(own, "class"), 3)
        parts = [own.filter(pl.col("class") == label) for label in classes] or [own]
        titles = [f"Score of “{source.label(label)}”" for label in classes] or [""]
        of = "a class's score" if classes else f"the predicted {source.short(source.run.about['target'])}"
        caption = (
            f"Each input's share of the variance of {of}: alone (first order), and with all its interactions "
            "(total). Inputs are drawn independently, each from its own values in the table."
            + _related(source, model)
            + how_altered(source, "sobol", [model])
            + " Black whiskers are 95% intervals of the sampling error."
            + (
                " Bars are means over splits, with one standard deviation in grey."
                * bool(own["total_sd"].count())
            )
            + cut
            + fewer
            + first_of(MOST_SOBOL_INPUTS, parts[0].height, "inputs, by total index")
            + source.whole(model)
        )
        draw = partial(_indices, titles, [part.head(MOST_SOBOL_INPUTS) for part in parts])
        title = f"Sobol indices of {source.label(model)}"
        yield Exhibit(file_name("sobol", at, model), "explanation", title, caption, sql, draw)


def _related(source: FigureSource, model: str) -> str:
    _, frame = source.query(
        f"SELECT subject FROM diagnostics WHERE {source.this} AND analysis = 'sobol'",
        f"AND model = {sql_text(model)} AND statistic = 'dependence' AND value >= {RELATED} ORDER BY subject",
    )
    names = listed([source.short(name) for name in frame["subject"]], 8) if frame.height else ""
    return names and f" In fact the other inputs explain much of {names}, so untested combinations count too."


def _indices(titles: Sequence[str], parts: Sequence[pl.DataFrame]) -> Figure:
    figure, all_axes = _row_panels(titles, [part["input"] for part in parts], 6.5)
    for axes, part in zip(all_axes, parts, strict=True):
        looks = (("first_order", "First order", -0.19, BLUE), ("total", "Total", 0.19, ORANGE))
        for order, name, shift, colour in looks:
            places, value = np.arange(part.height) + shift, part[order].to_numpy()
            axes.barh(places, value, 0.38, color=colour, label=name)
            sd = part[f"{order}_sd"].cast(pl.Float64).to_numpy()
            axes.hlines(places, value - sd, value + sd, color=GREY, linewidth=0.5)
            axes.hlines(places, part[f"{order}_low"], part[f"{order}_high"], color="black", linewidth=1.3)
        axes.set_xlabel("Sobol index")
    figure.set_figheight(figure.get_figheight() + 4 / INCH)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _labelled(source: FigureSource, frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return frame.with_columns(pl.Series(one, map(source.short, frame[one]), pl.String) for one in columns)


def stack_weights(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = _details(source, "weights", "kind = 'stacking'")
    if not frame.height:
        return
    models, cut = source.leading(len(COLOURS), frame["model"])
    shown = pl.concat(frame.filter(model=model) for model in models).head(MOST_ROWS)
    shown = _labelled(source, shown, "model", "name")
    label = pl.col("name") if len(models) == 1 else pl.format("{}: {}", "model", "name")
    caption = f"The weight that each stack gives each member. {_spread(shown)}{cut}"
    caption += first_of(MOST_ROWS, frame.height, "weights")
    draw = partial(style.bars, shown.select(label, "mean", "sd"), "Weight")
    yield Exhibit("stack-weights", "explanation", "Stack weights", caption, sql, draw)


def feature_scores(source: FigureSource) -> Iterator[Exhibit]:
    sql, frame = _details(source, "feature_scores", "kind <> 'selected'")
    if not frame.height:
        return
    (model,), cut = source.leading(1, frame["model"])
    rows = frame.filter(model=model)
    caption = f"The scores by which the features of {source.label(model)} were selected, on training rows. "
    if model in source.corrected:
        caption += (
            f"They are scores for the error of {source.label(source.corrected[model])}, not for the target. "
        )
    caption += _spread(rows.head(MOST_ROWS)) + cut + first_of(MOST_ROWS, rows.height, "features")
    draw = partial(style.bars, _labelled(source, rows.drop("model"), "name"), "Selection score")
    yield Exhibit("feature-scores", "explanation", "Feature scores", caption, sql, draw)


def _details(source: FigureSource, key: str, condition: str) -> tuple[str, pl.DataFrame]:
    return source.query(
        "SELECT model, entry.key AS name, avg(entry.value ORDER BY split) AS mean, "
        "stddev(entry.value ORDER BY split) AS sd",
        "FROM (",
        "  SELECT model, split, "
        f"unnest(map_entries(TRY_CAST(details::JSON -> '{key}' AS MAP(VARCHAR, DOUBLE)))) AS entry",
        f"  FROM models WHERE {source.this} AND split IS NOT NULL AND {condition}",
        ") WHERE entry.value IS NOT NULL GROUP BY model, name ORDER BY model, mean DESC, name",
    )


def _spread(frame: pl.DataFrame) -> str:
    several = frame["sd"].count()
    return "Bars are means over splits, with one standard deviation." if several else "There is one split."
