"""A run's report: one HTML page that needs no script and no network, and each figure and table as a file."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from specc.errors import UserError
from specc.manifest import Manifest
from specc.prose import rounded
from specc.reporting.answer import Answer, answer, warnings
from specc.reporting.checklist import checklist
from specc.reporting.designs.figures import design_figures
from specc.reporting.designs.phrases import asked, cautions, design_methods, summary
from specc.reporting.designs.question import Answered
from specc.reporting.designs.tables import design_tables
from specc.reporting.equations import PrintedEquation, all_symbols, final_equations
from specc.reporting.facts import Facts
from specc.reporting.figures import (
    confusion,
    contributions,
    curves,
    data,
    decisions,
    effects,
    equations,
    explanations,
    predictions,
    scores,
    tuning,
)
from specc.reporting.figures.options import DEFAULTS, Options
from specc.reporting.figures.source import Exhibit, FigureSource, file_name
from specc.reporting.labels import in_page
from specc.reporting.layout import Picture, breakable, column_classes, in_cell, printed
from specc.reporting.methods import methods
from specc.reporting.safety import safety_figure
from specc.reporting.shared import labelled
from specc.reporting.tables import Table, data_tables, tables
from specc.reporting.tabulars import as_tabulars
from specc.warehouse.designs import questions_of
from specc.warehouse.formats import as_csv, as_markdown, save
from specc.warehouse.queries import query_run
from specc.warehouse.runs import StoredRun

FIGURES: tuple[Callable[[FigureSource], Iterator[Exhibit]], ...] = (
    equations.fronts,
    data.counts,
    data.correlation,
    data.inflation,
    predictions.linearity,
    scores.leaderboard,
    scores.external,
    predictions.predicted_against_actual,
    predictions.residuals,
    equations.ratios,
    safety_figure,
    confusion.confusion,
    decisions.roc,
    decisions.yes_or_no,
    decisions.calibration,
    curves.predicted_curves,
    curves.error_against_x,
    scores.slices,
    scores.optimism,
    scores.tuning,
    tuning.searches,
    tuning.seeds,
    tuning.learning_curves,
    tuning.losses,
    explanations.stack_weights,
    explanations.feature_scores,
    explanations.importance,
    explanations.sobol,
    effects.curves,
    effects.pairs,
    contributions.shap_figures,
)
"""In a report's order. Each yields the figures that the run has the data for."""


@dataclass(frozen=True)
class Part:
    """The tables and figures of one of a run's targets or questions, or those that its targets share."""

    anchor: str
    """Starts the names of its files. It is empty for the shared part, and for a run's only target."""
    tables: dict[str, Table]
    exhibits: list[Exhibit]

    def named(self, name: str) -> str:
        return f"{self.anchor}-{name}" if self.anchor else name

    @cached_property
    def svgs(self) -> dict[str, bytes]:
        return {exhibit.name: exhibit.saved("svg") for exhibit in self.exhibits}

    def figures(self, section: str) -> list[tuple[Exhibit, Picture, Picture | None]]:
        """Each with its picture and, if that is too wide for a phone, a narrow one."""
        return [
            (exhibit, Picture(self.svgs[exhibit.name]), Picture(svg) if (svg := exhibit.narrow()) else None)
            for exhibit in self.exhibits
            if exhibit.section == section
        ]


class TargetPart(NamedTuple):
    facts: Facts
    answer: Answer
    equations: list[PrintedEquation]
    part: Part


