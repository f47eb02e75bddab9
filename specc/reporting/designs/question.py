"""A question with its designs, and the tested rows in the same terms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from specc.data.expressions.checks import parse
from specc.data.expressions.engine import computed
from specc.data.expressions.translation import MACROS
from specc.errors import UserError
from specc.quoting import sql_name, sql_text
from specc.reporting.figures.source import FigureSource, file_name
from specc.warehouse.designs import Question, designs_of
from specc.warehouse.formats import PlainTable


class Output(NamedTuple):
    """What a model gives for a design."""

    target: str
    part: str
    """`predicted`, `lower`, `upper` or `score`."""
    label: str | None = None
    """The class of a score."""


class Verdict(NamedTuple):
    """How SQL tells whether a tested row would answer the question."""

    macros: list[str]
    fails: str
    """Gives the names of the conditions that the row does not meet, or an empty text."""
    within: str
    """Whether the row has the fixed values and lies in the ranges."""
    unjudged: list[str]
    """The conditions that cannot be computed for tested rows."""


@dataclass(frozen=True)
class Answered:
    question: Question
    at: int
    targets: Mapping[str, FigureSource]

    @property
    def source(self) -> FigureSource:
        """All targets share the run and its rows."""
        return next(iter(self.targets.values()))

    @property
    def stem(self) -> str:
        return file_name("designs", self.at, self.question.name)

    @property
    def goals(self) -> dict[str, str | float]:
        return self.question.settings["goals"]

    @property
    def level(self) -> str:
        return f"{100 * self.question.settings['level']:g}%"

    @property
    def notes(self) -> list[str]:
        """A column or a model may have the question's name, so a note's subject does not tell them."""
        start = f"Designs `{self.question.name}`"
        own = (note.message for note in self.source.notes if note.message.startswith(start))
        return [text[0].upper() + text[1:] for message in own if (text := message.removeprefix(f"{start}: "))]

    @cached_property
    def table(self) -> PlainTable:
        return designs_of(self.source.run, self.question.name)

    @cached_property
    def designs(self) -> list[dict[str, Any]]:
        """In the order of their numbers, which start at 1."""
        return [dict(zip(self.table.columns[1:], row[1:], strict=True)) for row in self.table.rows]

    @cached_property
    def outputs(self) -> dict[str, Output]:
        """By the names that they have in the designs."""
        every: dict[str, Output] = {}
        for target, facts in self.targets.items():
            every |= {f"{target}_{part}": Output(target, part) for part in ("predicted", "lower", "upper")}
            for label in facts.run.about["classes"]:
                every[f"{target}_score_{label}"] = Output(target, "score", label)
        names = self.question.columns if self.question.found else every
        return {name: every[name] for name in names if name in every}

    def output(self, name: str) -> Output | None:
        """For a name in a goal, a condition or the designs."""
        return self.outputs.get(self.question.stored_name(name))

    def has_interval(self, target: str) -> bool:
        return any(design.get(f"{target}_lower") is not None for design in self.designs)

    @cached_property
    def read(self) -> list[str]:
        """The names in the goals, and then those in the conditions."""
        conditions = self.question.settings["where"].values()
        return list(
            dict.fromkeys([*self.goals, *(name for one in conditions for name in parse(one).columns)])
        )

    def unit(self, name: str) -> str | None:
        if output := self.output(name):
            return None if output.label is not None else self.targets[output.target].unit(output.target)
        return next((unit for facts in self.targets.values() if (unit := facts.unit(name))), None)

    def with_unit(self, name: str, wording: str = "{}") -> str:
        """A prediction and the ends of its interval are called after their target."""
        column = output.target if (output := self.output(name)) else name
        facts = next((facts for facts in self.targets.values() if facts.unit(column)), self.source)
        return facts.with_unit(column, wording)

    def called(self, name: str) -> str:
        """A goal, without its unit."""
        if not (output := self.output(name)) or output.target not in self.source.labels:
            return self.source.short(name)
        if output.part == "score":
            return self.score_of(output)
        return self.source.short(output.target) + f" ({output.part} end)" * (output.part != "predicted")

    def score_of(self, output: Output) -> str:
        return f"{self.source.label(output.target)}: score of {self.source.label(str(output.label))}"

    def shown(self, name: str, value: Any) -> Any:
        """A class by its label. The categories of other columns have none."""
        is_class = isinstance(value, str) and (name in self.targets or self.output(name))
        return self.source.label(value) if is_class else value

    def measured(self, name: str) -> str | None:
        """SQL for what a tested row has in place of this, if it has anything.

        A measurement stands for the prediction and for both ends of its interval. A class's score is 1 in
        the rows of that class, and 0 in the others.
        """
        output = self.output(name)
        column = output.target if output else name
        if self.source.column(column) is None:
            return "true" if name == "in_domain" and self.source.run.has_data else None
        sql = sql_name(self.source.run.renamed.get(column, column))
        if output and output.label is not None:
            return f"({sql}::VARCHAR = {sql_text(output.label)})::DOUBLE"
        return sql

    @property
    def dataset(self) -> str:
        return f"dataset({sql_text(self.source.run.run_id)})"

    @property
    def this(self) -> str:
        """The SQL condition for this question's rows."""
        return f"run_id = {sql_text(self.source.run.run_id)} AND design = {sql_text(self.question.name)}"

    def tested(self, columns: Mapping[str, str]) -> tuple[list[str], list[str]]:
        """Statements to run first, and the lines of a query for the tested rows.

        It gives `row_id`, the expressions in `columns` under their keys, `fails` and `within`.
        """
        verdict = self.verdict
        read = {in_sql: self.measured(name) for name, in_sql in self._names.items()}
        inner = [f"{sql} AS {name}" for name, sql in {**columns, **read, "within": verdict.within}.items()]
        return verdict.macros, [
            f"SELECT {', '.join(['row_id', *columns])}, within,",
            f"  {verdict.fails} AS fails",
            f"FROM (SELECT row_id, {', '.join(inner)} FROM {self.dataset})",
        ]

    @cached_property
    def _names(self) -> dict[str, str]:
        """What the conditions' columns are called in that query, where they cannot clash with its own."""
        read = (name for one in self.question.settings["where"].values() for name in parse(one).columns)
        known = [name for name in dict.fromkeys(read) if self.measured(name)]
        return {name: f"c{at}" for at, name in enumerate(known, 1)}

    @cached_property
    def verdict(self) -> Verdict:
        macros: dict[str, str] = {}
        cases, unjudged = [], []
        selected = [f"{self.measured(name)} AS {in_sql}" for name, in_sql in self._names.items()]
        _, rows = self.source.query(f"SELECT {', '.join(selected) or 1} FROM {self.dataset}")
        rows = (
            pl.DataFrame({name: rows[in_sql] for name, in_sql in self._names.items()}) if selected else rows
        )
        for name, text in self.question.settings["where"].items():
            try:
                names = {column: self._names[column] for column in parse(text).columns}
                sql = computed(text, rows, names=names).sql
            except (KeyError, UserError):
                # A file of candidates may have columns, such as a price, that the tested rows lack.
                unjudged.append(name)
                continue
            if any(f"{macro}(" in sql.text for macro in MACROS):
                macros |= sql.macros
            # The line break ends any comment.
            condition = sql.text + "\n" * ("--" in sql.text)
            cases.append(f"CASE WHEN ({condition}) IS NOT TRUE THEN {sql_text(name)} END")
        fails = "concat_ws(', ', {})".format(",\n    ".join(cases)) if cases else "''"
        within = f"({' AND '.join(self._limits()) or 'true'}) IS TRUE"
        return Verdict(list(macros.values()), fails, within, unjudged)

    def _limits(self) -> Iterator[str]:
        settings = self.question.settings
        fixed = {name: {"values": [value]} for name, value in settings["fixed"].items()}
        for name, limits in (settings["vary"] | fixed).items():
            if not limits or not (column := self.measured(name)):
                continue
            if "values" in limits:
                yield _among(column, limits["values"])
            else:
                yield f"{column} BETWEEN {limits['low']!r} AND {limits['high']!r}"


def _among(column: str, values: Sequence[str | float]) -> str:
    if any(isinstance(value, str) for value in values):
        return f"{column}::VARCHAR IN ({', '.join(sql_text(str(value)) for value in values)})"
    return f"TRY_CAST({column} AS DOUBLE) IN ({', '.join(repr(float(value)) for value in values)})"
