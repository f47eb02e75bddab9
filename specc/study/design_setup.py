"""What a study's designs ask of its folds and of their files of candidates."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from specc.catalogue.names import prediction_names
from specc.columns import values_of
from specc.data.expressions.checks import parse
from specc.data.expressions.conditions import require_verdicts
from specc.data.expressions.engine import evaluate
from specc.errors import SettingError, blaming_setting, suggestion
from specc.estimators.training import Unvalidated, columns_read
from specc.prediction.candidates import read_candidates
from specc.prediction.new_rows import LackingColumns
from specc.prediction.predictions import why_no_interval
from specc.program.designs import Design
from specc.program.rows import LoadedStudy

_Targets = Sequence[tuple[LoadedStudy, Mapping[str, Any]]]


def possible_models(design: Design, target: str, models: Mapping[str, Any]) -> dict[str, Any]:
    """The model that the design names, or else all that validation may find best."""
    if (named := design.model_for(target)) is not None and named in models:
        return {named: models[named]}
    return {name: one for name, one in models.items() if not isinstance(one, Unvalidated)} or dict(models)


def refuse_unanswerable(targets: _Targets) -> None:
    """The compiler has checked all that needs neither folds nor another file."""
    designs = targets[0][0].study.designs
    targets = [(loaded, models) for loaded, models in targets if not loaded.study.task.has_curves]
    for name, design in designs.items() if targets else ():
        _require_intervals(name, design, targets)
        if design.candidates:
            with blaming_setting("designs", name, "candidates"):
                _require_candidates(name, design, targets)


def _named(design: Design) -> Iterator[tuple[tuple[str, str], str]]:
    """Each column of a condition or a goal, after its place."""
    for name, text in design.where.items():
        yield from ((("where", name), column) for column in parse(text).columns)
    yield from ((("goals", column), column) for column in design.goals)


def _require_intervals(name: str, design: Design, targets: _Targets) -> None:
    for loaded, models in targets:
        study = loaded.study
        for place, column in _named(design):
            if column not in prediction_names(study.target, ())[1:]:
                continue
            for model, estimator in possible_models(design, study.target, models).items():
                if reason := why_no_interval(estimator, loaded.rows, study.validation, study.level):
                    message = f"`{model}` gives no interval, and so no `{column}`: {reason}."
                    raise SettingError(("designs", name, *place), message)


def _require_candidates(name: str, design: Design, targets: _Targets) -> None:
    first, needed = targets[0][0], list[str]()
    kinds = dict(first.table.frame.schema)
    predicted: dict[str, pl.DataType] = {}
    for loaded, models in targets:
        study = loaded.study
        read = columns_read(possible_models(design, study.target, models).values())
        needed += study.features if read is None else read
        predicted |= dict.fromkeys(prediction_names(study.target, study.classes), pl.Float64())
        predicted |= {study.target: pl.String()} if study.classes else {}
    named = [(place, column) for place, column in _named(design) if column not in predicted]
    for place, column in named:
        try:
            if column not in kinds:
                read_candidates(first, design, [column])
        except LackingColumns as error:
            hint = suggestion(column, kinds | predicted)
            message = f"{error} The study has none either. {hint}"
            raise SettingError(("designs", name, *place), message) from None
    frame = read_candidates(first, design, [*needed, *(column for _, column in named)]).frame
    # The compiler knew no types for the file's own columns, and so could not try their conditions.
    columns = {
        one: pl.repeat(None, frame.height, dtype=kind, eager=True)
        for one, kind in (kinds | predicted).items()
    }
    sample = pl.DataFrame(columns | {one: values_of(frame, one) for one in frame.columns})
    for goal in design.goals:
        if not sample.schema[goal].is_numeric():
            message = f"A goal needs a quantity, and `{goal}` is none. Use it under `where`."
            raise SettingError(("designs", name, "goals", goal), message)
    for condition, text in design.where.items():
        with blaming_setting("designs", name, "where", condition):
            require_verdicts(text.strip(), evaluate(text, sample))
