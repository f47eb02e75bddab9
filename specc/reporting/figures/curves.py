"""Predicted curves beside measured ones."""

from collections.abc import Iterator

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from specc.reporting.exhibit import Exhibit
from specc.reporting.figures.source import Source, one_of, where
from specc.reporting.figures.style import legend, line, panels


def predicted_curves(source: Source) -> Iterator[Exhibit]:
    if source.run.task != "curve":
        return
    models, cut = source.leading(3)
    sql, frame = source.query(
        f"WITH points AS (SELECT * FROM curve_points WHERE {source.this} AND part = 'test'),",
        "ranked AS (",
        "  SELECT split, row_id, count(*) OVER () AS curves,",
        "    row_number() OVER (ORDER BY avg((predicted - actual) ^ 2), split, row_id) AS place",
        f"  FROM points WHERE {one_of('model', models[:1])} GROUP BY split, row_id",
        ")",
        "SELECT place, curves, row_id, model, x, actual, predicted, extended",
        "FROM points JOIN ranked USING (split, row_id)",
        f"WHERE {one_of('model', models)} "
        "AND place IN (SELECT 1 + round((curves - 1) * i / 5) FROM range(6) AS t(i))",
        "ORDER BY place, model, x",
    )
    if not frame.height:
        return

    def draw() -> Figure:
        curves = frame.partition_by("place")
        titles = [f"Row {rows['row_id'][0]}: {rows['place'][0]} of {rows['curves'][0]}" for rows in curves]
        figure, all_axes = panels(titles, _axis(source, "x"), _axis(source, "y"), 42)
        entries: dict[tuple[int, str], Artist] = {}
        for axes, rows in zip(all_axes, curves, strict=True):
            x, actual, extended = (
                where(rows, model=models[0])[n].to_numpy() for n in ("x", "actual", "extended")
            )
            (entries[-2, "Measured"],) = axes.plot(
                x[~extended], actual[~extended], color="#999999", linewidth=2.6
            )
            if extended.any():
                (entries[-1, "Extended"],) = axes.plot(
                    x[extended], actual[extended], color="#d9d9d9", linewidth=2.6
                )
            for at, model in enumerate(models):
                own = where(rows, model=model)
                (entries[at, model],) = axes.plot(own["x"], own["predicted"], **line(at))
        legend(figure, [(entries[key], key[1]) for key in sorted(entries)])
        return figure

    caption = (
        f"Test curves, evenly spaced from the one that {models[0]} predicts best "
        f"to the one that it predicts worst. The pale part of a record lies beyond its last measurement.{cut}"
    )
    yield Exhibit("curves", "fit", "Predicted and measured curves", caption, sql, draw)


def error_against_x(source: Source) -> Iterator[Exhibit]:
    if source.run.task != "curve":
        return
    models, cut = source.leading(6)
    sql, frame = source.query(
        "SELECT model, x, sqrt(avg((predicted - actual) ^ 2 ORDER BY split, row_id)) AS rmse "
        "FROM curve_points",
        f"WHERE {source.this} AND part = 'test' AND {one_of('model', models)}",
        "GROUP BY model, x ORDER BY model, x",
    )
    if not frame["rmse"].count():
        return

    def draw() -> Figure:
        figure, (axes,) = panels([""], _axis(source, "x"), f"RMSE of {_axis(source, 'y')}")
        rows = [where(frame, model=model) for model in models]
        lines = [axes.plot(own["x"], own["rmse"], **line(at))[0] for at, own in enumerate(rows)]
        axes.set_ylim(bottom=0)
        legend(figure, list(zip(lines, models, strict=True)))
        return figure

    caption = f"Root mean squared error over the test curves at each x, extended points included.{cut}"
    yield Exhibit("error-against-x", "fit", "Error along the curve", caption, sql, draw)


def _axis(source: Source, name: str) -> str:
    """The expression that the spec gives for x or y."""
    spec = source.facts.spec
    return source.named(getattr(spec.curve, name)) if spec and spec.curve else name
