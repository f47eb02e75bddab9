"""The raw inputs behind a model's features, and the features that follow once those inputs are altered."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import polars as pl

from specc.data.source import CURVE_COLUMNS
from specc.data.steps import Derive, Filter, Predicted, read_sql
from specc.program.rows import LoadedStudy, derivation, with_columns


class RawInputs:
    """`names` are the columns to alter, and `derived` are the features that are computed from them.

    A column in `given` is an input even if the study derives it. Giving all features leaves none to derive.
    """

    def __init__(self, loaded: LoadedStudy, features: Sequence[str], given: Collection[str] = ()) -> None:
        self.loaded, self.features = loaded, list(features)
        steps = [step for step in read_sql(loaded.study.sql) if not isinstance(step, Filter)]
        reasons = {step.name: why for step in steps if (why := self._why_not_derived(step, given))}
        stops = {*given, *reasons, *(step.name for step in steps if not step.columns)}
        while (alias := self._alias(stops, given)) is not None:
            stops.add(alias)
        self.steps = derivation(loaded.study, features, list(stops))[0]
        made = {step.name for step in self.steps}
        used = dict.fromkeys([*features, *(name for step in self.steps for name in step.columns)])
        self.names = [name for name in used if name not in made]
        self.derived = [name for name in features if name in made]
        self.kept = {name: reasons[name] for name in self.names if name in reasons and name not in given}
        """The derived columns that count as inputs, each with the reason."""
        keys = {name for join in loaded.study.source.join for name in join.using}
        self.keys = [name for name in self.names if name in keys]
        """The inputs by which other tables were joined. Their columns are inputs too, and do not follow."""

    def _why_not_derived(self, step: Derive | Predicted, given: Collection[str]) -> str | None:
        if isinstance(step, Predicted):
            return f"is predicted by the study `{step.study}`"
        study, kinds = self.loaded.study, self.loaded.table.frame.schema
        group = study.split.group or ()
        # Several numbers that make a group together, as the parts of a mix do, are quantities and no labels.
        labels = [name for name in group if len(group) == 1 or not kinds[name].is_numeric()]
        roles: list[tuple[str, Collection[str | None]]] = [
            ("the id", [study.source.id]),
            ("the group", labels),
            ("the target", study.classes_by_target),
            ("the curve's", CURVE_COLUMNS if study.curve else ()),
        ]
        # A column that the model reads itself is altered anyway, whatever else it is.
        unread = [name for name in step.columns if name not in self.features and name not in given]
        found = (f"reads {role} `{name}`" for role, names in roles for name in unread if name in names)
        return next(found, None)

    def _alias(self, stops: Collection[str], given: Collection[str]) -> str | None:
        """A column that only restates one input, as in other units, and is all that the model sees of it.

        To alter either is the same, so the name and the units that the spec chose are kept. An input that is
        itself a feature of the study keeps its own name, so that all models are explained in the same terms.
        """
        steps = derivation(self.loaded.study, self.features, list(stops))[0]
        taken = {*self.features, *self.loaded.study.features, *given, *(step.name for step in steps)}
        reads = [name for step in steps for name in step.columns]
        for step in steps:
            if len(step.columns) == 1 and step.columns[0] not in taken and reads.count(step.columns[0]) == 1:
                return step.name
        return None

    def frame(self, also: Iterable[str] = ()) -> pl.DataFrame:
        """The inputs in all the study's rows."""
        names = dict.fromkeys([*self.names, *also])
        return pl.DataFrame([self.loaded.table.frame.get_column(name) for name in names])

    def with_features(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
        """Rows of inputs with their features, and the derived columns that are not finite in some of them.

        Such a value is missing, as it would be in a new row. No filter applies. Each derived column costs
        one query, so give many rows at once.
        """
        if not self.steps:
            return rows, []
        stale = {step.name for step in self.steps}
        frame = pl.DataFrame([column for column in rows if column.name not in stale])
        row_ids = pl.int_range(len(rows), eager=True)
        table = replace(self.loaded.table, frame=frame, row_ids=row_ids, notes=())
        table = with_columns(self.loaded, table, self.derived)
        return table.frame, [str(note.subject) for note in table.notes]
