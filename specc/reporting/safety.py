"""What a report shows of the analysis `safety`: a table, a figure and sentences for the methods."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter
from scipy.special import ndtri

from specc.reporting.facts import Facts
from specc.reporting.figures import style
from specc.reporting.figures.source import MOST_POINTS, Exhibit, FigureSource, one_of
from specc.warehouse.factors import factors_of, fixed_formulas, whose_factors

SAFETY_TITLE = "Safety factors, for the model's uncertainty only"
_HEADINGS = {
    "n": "test rows",
    "groups": "test groups",
    "effective_n": "effective rows",
    "degrees_of_freedom": "degrees of freedom",
    "mean": "mean ratio",
    "b": "b",
    "cov": "COV",
    "geometric_mean": "geometric mean ratio",
    "log_sd": "SD of ln ratio",
    "characteristic_k": "characteristic k",
    "characteristic": "characteristic factor",
    "characteristic_unsafe": "share below it",
    "design_k": "design k",
    "design": "design factor",
    "design_unsafe": "share below design",
    "partial_factor": "partial factor",
}
_WEIGHTS = (
    "Groups weigh equally in the geometric mean, and so in the factors, whereas rows weigh equally in the "
    "mean ratio, b and the shares below a factor."
)


def _by_model(facts: Facts) -> dict[str, dict[str, Any]]:
    """The statistics of each model that has a factor, the best rank first."""
    found = factors_of(facts.run, facts.deciding)
    return {model: own for model, own in found.items() if own["characteristic"] is not None}


def _is_grouped(own: dict[str, Any]) -> bool:
    return own["groups"] < own["n"]


def _lack(own: dict[str, Any]) -> str | None:
    """Why a factor is missing, in few enough words for a cell."""
    if own["design"] is not None:
        return None
    if own["mean"] is None:
        return "a value not above 0"
    return f"too few {'groups' if _is_grouped(own) else 'rows'}"


def safety_rows(facts: Facts) -> list[dict[str, Any]]:
    rows, found = [], factors_of(facts.run, facts.deciding)
    fixed = fixed_formulas(facts.run) if found else set()
    for model, own in found.items():
        shown = own | {
            "n": int(own["n"]),
            "groups": int(own["groups"]) if _is_grouped(own) else None,
            "geometric_mean": None if own["log_mean"] is None else math.exp(own["log_mean"]),
        }
        whose = "formula" if model in fixed else "splits' fits"
        rows.append(
            {"model": facts.label(model)}
            | {text: shown[name] for name, text in _HEADINGS.items()}
            | {"factors belong to": None if own["characteristic"] is None else whose}
            | {"why a factor is missing": _lack(own)}
        )
    return rows


def safety_remarks(facts: Facts) -> Iterator[str]:
    """What is said under the table."""
    if not (found := _by_model(facts)):
        return
    if whose := whose_factors(facts.run, found, facts.quoted):
        yield whose
    rule = "Each factor is the geometric mean ratio × exp(−k × SD of ln ratio)."
    yield f"{rule} {_WEIGHTS}" if any(map(_is_grouped, found.values())) else rule


def safety_sentences(facts: Facts) -> Iterator[str]:
    if not (found := _by_model(facts)):
        return
    own = next(iter(found.values()))
    derived = f"a characteristic factor for the {100 * own['fractile']:g}% fractile"
    if own["design"] is not None:
        derived += f", and a design factor for the reliability index {own['beta']:g}"
        derived += f" with the sensitivity factor {own['alpha']:g}"
    yield (
        "Following EN 1990 Annex D, we took the ratio of actual to predicted values in the test rows as "
        "lognormal with unknown variance."
    )
    yield f"We derived {derived}."
    if _is_grouped(own):
        yield (
            "Since the rows of a group err together, the number of tests and the degrees of freedom were "
            f"replaced by effective ones, from an analysis of variance over {own['groups']:,.0f} groups."
        )
        yield _WEIGHTS
    if whose_factors(facts.run, found):
        yield "A fitted model's factors are those of its fits on the training rows, not of a fit on all rows."
    yield "The factors cover the model's uncertainty only, and not that of materials, geometry or loads."


def safety_figure(source: FigureSource) -> Iterator[Exhibit]:
    if not (found := _by_model(source)):
        return
    models, cut = source.leading(6, list(found))
    if not models:
        return
    sql, frame = source.query(
        "SELECT model, row_id, actual / predicted AS ratio FROM predictions",
        f"WHERE {source.this} AND part = 'test' AND {one_of('model', models)}",
        "ORDER BY model, ratio, row_id",
    )
    first = found[models[0]]
    factors = {"characteristic": f"Characteristic factor ({100 * first['fractile']:g}%)"}
    if first["design"] is not None:
        factors["design"] = f"Design factor (β = {first['beta']:g})"

    def draw() -> Figure:
        figure, all_axes = style.panels(
            list(map(source.label, models)), "Normal quantile", "Actual / predicted", same_y=True
        )
        for axes, model in zip(all_axes, models, strict=True):
            own, ratios = found[model], frame.filter(pl.col("model") == model)["ratio"].to_numpy()
            normal = ndtri((np.arange(len(ratios)) + 0.5) / len(ratios))
            # Thinning by rank keeps both ends, and the lowest ratio matters most.
            kept = np.linspace(0, len(ratios) - 1, min(len(ratios), MOST_POINTS)).round().astype(int)
            axes.scatter(normal[kept], ratios[kept], color=style.BLUE, **style.cloud(len(kept)))
            ends = normal[[0, -1]]
            fitted = np.exp(own["log_mean"] + own["log_sd"] * ends)
            axes.plot(ends, fitted, color=style.GREY, linewidth=0.6, **style.named("Lognormal fit"))
            for at, (name, label) in enumerate(factors.items(), 1):
                # With very few groups a factor can be so small that it would squeeze the rows into a line.
                if inside := own[name] > ratios[0] / 5:
                    axes.axhline(own[name], **style.line(at, label))
                coordinates = ("axes fraction", "data" if inside else "axes fraction")
                text = style.number(own[name]) if inside else f"{name} factor {style.number(own[name])} ↓"
                height = own[name] if inside else 0.16 - 0.08 * at
                # The design factor is written under its line, as the two lines may be close.
                shift = (0, -8) if inside and name == "design" else (0, 2)
                axes.annotate(text, (1, height), shift, coordinates, "offset points", ha="right")
            axes.margins(y=0.12)
        low, high = frame["ratio"].to_numpy().min(), frame["ratio"].to_numpy().max()
        axes.set_yscale("log")
        decades = math.log10(high / low)
        if decades > 0.7:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
        else:
            axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())
        style.legend(figure)
        return figure

    caption = (
        "Actual / predicted in the test rows of all splits, sorted, on a log scale. A factor times "
        "the prediction is unsafe for the rows under its line. The factors assume that the lowest rows "
        "follow the lognormal fit, and cover the model's uncertainty only."
    )
    if _is_grouped(first):
        caption += (
            " Groups weigh equally in that fit and in the factors, but each row is a point, so large "
            "groups can pull the points off the line."
        )
    if whose_factors(source.run, {model: found[model] for model in models}):
        caption += " A fitted model's factors belong to the splits' own fits, not to its fit on all rows."
    if frame.height > MOST_POINTS * len(models):
        caption += f" Shown: {MOST_POINTS:,} rows of each model, evenly spaced in rank."
    yield Exhibit("safety-factors", "fit", "Safety factors", caption + cut, sql, draw)
