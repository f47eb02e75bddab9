"""From a spec to its source, steps and table, with any columns that another study's model predicts."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np
import polars as pl

from specc.columns import values_of
from specc.compiler.column_uses import ColumnUses, column_uses
from specc.compiler.resolved import ResolvedStudy
from specc.compiler.resolver import model_inputs, states_classes, study_inputs
from specc.data.cells.casts import filled_text
from specc.data.cells.spellings import commonest_spellings
from specc.data.expressions.checks import parse
from specc.data.ingest import Table, ingest
from specc.data.inputs import Contents, reading_once
from specc.data.joins import Files, files_of, joined, joined_columns
from specc.data.source import Column, Curve, Join, Source, UnknownColumns
from specc.data.steps import Derive, Filter, Predicted, StepError
from specc.errors import SettingError, UserError, suggestion
from specc.spec.loader import LoadedSpec
from specc.spec.problems import Problem
from specc.spec.study import Spec, TestColumn
from specc.spec.table import Cascade, Data, File


@dataclass(frozen=True)
class Ingestion:
    source: Source
    table: Table
    curve: Curve | None
    files: Files


@dataclass(frozen=True)
class UpstreamStudy:
    """One target of a study, as the compiler needs to know it to compile another that draws on it."""

    study: ResolvedStudy
    uses: ColumnUses
    table: Table

    def inputs_from(self, cascade: Cascade, ours: Collection[str]) -> dict[str, str]:
        """For each column that the cascade's model needs, the column of ours that feeds it.

        A derived column that we lack is replaced by its inputs, so that it is derived upstream's way.
        """
        inputs: dict[str, str] = {}

        def add(theirs: str) -> None:
            if theirs in cascade.inputs or theirs in ours or theirs not in self.uses.made_of:
                inputs[theirs] = cascade.inputs.get(theirs, theirs)
            else:
                for part in self.uses.made_of[theirs]:
                    add(part)

        for theirs in self.study.target.columns_read(cascade.model):
            add(theirs)
        return inputs

    def with_stand_ins(self, table: Table, column: str) -> Table:
        """Compiling fits no model, so the values of this study's target stand in for its predictions."""
        target = self.study.target
        sample = values_of(self.table.frame, target.column).unique().sort()
        sample = sample.cast(pl.String if target.task.has_classes else pl.Float64)
        values = sample.gather(np.arange(table.frame.height) % len(sample)).alias(column)
        inputs = {f"{column}: {name}": file for name, file in self.table.inputs.items()}
        return replace(table, frame=table.frame.hstack([values]), inputs=table.inputs | inputs)


def _source_of(spec: Spec, uses: ColumnUses) -> Source:
    labels = [target.column for target in spec.targets if states_classes(spec, target)]
    return replace(
        _with_joins(spec.data),
        uses=[name for name in uses.places if name not in spec.data.columns and name != spec.data.id],
        uses_rest=spec.features.columns is None,
        labels=[name for name in labels if name not in spec.derive],
    )


def external_source(table: Data, study: Source) -> Source:
    """An external table has the columns in use, and the labels, of the study's own."""
    return replace(_with_joins(table), uses=study.uses, uses_rest=study.uses_rest, labels=study.labels)


def _with_joins(table: Data) -> Source:
    return replace(_reading(table), join=[Join(_reading(join), join.using) for join in table.join])


def _reading(section: File) -> Source:
    stated = section.model_fields_set - {"columns", "join"}
    settings = {field.name: getattr(section, field.name) for field in fields(Source) if field.name in stated}
    columns: dict[str, str | Column] = {}
    for name, column in section.columns.items():
        given = column.model_dump(exclude_defaults=True)
        columns[name] = given["header"] if given.keys() == {"header"} else Column(**given)
    return Source(**settings, columns=columns)


def _without_record_columns(source: Source, files: Files, uses: ColumnUses) -> Source:
    """A name that only the curve's `x` and `y` use, and that the file lacks, is left to the records."""
    axes = {("curve", "x"), ("curve", "y")}
    doubtful = {name for name in source.uses if axes.issuperset(uses.places[name])}
    if not doubtful:
        return source
    # Only an exact header counts: a record's `d` must not be taken for the row's `D`.
    sure = replace(source, uses=[name for name in source.uses if name not in doubtful])
    theirs = doubtful.difference(joined_columns(sure, files))
    return replace(source, uses=[name for name in source.uses if name not in theirs])


