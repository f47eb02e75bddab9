"""What a spec says about its data file. Generated code holds these, so nothing heavy is imported here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from specc.errors import UserError


@dataclass(frozen=True)
class Column:
    """A column that the spec describes. Without `header`, its name is its header."""

    header: str | None = None
    unit: str | None = None
    type: Literal["text", "number"] | None = None
    nth: int | None = None
    fill_down: bool = False


@dataclass(frozen=True)
class Source:
    """Where a table is, how to read it, and which of its columns are in use.

    `uses` lists the columns that the spec names outside `columns`; `uses_rest` says that all others are in
    use too; `labels`, like `id`, keep their text as written.
    """

    path: str | None = None
    url: str | None = None
    sha256: str | None = None
    columns: Mapping[str, str | Column] = field(default_factory=dict)
    id: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()
    uses: Sequence[str] = ()
    uses_rest: bool = False
    labels: Sequence[str] = ()

    @property
    def name(self) -> str:
        """The path or URL as the spec writes it."""
        return self.path or self.url or ""

    @property
    def named(self) -> dict[str, Column]:
        """Every column that the spec names, by the spec's name for it."""
        texts = [*self.labels, *([self.id] if self.id else [])]
        given = {name: Column() for name in [*self.uses, *texts]} | dict(self.columns)
        named = {}
        for name, entry in given.items():
            column = Column(entry) if isinstance(entry, str) else entry
            kind = "text" if name in texts else column.type
            named[name] = replace(column, header=column.header or name, type=kind)
        return named


class UnknownColumns(UserError):
    """Columns that the spec names and the file lacks: a sentence for each, and the names that do exist."""

    def __init__(self, messages: dict[str, str], known: list[str]) -> None:
        super().__init__(messages, known)
        self.messages = messages
        self.known = known

    def __str__(self) -> str:
        return "\n".join(self.messages.values())
