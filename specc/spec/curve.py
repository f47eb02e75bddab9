"""One x-y record per row, and how it becomes a curve on a common grid."""

from collections.abc import Iterator
from string import Formatter
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from specc.spec.problems import Problem
from specc.spec.section import Section, Text, as_list, repeats
from specc.spec.table import File, is_checksum


class Grid(Section):
    """The even steps of x at which every curve is sampled. 0 is left out."""

    to: float = Field(gt=0, description="The last x.")
    points: int = Field(default=256, ge=2, description="How many steps.")


class Extend(Section):
    """How a curve that ends before the grid does is continued."""

    floor: float = Field(ge=0, le=1, description="The share of its peak that it never falls below.")


class Curve(File):
    """A record per row: a file each, named by a `{column}` in `path` or `url`, or one long table."""

    sha256: Text | None = Field(
        default=None,
        description="With a file per row, the path of a file of checksums. Else the checksum of `url`.",
    )
    using: Annotated[list[Text], BeforeValidator(as_list, json_schema_input_type=list[str] | str)] = Field(
        default=[], description="In one long table, the columns that tell which row a point belongs to."
    )
    x: Text = Field(description="A DuckDB expression over the record's and the row's columns.")
    y: Text = Field(description="A DuckDB expression over the record's and the row's columns.")
    envelope: Literal["mean", "positive", "negative"] | None = Field(
        default=None, description="Turns cyclic loops into a backbone: the direction to follow."
    )
    grid: Grid = Field(description="Where every curve is sampled.")
    extend: Extend | None = Field(default=None, description="Continues the curves that end early.")

    @property
    def place(self) -> str:
        """The key that says where the records are."""
        return "path" if self.path else "url"

    def pattern_columns(self) -> list[str]:
        """Whatever stands before a colon in braces is a column's name, dots and brackets included."""
        names = []
        for _, name, form, conversion in Formatter().parse(self.path or self.url or ""):
            if name == "" or conversion or "{" in (form or ""):
                raise ValueError("braces may hold only a column and its format")
            if name:
                names.append(name)
        return names

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from repeats(("using",), self.using)
        if (self.path is None) == (self.url is None):
            yield Problem(("url",), "`curve` needs exactly one of `path` and `url`.")
            return
        try:
            per_row = bool(self.pattern_columns())
        except ValueError as error:
            yield Problem((self.place,), f"This is no pattern like `test_{{id:03d}}.csv`: {error}.")
            return
        if per_row == bool(self.using):
            message = f"`curve` needs either a `{{column}}` in `{self.place}`, or `using` for one long table."
            yield Problem((self.place,), message)
        elif not per_row:
            yield from self.checksum_problems()
            if self.sha256 and not is_checksum(self.sha256):
                yield Problem(("sha256",), "`sha256` must be 64 hexadecimal digits.")
        elif is_checksum(self.sha256 or "") or (self.url and not self.sha256):
            message = "With a file per row, `sha256` must name a file of checksums, as `sha256sum` writes."
            yield Problem(("sha256" if self.sha256 else "url",), message)
