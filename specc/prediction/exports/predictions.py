"""All that `predict_rows` says of a new row, traced."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from specc.data.steps import Filter, read_sql
from specc.estimators.exports.fitted import exported
from specc.exporting.columns import Column, Columns, Numbers, TracedFault, merged
from specc.exporting.expressions.tracing import traced
from specc.exporting.operations import join
from specc.exporting.predictions import TracedPredictions
from specc.exporting.vector import NotExportable, Vector
from specc.prediction.exports.derived import Derivation, inputs_of, with_derived
from specc.prediction.exports.domain import traced_model_faults
from specc.prediction.exports.intervals import traced_bounds
from specc.prediction.final_model import FinalModel, KeptCascades
from specc.prediction.predictions import (
    NO_CLASS,
    failing,
    folds_and_interval,
    sign_limits,
    steps_with_values,
    why_no_interval,
)
from specc.program.rows import LoadedStudy, derivation
from specc.scoring.predictions import UNPREDICTED


@dataclass(frozen=True, eq=False)
class TracedRows:
    predictions: TracedPredictions
    """A row that gets no prediction has NaN in these, and in its bounds."""
    lower: Vector | None
    upper: Vector | None
    no_interval: str | None
    """Why a model of numbers has no bounds."""
    refusals: Sequence[TracedFault]
    """Why a row gets no prediction."""
    outside: Sequence[TracedFault]
    """Why it is out of domain: the domain's own faults, the filters that it fails, and its sign."""
    derived: dict[str, Column]
    inputs: Sequence[str]
    untested: dict[str, str]
    """For each filter that cannot be exported, the part that is at fault."""

    @property
    def faults(self) -> list[TracedFault]:
        """In the order of `predict`'s reasons."""
        return [*self.refusals, *self.outside]

    @property
    def unusable(self) -> Vector:
        return _any(self.refusals)


def traced_rows(
    final: FinalModel,
    level: float | None,
    threads: int = 1,
    also: Sequence[str] = (),
    cascades: KeptCascades | None = None,
) -> TracedRows:
    """With no `level`, there are no bounds. Raises NotExportable.

    A filter is tested if it reads only the model's inputs and those that the columns in `also` need.
    """
    loaded, study, cascades = final.loaded, final.loaded.study, cascades or KeptCascades()
    inputs = inputs_of(loaded, [*final.columns, *also])
    made = with_derived(loaded, inputs, final.columns, cascades)
    predictions, folds, interval, no_interval = exported(final.fitted, made.columns), [], None, None
    if level is not None and not study.task.has_classes:
        no_interval = why_no_interval(final.estimator, loaded.rows, study.validation, level)
        if not no_interval:
            models, interval = folds_and_interval(final, level, threads)
            folds = [exported(model, made.columns) for model in models]
    refusals = _first_of(made.refusals)
    refusals += [(reason, rows & ~_any(made.refusals)) for reason, rows in _underivable(final, made)]
    refusals += _first_of((one for own in (predictions, *folds) for one in own.refusals), refusals)
    if predictions.classes is not None:
        refusals += _first_of([(NO_CLASS, predictions.predicted == UNPREDICTED)], refusals)
    refusals = [(f"no prediction: {reason}", rows) for reason, rows in merged(refusals)]
    predictions = predictions.after(refusals).blanked()
    lower = upper = None
    if interval:
        lower, upper = traced_bounds(interval, predictions.predicted, [fold.predicted for fold in folds])
    outside, untested = traced_model_faults(final, made.columns, cascades), {}
    for step in read_sql(study.sql):
        if isinstance(step, Filter) and not derivation(study, step.columns, list(made.columns))[1]:
            try:
                outside += _failed(loaded, step, made.columns, cascades)
            except NotExportable as error:
                untested[step.name] = error.what
    for text, sign, slack in sign_limits(loaded):
        outside.append((text, (sign * predictions.predicted < -slack).any()))
    derived = {name: column for name, column in made.columns.items() if name not in inputs}
    return TracedRows(
        predictions, lower, upper, no_interval, refusals, outside, derived, list(inputs), untested
    )


def _any(faults: Iterable[TracedFault]) -> Vector:
    return join([0, *(rows for _, rows in faults)]).any()


def _first_of(faults: Iterable[TracedFault], earlier: Sequence[TracedFault] = ()) -> list[TracedFault]:
    """Each holds only where none before it does, since a model stops at the first."""
    found: dict[bytes, TracedFault] = {}
    stopped = _any(earlier)
    for reason, rows in faults:
        if rows.key not in found:
            found[rows.key] = reason, rows & ~stopped
            stopped |= rows
    return list(found.values())


def _underivable(final: FinalModel, made: Derivation) -> Iterator[TracedFault]:
    for step in steps_with_values(final.loaded, final.columns):
        no_input = join([0, *(made.columns[name].missing for name in step.columns)]).any()
        yield f"`{step.name}` has no finite value", made.columns[step.name].missing & ~no_input


def _failed(loaded: LoadedStudy, step: Filter, columns: Columns, cascades: KeptCascades) -> list[TracedFault]:
    """A row for which the page cannot tell is not passed in silence."""
    made = with_derived(loaded, columns, step.columns, cascades)
    result = traced(step.expression, made.columns, step.sql)
    assert isinstance(result.column, Numbers)
    unknown = _first_of([*made.refusals, *result.refusals])
    fails = failing(step), (result.column.values == 0) & ~_any(unknown)
    return merged([fails, *((f"the filter `{step.name}` is untested: {why}", rows) for why, rows in unknown)])
