"""Where a study's rows and curves come from, and which of the rows it keeps."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from string import Formatter
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from specc.spec.problems import Problem
from specc.spec.section import Section, Text, as_list, by_shape, refusal, repeats, short_for


def is_checksum(text: str) -> bool:
    return len(text) == 64 and set(text.lower()) <= set("0123456789abcdef")


def _checksum(text: str) -> str:
    if not is_checksum(text):
        raise refusal("`sha256` must be 64 hexadecimal digits.")
    return text.lower()


def _address(text: str) -> str:
    if urlsplit(text).scheme not in ("http", "https"):
        raise refusal("`url` must start with https:// or http://. For a file of your own, use `path`.")
    return text


def _file(text: str) -> str:
    if any(character < " " for character in text):
        raise refusal(
            f"The path {text!r} holds a control character: a backslash in double quotes starts an escape. "
            "Write `/` between folders."
        )
    if text.startswith(("http://", "https://")):
        raise refusal("Give an address as `url`, with the file's `sha256`.")
    return text


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise refusal(f"Unknown encoding `{name}`. Common ones are utf-8, cp1252 and cp949.") from None
    return name


def _delimiter(text: str) -> str:
    if len(text.encode()) != 1:
        raise refusal('`delimiter` must be one ASCII character. A tab is "\\t", in double quotes.')
    return text


def _sheet(given: object) -> object:
    if given is None or type(given) in (str, int):
        return given
    raise refusal("`sheet` must be a whole number or a name. Put the name in quotes.")


def _header(given: object) -> object:
    if given is None or given is False or (type(given) is int and given >= 1):
        return given
    raise refusal("`header` must be a line's number, from 1, or `false` for a file that has none.")


class Column(Section):
    """A column of the file, under the name that the study gives it."""

    header: Text | None = Field(
        default=None, alias="from", description="Its header in the file. Default: its name."
    )
    nth: int | None = Field(
        default=None, ge=1, description="Which of the columns with that header, from 1 at the left."
    )
    unit: Text | None = Field(default=None, description="Its unit, as a label. Nothing is converted.")
    type: Literal["text", "number"] | None = Field(
        default=None, description="How its cells are read. Default: as numbers if most of them are."
    )
    fill_down: bool = Field(default=False, description="Whether an empty cell repeats the one above it.")
    exact: bool = Field(
        default=False,
        description="Whether values that differ only in case, spaces or Unicode form stay apart.",
    )


class File(Section):
    """Where a file is, and how to read it."""

    path: Annotated[Text, AfterValidator(_file)] | None = Field(
        default=None, description="Delimited text, a workbook, Parquet, JSON or DuckDB, relative to the spec."
    )
    url: Annotated[str, AfterValidator(_address)] | None = Field(
        default=None, description="Where to fetch the file from, once, in place of `path`."
    )
    sha256: Annotated[str, AfterValidator(_checksum)] | None = Field(
        default=None, description="The checksum of the file at `url`."
    )
    columns: dict[Text, Annotated[Column, short_for("from", Column | str)]] = Field(
        default={}, description="Names for the file's headers. Other columns keep theirs."
    )
    sheet: Annotated[str | int | None, by_shape(_sheet)] = Field(
        default=None, description="The workbook's sheet: its name, or its number from 1."
    )
    hidden: Literal["read", "skip"] | None = Field(
        default=None, description="What to do with a sheet's hidden rows. Default: read them, with a note."
    )
    totals: Literal["keep", "skip"] | None = Field(
        default=None,
        description="What to do with rows that look like totals. Default: their values decide.",
    )
    table: Text | None = Field(default=None, description="The table of a DuckDB file.")
    header: Annotated[int | Literal[False] | None, by_shape(_header)] = Field(
        default=None,
        description="The header's line, from 1, or `false`. Default: the first that holds the named columns.",
    )
    names: list[Text] = Field(default=[], description="With `header: false`, the columns from the left.")
    skip: int | None = Field(
        default=None, ge=0, description="Lines to pass over: under the header, or from the top if none."
    )
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = Field(
        default=None,
        description="The character between cells. Default: the comma, semicolon or tab that fits.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark of numbers in text. Default: the one that fits its cells."
    )
    dates: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="The order of day, month and year in dates such as 01/02/2024."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(
        default=None, description="The text's encoding. Default: UTF-8, or what a byte-order mark says."
    )
    missing: Annotated[
        list[str], BeforeValidator(as_list, json_schema_input_type=list[str | float] | str | float)
    ] = Field(default=[], description="Further cell values that mean a value is missing.")

    def problems(self) -> Iterator[Problem]:
        yield from repeats(("names",), self.names)
        if self.header is False and not self.names:
            yield Problem(("header",), "`header: false` needs `names`, the columns from the left.")
        elif self.names and self.header is not False:
            yield Problem(("names",), "`names` is for a file with `header: false`. To rename, use `columns`.")

    def place_problems(self, subject: str) -> Iterator[Problem]:
        if (self.path is None) == (self.url is None):
            yield Problem(("url",), f"{subject} needs exactly one of `path` and `url`.")
        elif self.url and not self.sha256:
            yield Problem(("url",), "`url` needs `sha256`, the checksum of the file.")
        elif self.path and self.sha256:
            yield Problem(("sha256",), "`sha256` has no effect without `url`.")


class Join(File):
    """A table that adds columns. Each row of the data must match exactly one of its rows."""

    using: Annotated[
        list[Text], Field(min_length=1), BeforeValidator(as_list, json_schema_input_type=list[str] | str)
    ] = Field(description="The key columns, which both tables have.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from repeats(("using",), self.using)
        yield from self.place_problems("A join")


class Data(File):
    """A table that a study reads."""

    id: Text | None = Field(
        default=None, description="A unique column that names each row. Default: its number."
    )
    join: list[Join] = Field(default=[], description="Other tables whose columns are added, in order.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from self.place_problems("A table")

    def read_like(self, data: "Data") -> "Data":
        """This external table, with the keys of the study's `data` that it leaves out and that can apply."""
        keys = {"id", "join", "missing", "dates"}
        if self._suffix == data._suffix:
            keys |= {"delimiter", "decimal", "encoding", "hidden", "totals"}
            if data.header is False and "header" not in self.model_fields_set:
                keys |= {"header", "names"}
        inherited = {key: value for key, value in data.given().items() if key in keys - self.model_fields_set}
        if columns := data.columns | self.columns:
            for name in self.columns.keys() & data.columns.keys():
                kept = data.columns[name].model_dump(exclude_unset=True, exclude={"header", "nth"})
                columns[name] = self.columns[name].model_copy(
                    update=kept | self.columns[name].model_dump(exclude_unset=True)
                )
            inherited["columns"] = columns
        return self.model_copy(update=inherited)

    @property
    def _suffix(self) -> str:
        return PurePosixPath(self.path or urlsplit(self.url or "").path).suffix.lower()