def write_report(run: StoredRun, output: Path, folder: Path | None, options: Options = DEFAULTS) -> None:
    """The page and, into `folder`, each figure and table on its own."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output}: a report's name must end in .html.")
    sources, write = (
        [FigureSource(view, options) for view in run.by_target()],
        partial(save, make_folder=True),
    )
    shared, *own = parts = _parts(sources)
    targets = [
        TargetPart(facts, answer(facts), final_equations(facts), part)
        for facts, part in zip(sources, own, strict=True)
    ]
    questions = _questions(run, sources)
    parts += [part for _, part in questions]
    write(output, in_page(_page(run, shared, targets, questions)).encode())
    if folder is None:
        return
    for part in parts:
        for exhibit in part.exhibits:
            write(folder / f"{exhibit.name}.svg", part.svgs[exhibit.name])
            write(folder / f"{exhibit.name}.pdf", exhibit.saved("pdf"))
            write(folder / f"{exhibit.name}.png", exhibit.saved("png"))
    printed = _equations(own, [target.equations for target in targets])
    for stem, equation in printed.items():
        write(folder / f"{stem}.tex", equation.display.encode())
    named = _tables(parts, printed)
    for name, table in named.items():
        write(folder / f"{name}.md", as_markdown(table.shown).encode())
        write(folder / f"{name}.tex", as_tabulars(table).encode())
    for name, table in (_unlabelled_tables(run, sources) if sources[0].labels else named).items():
        write(folder / f"{name}.csv", as_csv(table.result).encode())


def _equations(parts: Sequence[Part], of_each: Iterable[list[PrintedEquation]]) -> dict[str, PrintedEquation]:
    """By the names of their files."""
    return {
        part.named(file_name("equation", one.at, one.model)): one
        for part, own in zip(parts, of_each, strict=True)
        for one in own
    }


def _tables(parts: Sequence[Part], equations: Mapping[str, PrintedEquation]) -> dict[str, Table]:
    named = {part.named(name): table for part in parts for name, table in part.tables.items()}
    return named | {
        f"{stem}-{name}": one for stem, own in equations.items() for name, one in own.tables.items()
    }


def _unlabelled_tables(run: StoredRun, sources: Sequence[FigureSource]) -> dict[str, Table]:
    """Programs read CSV files, and join them with the warehouse by the plain names."""
    sources = [one.unlabelled() for one in sources]
    parts, questions = _parts(sources), [part for _, part in _questions(run, sources)]
    return _tables([*parts, *questions], _equations(parts[1:], map(final_equations, sources)))


def exhibits(run: StoredRun, options: Options = DEFAULTS) -> list[Exhibit]:
    sources = [FigureSource(view, options) for view in run.by_target()]
    parts = [*_parts(sources), *(part for _, part in _questions(run, sources))]
    return [exhibit for part in parts for exhibit in part.exhibits]


def _questions(run: StoredRun, sources: Sequence[FigureSource]) -> list[tuple[Answered, Part]]:
    # A question names its own models, and its queries may have a user's column called `model`.
    targets = {one.target_name: one if one.asked is None else FigureSource(one.run) for one in sources}
    every = [Answered(question, at, targets) for at, question in enumerate(questions_of(run))]
    return [
        (one, Part(one.stem, design_tables(one), _with_options(design_figures(one), sources[0])))
        for one in every
    ]


def _with_options(figures: Iterable[Exhibit], source: FigureSource) -> list[Exhibit]:
    return [replace(one, options=source.options) for one in figures]


def _parts(sources: Sequence[FigureSource]) -> list[Part]:
    """The shared part, and then each target's."""
    drawn = [_with_options(chain(*(figures(source) for figures in FIGURES)), source) for source in sources]
    if len(sources) == 1:
        return [Part("", data_tables(*sources), []), Part("", tables(sources[0]), drawn[0])]
    # A figure of the data is shown once if every target's query gives the same rows.
    shown = [
        {one.name: (one.title, query_run(source.run, one.sql)) for one in own if one.section == "data"}
        for source, own in zip(sources, drawn, strict=True)
    ]
    same = {name for name, first in shown[0].items() if all(own.get(name) == first for own in shown)}
    parts = [Part("", data_tables(*sources), [one for one in drawn[0] if one.name in same])]
    for at, (source, own) in enumerate(zip(sources, drawn, strict=True)):
        part = Part(file_name("target", at, source.target_name), tables(source), [])
        renamed = [replace(one, name=part.named(one.name)) for one in own if one.name not in same]
        parts.append(replace(part, exhibits=renamed))
    return parts


def _page(
    run: StoredRun, shared: Part, targets: Sequence[TargetPart], questions: Sequence[tuple[Answered, Part]]
) -> str:
    environment = Environment(
        loader=PackageLoader("specc.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"rounded": rounded, "cell": in_cell, "prose": _prose, "picture": Picture}
    environment.filters |= {"breakable": breakable, "column_classes": column_classes, "printed": printed}
    environment.filters |= {
        "asked": asked,
        "summary": summary,
        "cautions": cautions,
        "all_symbols": all_symbols,
    }
    facts = [target.facts for target in targets]
    return environment.get_template("report.html.jinja").render(
        run=run,
        shared=shared,
        targets=targets,
        warnings=labelled({one.target_name: warnings(one) for one in facts}),
        questions=questions,
        methods=methods(*facts),
        design_methods=design_methods([one for one, _ in questions]),
        checklist=checklist(*facts),
        spec_files=Manifest.read(run.folder / "code").spec_files(),
    )


def _prose(text: str) -> Markup:
    """Text in which backticks mark names."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(breakable(text))))
