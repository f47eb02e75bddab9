"""A design question's models, inputs, conditions and goals, against the study that is to answer it.

What needs the folds or a file of candidates is checked when the study is set up.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from specc.catalogue.names import prediction_names
from specc.columns import values_of
from specc.compiler.checks.design_inputs import value_problems
from specc.compiler.classes import lacking_extra
from specc.compiler.column_uses import ColumnUses
from specc.compiler.designs import model_names
from specc.compiler.resolved import ResolvedModel, ResolvedStudy, ResolvedTarget
from specc.data.expressions.checks import parse
from specc.data.expressions.conditions import require_known_categories, require_verdicts
from specc.data.expressions.engine import check_spellings, computed
from specc.data.ingest import Table
from specc.data.source import CURVE_COLUMNS
from specc.errors import UserError, suggestion
from specc.prose import quoted
from specc.spec.designs import Design
from specc.spec.problems import KeyPath, Problem


def design_problems(studies: Sequence[ResolvedStudy], uses: ColumnUses, table: Table) -> Iterator[Problem]:
    """For a study that is otherwise sound."""
    if not (designs := studies[0].designs):
        return
    if message := lacking_extra("designs", "designs"):
        yield Problem(("designs",), message)
    columns = _Columns({study.target.column: study.target for study in studies}, uses, table)
    if clashes := list(columns.clashes()):
        yield from clashes
        return
    for name, design in designs.items():
        for problem in _Question(design, columns).problems():
            yield replace(problem, path=("designs", name, *problem.path))


@dataclass(frozen=True)
class _Columns:
    """What the conditions and goals of a study's designs can name."""

    targets: Mapping[str, ResolvedTarget]
    uses: ColumnUses
    table: Table

    @cached_property
    def predicted(self) -> dict[str, str]:
        """The target behind each name that stands for a prediction."""
        return {
            name: column
            for column, target in self.targets.items()
            if not target.task.has_curves
            for name in prediction_names(column, target.classes)
        }

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The study's rows, with values of the right types in place of predictions."""
        frame = self.table.frame
        columns = {name: values_of(frame, name) for name in frame.columns}
        for name, target in self.predicted.items():
            if not (classes := self.targets[target].classes):
                columns[name] = values_of(frame, target).cast(pl.Float64)
            else:
                columns[name] = pl.repeat(classes[0] if name == target else 0.5, frame.height, eager=True)
        return pl.DataFrame(columns)

    @cached_property
    def categorical(self) -> set[str]:
        inputs = (one for target in self.targets.values() for one in (target.inputs, *target.model_inputs()))
        return {name for one in inputs for name in one.categorical}

    @cached_property
    def in_use(self) -> set[str]:
        features = (name for target in self.targets.values() for name in target.inputs.features)
        return {*self.uses.places, *self.uses.made_of, *features}

    @cached_property
    def measured(self) -> dict[str, str]:
        """Each target that is derived from a measurement, under its one ingredient that no model reads."""
        targets = self.targets.values()
        read = self.raw(name for one in targets for model in one.variants for name in one.columns_read(model))
        found = {}
        for column in self.targets:
            unread = [name for name in self.raw(self.uses.made_of.get(column, ())) if name not in read]
            if len(unread) == 1 and self.uses.ingredients_of(column).isdisjoint(
                self.targets.keys() - {column}
            ):
                found[unread[0]] = column
        return found

    def why_unusable(self, name: str) -> str | None:
        """Why a design has no value for a column that is neither predicted nor derived."""
        if self.of_curve(name):
            return _NO_CURVES.format(name)
        if target := self.measured.get(name):
            return f"`{name}` is measured, and only `{target}`, which is derived from it, is predicted."
        return None

    def clashes(self) -> Iterator[Problem]:
        """An unused column may have such a name, since designs that were cast are pasted into the table."""
        taken = {name: target for name, target in self.predicted.items() if name != target}
        taken |= {f"{target}_predicted": target for target in self.targets}
        for name in sorted(self.in_use & {*taken, "in_domain"}):
            meaning = f"what is predicted of `{taken[name]}`" if name in taken else "a column of their own"
            place = ("derive", name) if name in self.uses.made_of else self.uses.places.get(name, [()])[0]
            remedy = "Rename it." if place else "Rename it under `data.columns`, or list the `features`."
            message = f"Designs use the name `{name}` for {meaning}, but the study has such a column."
            yield Problem(place or ("designs",), f"{message} {remedy}")

    def raw(self, names: Iterable[str]) -> list[str]:
        """The columns that these are, or are derived from, and that no model predicts."""
        found: list[str] = []
        for name in names:
            if name in self.uses.made_of and name not in self.predicted and not self.of_curve(name):
                found += self.raw(self.uses.made_of[name])
            elif name not in self.predicted:
                found.append(name)
        return list(dict.fromkeys(found))

    def of_curve(self, name: str) -> bool:
        is_curve = name in self.targets and self.targets[name].task.has_curves
        return is_curve or (name in CURVE_COLUMNS and name in self.uses.made_of)

    def never_predicted(self, name: str) -> str | None:
        """Why a name that looks like a prediction's is none."""
        if name == "in_domain":
            return "No condition is needed: every design is `in_domain`, unless `extrapolate` is true."
        for column, target in self.targets.items():
            of_interval = name in (f"{column}_lower", f"{column}_upper")
            if target.task.has_curves and (of_interval or name == column):
                return _NO_CURVES.format(name)
            if target.classes and (of_interval or name.startswith(f"{column}_score")):
                hint = suggestion(name, prediction_names(column, target.classes)[1:])
                cause = "has classes, and so no interval" if of_interval else "has no such class"
                return f"There is no `{name}`: `{column}` {cause}. {hint}"
            if name.startswith(f"{column}_score_"):
                return (
                    f"There is no `{name}`: `{column}` has no classes. It has `{column}_lower` and `_upper`."
                )
            if name == f"{column}_predicted":
                return f"Write `{column}`, which here stands for the prediction."
        return None