def _curve_of(spec: Spec, source: Source, uses: ColumnUses) -> Curve | None:
    if (curve := spec.curve) is None:
        return None
    named = dict.fromkeys([*parse(curve.x).columns, *parse(curve.y).columns])
    of_row = {*source.named, *uses.made_of} - {*curve.names}
    of_record = [name for name in named if name not in of_row and name not in curve.columns]
    if not of_record and named.keys().isdisjoint(curve.columns):
        raise SettingError(
            ("curve", "x"), "`x` and `y` read only the row. List the record's columns in `curve.columns`."
        )
    return Curve(
        source=replace(_reading(curve), uses=of_record),
        using=curve.using,
        x=curve.x,
        y=curve.y,
        envelope=curve.envelope,
        to=curve.grid.to,
        points=curve.grid.points,
        floor=curve.extend.floor if curve.extend else None,
    )


def cascade_steps(
    loaded: LoadedSpec, upstream: Mapping[str, UpstreamStudy]
) -> dict[str, Predicted] | list[Problem]:
    """A step for each cascade. Which columns feed its model depends on those that the file has."""
    if not upstream:
        return {}
    spec, base, uses = loaded.spec, loaded.path.resolve().parent, column_uses(loaded, {})
    source = _source_of(spec, uses)
    try:
        files = files_of(source, base)
        ours = joined_columns(_without_record_columns(source, files, uses), files)
    except UserError:
        return {}  # Reported, with its place, when the table is made.
    steps, problems = {}, []
    for name, cascade in spec.derive.items():
        if isinstance(cascade, Cascade):
            other = upstream[name]
            if found := list(_cascade_problems(name, cascade, other, ours, files.inputs.values())):
                problems += found
            else:
                inputs = other.inputs_from(cascade, ours)
                target = other.study.target.column if other.study.other_targets else None
                steps[name] = Predicted(name, other.study.name, cascade.model, inputs, target)
        ours.append(name)
    return problems or steps


def _cascade_problems(
    name: str, cascade: Cascade, upstream: UpstreamStudy, ours: Collection[str], files: Iterable[Contents]
) -> Iterator[Problem]:
    """`ours` are the columns that exist before `name` is derived, and `files` are this study's data."""
    study, model, path = upstream.study.name, cascade.model, ("derive", name)
    target = upstream.study.target
    if {file.checksum for file in files} & {file.checksum for file in upstream.table.inputs.values()}:
        message = f"`{study}` learns from this study's own data file, test rows included."
        yield Problem((*path, "study"), message)
    elif target.task.has_curves:
        yield Problem((*path, "study"), f"`{study}` predicts curves, and a column holds none.")
    elif model not in target.variants:
        hint = suggestion(model, target.variants)
        of_target = f" for `{target.column}`" if upstream.study.other_targets else ""
        yield Problem((*path, "model"), f"`{study}` has no model `{model}`{of_target}. {hint}")
    else:
        inputs = upstream.inputs_from(cascade, ours)
        for theirs in inputs.keys() - cascade.inputs.keys() - set(ours):
            yield Problem(
                path,
                f"`{model}` of `{study}` needs `{theirs}`, which is no column here. "
                f"Derive it first, or map one with `inputs: {{{theirs}: OURS}}`.",
            )
        for theirs in cascade.inputs.keys() - inputs.keys():
            hint = suggestion(theirs, target.columns_read(model))
            yield Problem((*path, "inputs", theirs), f"The model does not read `{theirs}`. {hint}")


