"""A stored run's calculator: its models are trained as for `predict`, and exported or refused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

from specc.data.inputs import reading_once
from specc.errors import RunError, UserError
from specc.estimators.training import FitError, folds_of
from specc.exporting.graph import Graph
from specc.exporting.vector import NotExportable
from specc.notes import Note
from specc.prediction.calculator.answers import ExportedModel
from specc.prediction.calculator.assembly import ExportedTarget, assembled
from specc.prediction.calculator.scores import Standing
from specc.prediction.exports.predictions import traced_rows
from specc.prediction.final_model import FinalModel, train_final
from specc.prediction.predictions import why_no_interval
from specc.prediction.stored_model import training_again
from specc.prediction.stored_predictions import chosen_models, model_note
from specc.program.rows import derivation
from specc.prose import quoted
from specc.terminal.messages import print_notes
from specc.warehouse.runs import StoredRun

MOST_BYTES = 50_000_000
"""A larger page takes too long to open, and more memory than a phone gives it."""


class _TooLarge(NotExportable):
    def __init__(self, size: int) -> None:
        super().__init__(f"about {size / 1e6:.3g} MB, where a page may take {MOST_BYTES / 1e6:g} MB")


def calculator_page(
    run: StoredRun, model: str | None, targets: Sequence[str], level: float | None, workers: int | None
) -> str:
    """`model` and `targets` are as for `predict_stored`. The caller must have checked trust."""
    views = [run.of_target(name) for name in dict.fromkeys(targets)] or run.by_target()
    chosen = chosen_models(views, model)
    with training_again(run, ", ".join(dict.fromkeys(chosen)), workers) as (program, threads), reading_once():
        parts = [
            _TargetModels(program, view, name, level, threads)
            for view, name in zip(views, chosen, strict=True)
        ]
        print_notes(note for part in parts for note in model_note(part.view, part.name, model))
        names = _raw_inputs([final for part in parts for final in part.trained()])
        page, notes = assembled(run, [part.exported(names) for part in parts], names, threads)
    if (size := len(page.encode())) > MOST_BYTES:
        advice = "Give each target a page of its own with `--target`, or name" if parts[1:] else "Name"
        raise UserError(f"The page would take {_TooLarge(size).what}. {advice} a smaller model.")
    print_notes(notes)
    return page


class _TargetModels:
    """The model of one target, and the formulas that stand beside it."""

    def __init__(
        self, program: ModuleType, view: StoredRun, name: str, level: float | None, threads: int
    ) -> None:
        self._program, self.view, self.name, self._level, self._threads = program, view, name, level, threads
        self._standing = Standing(view)
        self._finals: dict[str, FinalModel] = {}

    def trained(self) -> list[FinalModel]:
        """Those that can be exported. A model that cannot is refused before its folds are fitted."""
        for name in dict.fromkeys([self.name, *self._standing.formulas]):
            with self._refusing(name):
                self._finals[name] = self._exportable(name)
        return list(self._finals.values())

    def exported(self, inputs: Sequence[str]) -> ExportedTarget:
        models = []
        for name, final in self._finals.items():
            with self._refusing(name):
                level, beside = self._level or final.loaded.study.level, name != self.name
                models.append(ExportedModel(final, name, inputs, level, self._threads, beside))
        traced = models[0].traced
        if traced.no_interval:
            self._note("no_interval", f"The page gives no interval: {traced.no_interval}.")
        for name, cause in traced.untested.items():
            self._note("not_exported", f"The page cannot test the filter `{name}`, which uses {cause}.")
        return ExportedTarget(models[0], models[1:], self._standing)

    def _exportable(self, name: str) -> FinalModel:
        final = train_final(self._program.study, self._program.models, name, self.view.only_target)
        loaded, study = final.loaded, final.loaded.study
        predictions = traced_rows(final, None).predictions
        size = len(Graph({"": predictions.predicted}).packed())
        trained_on = final.estimator, loaded.rows, study.validation
        if not study.task.has_classes and not why_no_interval(*trained_on, self._level or study.level):
            # The interval needs each fold's model, which is taken to be smaller as its rows are fewer.
            folds = folds_of(loaded.rows, study.validation)
            size += size * sum(len(fold.rows) for fold in folds) // len(loaded.rows)
        if size > MOST_BYTES:
            raise _TooLarge(size)
        return final

    @contextmanager
    def _refusing(self, name: str) -> Iterator[None]:
        """The target's model is never swapped for another. A formula beside it is left off, with a note."""
        try:
            yield
        except FitError as error:
            raise RunError(f"{self._about}The model `{name}`: {error}.") from error
        except NotExportable as error:
            cause = f"it would take {error.what}" if isinstance(error, _TooLarge) else f"it uses {error.what}"
            if name != self.name:
                self._note("not_exported", f"The formula `{name}` is left off the page: {cause}.")
                return
            refusal = f"The model `{name}` cannot be put on a page: {cause}."
            others = [other for other in self._standing.models if other != name]
            if others:
                self._note("not_exported", f"Trying the other models, since `{name}` cannot be exported.")
            advice = "No other model of this run can."
            if able := [other for other in others if self._can_export(other)]:
                advice = f"These can, best by validation first: {quoted(able)}. Name one with `--model`."
            raise UserError(f"{self._about}{refusal} {advice}") from None

    def _can_export(self, name: str) -> bool:
        try:
            self._exportable(name)
        except (NotExportable, RunError):
            return False
        return True

    @property
    def _about(self) -> str:
        return f"`{self.view.only_target}`: " if self.view.only_target else ""

    def _note(self, kind: str, message: str) -> None:
        print_notes([Note(kind, self.name, self._about + message)])


def _raw_inputs(finals: Sequence[FinalModel]) -> list[str]:
    """The columns that the models' own are, or are derived from, in the table's order."""
    needed = {name for final in finals for name in derivation(final.loaded.study, final.columns, ())[1]}
    return [name for name in finals[0].loaded.table.frame.columns if name in needed]