_NO_CURVES = (
    "`{}` comes from a curve, which a design cannot use. Make a number such as `curve_peak_y` a target."
)


@dataclass(frozen=True)
class _Question:
    design: Design
    columns: _Columns

    def problems(self) -> list[Problem]:
        """Paths start at the design."""
        design, columns = self.design, self.columns
        found = [*self._model_problems(), *self._input_problems(), *self._goal_problems()]
        for name, text in design.where.items():
            try:
                found += self._condition_problems(("where", name), text)
            except UserError as error:
                found.append(Problem(("where", name), str(error)))
        # Each of the next relies on what the one before has found sound.
        return (
            found
            or [*self._lacking_inputs(), *self._idle_inputs()]
            or list(value_problems(design, columns.table.frame, columns.categorical))
        )

    def _model_problems(self) -> Iterator[Problem]:
        model, targets = self.design.model, self.columns.targets
        if isinstance(model, str):
            known = dict.fromkeys(name for target in targets.values() for name in model_names(target))
            yield Problem(("model",), f"There is no model `{model}`. {suggestion(model, known)}")
            return
        for column, name in (model or {}).items():
            if column not in targets:
                message = f"`{column}` is no target of this study. {suggestion(column, targets)}"
                yield Problem(("model", column), message)
            elif name not in (names := model_names(targets[column])):
                yield Problem(
                    ("model", column), f"`{column}` has no model `{name}`. {suggestion(name, names)}"
                )

    def _input_problems(self) -> Iterator[Problem]:
        columns, frame = self.columns, self.columns.table.frame
        inputs = [name for name in frame.columns if columns.raw([name]) == [name]]
        named = [(path, name) for name, path in self.design.inputs.items()]
        for path, total in self.design.totals.items():
            named += [((*path, "of", at), name) for at, name in enumerate(total.of)]
        for path, name in named:
            if name in columns.predicted or name in columns.targets:
                message = f"`{name}` is predicted, so it is no input. Put it under `goals` or `where`."
            elif cause := columns.why_unusable(name):
                message = cause
            elif name in columns.uses.made_of:
                parts = f" from {quoted(raw)}" if (raw := columns.raw([name])) else ""
                message = (
                    f"`{name}` is derived{parts}, so it is no input. To limit it, write it under `where`."
                )
            elif name not in frame.columns:
                message = f"Unknown column `{name}`. {suggestion(name, inputs)}"
            else:
                continue
            yield Problem(path, message)

    def _name_problems(self, path: KeyPath, names: Iterable[str]) -> Iterator[Problem]:
        columns = self.columns
        for name in names:
            if name in columns.sample.columns:
                causes = map(columns.why_unusable, columns.raw([name]))
                yield from (Problem(path, cause) for cause in causes if cause)
            elif cause := columns.never_predicted(name):
                yield Problem(path, cause)
            elif not self.design.candidates:  # These may have columns of their own, such as a price.
                yield Problem(path, f"Unknown column `{name}`. {suggestion(name, columns.sample.columns)}")

    def _goal_problems(self) -> Iterator[Problem]:
        columns, design = self.columns, self.design
        for name in design.goals:
            path, kind = ("goals", name), columns.sample.schema.get(name)
            if found := list(self._name_problems(path, [name])):
                yield from found
            elif name in columns.targets and (classes := columns.targets[name].classes):
                scores = quoted(prediction_names(name, classes)[1:], 5)
                yield Problem(
                    path, f"`{name}` is a class, and a goal needs a number. Name a score: {scores}."
                )
            elif kind is not None and (not kind.is_numeric() or name in columns.categorical):
                yield Problem(path, f"A goal needs a quantity, and `{name}` is none. Use it under `where`.")
            elif self._is_constant(name):
                yield Problem(path, f"`{name}` is the same in every design, so it cannot be a goal.")

    def _is_constant(self, name: str) -> bool:
        if name in self.columns.uses.made_of and name not in self.columns.predicted:
            return all(map(self._is_constant, self.columns.uses.made_of[name]))
        return name in self.design.fixed

    def _condition_problems(self, path: KeyPath, text: str) -> list[Problem]:
        expression, columns, sample = parse(text), self.columns, self.columns.sample
        found = list(self._name_problems(path, expression.columns))
        if found or not set(expression.columns) <= set(sample.columns):
            return found
        result = computed(text, sample)
        require_verdicts(text.strip(), result.values)
        check_spellings(expression, sample, columns.table.spellings, result.sql)
        categories = {column: target.classes for column, target in columns.targets.items() if target.classes}
        for name in self.design.inputs.keys() & expression.columns - categories.keys():
            if sample.schema[name] == pl.String:
                categories[name] = values_of(sample, name).drop_nulls().unique().sort().to_list()
        require_known_categories(text, categories)
        return []

    @cached_property
    def _readers(self) -> dict[str, tuple[KeyPath, str]]:
        """For each input that is needed, the place and the name of the first thing to need it."""
        design, found = self.design, dict[str, tuple[KeyPath, str]]()
        readers: list[tuple[KeyPath, str, Iterable[str]]] = []
        for column, target in self.columns.targets.items():
            of_target = f" of `{column}`" if len(self.columns.targets) > 1 else ""
            for name in self._possible_models(target):
                readers.append((("vary",), f"the model `{name}`{of_target}", target.columns_read(name)))
        readers += [
            (("where", name), "this condition", parse(text).columns) for name, text in design.where.items()
        ]
        readers += [(("goals", name), "this goal", [name]) for name in design.goals]
        readers += [((*path, "of"), "this total", total.of) for path, total in design.totals.items()]
        for path, reader, names in readers:
            for name in self.columns.raw(names):
                found.setdefault(name, (path, reader))
        return found

    def _possible_models(self, target: ResolvedTarget) -> list[str]:
        """The one that is named, or all that validation may find best. A design predicts no curve."""
        if target.task.has_curves:
            return []
        if isinstance(self.design.model, dict) and (name := self.design.model.get(target.column)):
            return [model_names(target)[name]]
        variants = target.variants.values()
        ranked = [one.name for one in variants if not isinstance(one, ResolvedModel) or one.entry.validated]
        return ranked or list(target.variants)

    def _lacking_inputs(self) -> Iterator[Problem]:
        lacking: dict[tuple[KeyPath, str], list[str]] = {}
        for name, first in self._readers.items():
            if name not in self.design.inputs and not self.design.candidates:
                lacking.setdefault(first, []).append(name)
        for (path, reader), names in lacking.items():
            verb, pronoun = ("are", "them") if names[1:] else ("is", "it")
            yield Problem(
                path, f"{quoted(names)} {verb} neither varied nor fixed, but {reader} needs {pronoun}."
            )

    def _idle_inputs(self) -> Iterator[Problem]:
        for name, path in self.design.inputs.items():
            if name in self._readers:
                continue
            if name not in self.design.fixed:
                message = f"No model, condition, goal or total of this design reads `{name}`"
                yield Problem(path, f"{message}, so varying it has no effect.")
            elif name not in self.columns.in_use:
                yield Problem(path, f"Nothing in the study reads `{name}`, so fixing it has no effect.")