@reading_once()
def ingestion_of(
    loaded: LoadedSpec,
    uses: ColumnUses,
    cascades: Mapping[str, Predicted],
    upstream: Mapping[str, UpstreamStudy],
) -> Ingestion | list[Problem]:
    spec, base = loaded.spec, loaded.path.resolve().parent
    source = _source_of(spec, uses)
    try:
        files = files_of(source, base)
        source = _without_record_columns(source, files, uses)
        if uses.problems or len(cascades) < len(upstream):
            joined(source, files)
            return uses.problems
        source = _with_numeric_labels(source, files, uses)
        derives = [
            Derive(name, how) if isinstance(how, str) else cascades[name] for name, how in spec.derive.items()
        ]
        filters = [Filter(name, kept.keep, kept.reason) for name, kept in spec.filters.items()]
        curve = _curve_of(spec, source, uses)
        table_of = partial(
            ingest,
            steps=[*derives, *filters],
            base=base,
            targets={target.column: target.classes or () for target in spec.targets},
            predict=lambda step, table: upstream[step.name].with_stand_ins(table, step.name),
            curve=curve,
            stand_ins=uses.computed_from(cascades),
        )
        table = table_of(source)
        if codes := _merged_codes(loaded, uses, source, files, table.frame):
            source = replace(source, labels=[*source.labels, *codes])
            table = table_of(source)
        return Ingestion(source, table, curve, files)
    except UnknownColumns as error:
        return uses.problems + [
            Problem(path, _unknown(spec, name, message, error.known))
            for name, message in error.messages.items()
            for path in uses.places[name]
        ]
    except SettingError as error:
        return [*uses.problems, Problem(error.key, str(error))]
    except StepError as error:
        return [Problem((error.section, error.name), error.cause)]


def _with_numeric_labels(source: Source, files: Files, uses: ColumnUses) -> Source:
    """Read class labels as numbers if an expression uses them, unless that would respell one, as 007 to 7."""
    for name in source.labels:
        if any(path[0] in ("derive", "filters", "split") for path in uses.places[name]):
            plain = replace(source, labels=[other for other in source.labels if other != name])
            with suppress(UserError):
                written, typed = (values_of(joined(way, files).frame, name) for way in (source, plain))
                written = filled_text(written, ())
                if written.replace(commonest_spellings(written)).equals(typed.cast(pl.String)):
                    source = plain
    return source


def _merged_codes(
    loaded: LoadedSpec, uses: ColumnUses, source: Source, files: Files, frame: pl.DataFrame
) -> list[str]:
    """The groups and categories in which codes such as 1.1 and 1.10 would be one number."""
    spec = loaded.spec
    shared = study_inputs(spec, uses, frame.columns)
    inputs = [
        model_inputs(model.entry, shared) for model in loaded.variants.models if not model.entry.formula
    ]
    named = [*(spec.split.group or ()), *(name for one in [shared, *inputs] for name in one.categorical)]
    if isinstance(spec.split.test, TestColumn):
        named.append(spec.split.test.column)
    quantities = {name for one in inputs for name in one.features if name not in one.categorical}
    quantities |= {*spec.target_columns, *(name for name, edges in spec.slices.items() if edges != "each")}
    names = [
        name
        for name in dict.fromkeys(named)
        if frame.schema.get(name) == pl.Float64 and name in uses.places and name not in quantities
        if name != spec.split.order and source.column(name).type is None
    ]
    if not names:
        return []
    written = joined(replace(source, labels=[*source.labels, *names]), files).frame
    return [name for name in names if _has_trailing_zeros(values_of(written, name).unique())]


def _has_trailing_zeros(codes: pl.Series) -> bool:
    """Whether two codes differ only in the zeros that end a fraction."""
    fractions = codes.filter(codes.str.contains(r"[.,]\d*[1-9]\d*$"))
    return fractions.str.strip_chars_end("0").n_unique() < len(fractions)


def _unknown(spec: Spec, name: str, message: str, known: list[str]) -> str:
    if name in spec.derive:
        return f"`{name}` is used before it is derived. Columns are derived in the order written."
    if name in spec.data.columns or name in known:
        return message
    names = dict.fromkeys([*spec.data.columns, *spec.derive, *known])
    parts = [part.strip() for part in name.split(",")]
    if parts[1:] and any(part in names for part in parts):
        return f"Unknown column `{name}`. To name several, write a list: `[{', '.join(parts)}]`."
    return f"Unknown column `{name}`. {suggestion(name, names)}"
