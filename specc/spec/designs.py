"""`designs`: questions that are put to a study's models."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, TypeAdapter, create_model

from specc.spec.hints import hint
from specc.spec.problems import KeyPath, Problem
from specc.spec.search import Range
from specc.spec.section import (
    OR_NONE,
    STRICT,
    Section,
    Text,
    by_shape,
    refusal,
    repeats,
    section_among,
    short_for,
)
from specc.spec.table import File

MOST_SUGGESTIONS = 1000
_NUMBER = TypeAdapter(float, config=STRICT)
_DIRECTIONS = ("minimize", "maximize")


def _setting(given: Any) -> Any:
    if not isinstance(given, str | int | float) or given == "":
        raise refusal("Give one value: a number, a category, or true or false.")
    return _NUMBER.validate_python(given) if isinstance(given, float) else given


Setting = Annotated[bool | int | float | str, by_shape(_setting)]


class Choices(Section):
    """Categories or stock sizes."""

    values: list[Setting] = Field(min_length=1, description="The values that the input may take.")


def _extent(given: Any) -> list[float] | Section | None:
    if isinstance(given, dict):
        return section_among(given, (Range, Choices))
    if given is None or isinstance(given, Section):
        return given
    if not isinstance(given, list):
        raise refusal(
            "Write `[low, high]`, `{range: [low, high]}` or `{values: [...]}`. "
            "An input with one value belongs under `fixed`."
        )
    if len(given) != 2 or any(type(end) not in (int, float) for end in given):
        raise refusal(
            "A list is two numbers, `[low, high]`. To choose among values, write `{values: [...]}`."
        )
    low, high = map(_NUMBER.validate_python, given)
    if low == high:
        raise refusal("This range is empty. An input with one value belongs under `fixed`.")
    if low > high:
        raise refusal(f"A range must give its lower end first: `[{given[1]}, {given[0]}]`.")
    return [low, high]


Extent = list[float] | Range | Choices | None
_Extents = dict[Text, Annotated[Extent, by_shape(_extent), OR_NONE]]
_EXTENTS: TypeAdapter[dict[str, Extent]] = TypeAdapter(_Extents, config=STRICT)
_NAMES: TypeAdapter[list[str]] = TypeAdapter(list[Text], config=STRICT)


def _vary(given: Any) -> list[str] | dict[str, Extent]:
    if isinstance(given, str):
        raise refusal(f"`vary` must be a list or a mapping, as in `vary: [{given}]`.")
    return (_NAMES if isinstance(given, list) else _EXTENTS).validate_python(given)


class Total(Section):
    """Inputs that add up to a number, as the parts of a mixture do."""

    of: list[Text] = Field(min_length=2, description="The inputs. Each is varied or fixed.")
    amount: float = Field(alias="is", description="Their sum.")

    def problems(self) -> Iterator[Problem]:
        yield from repeats(("of",), self.of)


_TOTALS = TypeAdapter(list[Total], config=STRICT)


def _totals(given: Any) -> Total | list[Total]:
    return _TOTALS.validate_python(given) if isinstance(given, list) else Total.model_validate(given)


def _goal(given: Any) -> str | float:
    if given in _DIRECTIONS:
        return str(given)
    if type(given) in (int, float):
        return _NUMBER.validate_python(given)
    advice = f" {hint(given, _DIRECTIONS)}" if isinstance(given, str) else ""
    raise refusal(f"A goal is `minimize`, `maximize` or a number to come near.{advice}")


_NAME: TypeAdapter[str] = TypeAdapter(Text, config=STRICT)
_NAMES_BY_TARGET: TypeAdapter[dict[str, str]] = TypeAdapter(dict[Text, Text], config=STRICT)


def _model(given: Any) -> str | dict[str, str] | None:
    if given is None:
        return None
    return (_NAMES_BY_TARGET if isinstance(given, dict) else _NAME).validate_python(given)


class _Located(Section):
    def problems(self) -> Iterator[Problem]:
        if not self.given().get("path"):
            yield Problem(("path",), "`candidates` needs the `path` of a file.")


if TYPE_CHECKING:
    Candidates = File
else:
    Candidates = create_model(
        "Candidates",
        __base__=_Located,
        __doc__="A file of designs to choose among. It is read as `predict` reads new rows.",
        **{
            key: (File.model_fields[key].annotation, File.model_fields[key])
            for key in ("path", "sheet", "table", "skip", "decimal", "dates", "encoding")
        },
    )


class Design(Section):
    """A question for the models, trained on all rows: which inputs meet the goals best."""

    vary: Annotated[list[Text] | _Extents, by_shape(_vary)] = Field(
        default=[],
        description="The inputs to choose. In a list, each goes over its values in the table. In a mapping, "
        "each has `[low, high]`, `range`, `values`, or `none` for its values in the table.",
    )
    fixed: dict[Text, Setting] = Field(default={}, description="The value of every other input.")
    total: Annotated[Total | list[Total], by_shape(_totals)] = Field(
        default=[], description="Sums that the inputs must have."
    )
    candidates: Annotated[Candidates, short_for("path", Candidates | str)] | None = Field(
        default=None, description="A file of designs to choose among, in place of `vary`."
    )
    where: dict[Text, Text] = Field(
        default={},
        description="Named conditions. A target's name stands for its prediction; `<target>_lower`, "
        "`<target>_upper` and `<target>_score_<class>` exist too.",
    )
    goals: dict[Text, Annotated[Literal["minimize", "maximize"] | float, by_shape(_goal)]] = Field(
        min_length=1,
        description="Columns to `minimize`, `maximize` or bring near a number. Several give a Pareto front.",
    )
    suggest: int | None = Field(
        default=None,
        ge=1,
        le=MOST_SUGGESTIONS,
        description="How many designs to test next, in place of the best ones.",
    )
    model: Annotated[Text | dict[Text, Text] | None, by_shape(_model)] = Field(
        default=None,
        description="The model of every target that has it, or one by target. Default: best by validation.",
    )
    extrapolate: bool = Field(default=False, description="Whether designs may lie outside the domain.")

    @property
    def extents(self) -> dict[str, Extent]:
        return self.vary if isinstance(self.vary, dict) else dict.fromkeys(self.vary)

    @property
    def totals(self) -> dict[KeyPath, Total]:
        """Each by its place."""
        if isinstance(self.total, Total):
            return {("total",): self.total}
        return {("total", at): total for at, total in enumerate(self.total)}

    @property
    def inputs(self) -> dict[str, KeyPath]:
        """The place of each column that is varied or fixed."""
        listed = isinstance(self.vary, list)
        varied: dict[str, KeyPath] = {
            name: ("vary", at if listed else name) for at, name in enumerate(self.vary)
        }
        return varied | {name: ("fixed", name) for name in self.fixed}

    def problems(self) -> Iterator[Problem]:
        yield from repeats(("vary",), self.vary)
        if self.candidates and self.vary:
            yield Problem(("candidates",), "`candidates` stands in place of `vary`. Remove one of them.")
        elif self.candidates and self.total:
            message = (
                "`total` cannot change the rows of `candidates`. Write it as a condition, under `where`."
            )
            yield Problem(("total",), message)
        elif not self.candidates and not self.vary:
            yield Problem(("vary",), "A design needs inputs to `vary`, or a file of `candidates`.")
        for name in self.fixed:
            if name in self.vary:
                yield Problem(("fixed", name), f"`{name}` is both varied and fixed.")