class Filter(Section):
    """A condition that every row of the study must meet."""

    keep: Text = Field(description="A DuckDB expression that is true for the rows to keep.")
    reason: str | None = Field(default=None, description="Why the other rows are left out.")


class Cascade(Section):
    """A column that another study's model predicts, after training on all of that study's rows."""

    study: Text = Field(description="The other spec's path.")
    model: Text = Field(description="One of its models or combiners.")
    target: Text | None = Field(default=None, description="Which of its targets, if it has several.")
    inputs: dict[Text, Text] = Field(
        default={}, description="Its columns and ours, where the names differ: `{theirs: ours}`."
    )


class Grid(Section):
    """The even steps of x at which every curve is sampled. 0 is left out."""

    to: float = Field(gt=0, description="The last x.")
    points: int = Field(default=256, ge=2, description="How many steps.")


class Extend(Section):
    """How a curve that ends before the grid does is continued."""

    floor: float = Field(ge=0, le=1, description="The share of its peak at which it stops falling.")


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
        """The columns named in braces. Unlike in Python, dots and brackets are part of a name."""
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
            yield from self.place_problems("`curve`")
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
            yield from self.place_problems("`curve`")
            if self.sha256 and not is_checksum(self.sha256):
                yield Problem(("sha256",), "`sha256` must be 64 hexadecimal digits.")
        elif is_checksum(self.sha256 or "") or (self.url and not self.sha256):
            message = "With a file per row, `sha256` must name a file of checksums, as `sha256sum` writes."
            yield Problem(("sha256" if self.sha256 else "url",), message)
