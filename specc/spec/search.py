"""The candidates that a search tries."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter

from specc.catalogue.kinds import DEFAULT_DRAWS
from specc.errors import suggestion
from specc.spec.problems import Problem
from specc.spec.section import (
    STRICT,
    Section,
    Text,
    Value,
    as_list,
    by_shape,
    none_as_null,
    refusal,
    section_among,
)

_End = TypeVar("_End")
_Ends = Annotated[list[_End], Field(min_length=2, max_length=2)]


class Range(Section):
    """Whole numbers."""

    range: _Ends[int] = Field(description="The lowest and the highest, both included.")

    def problems(self) -> Iterator[Problem]:
        if self.range[0] > self.range[1]:
            yield Problem(("range",), "`range` must give its lower end first.")


class Uniform(Section):
    """Real numbers, drawn evenly."""

    uniform: _Ends[float] = Field(description="The lower and the upper end.")

    def problems(self) -> Iterator[Problem]:
        if self.uniform[0] >= self.uniform[1]:
            yield Problem(("uniform",), "`uniform` needs a lower end, then a higher one.")


class Log(Section):
    """Real numbers whose logarithms are drawn evenly."""

    log: _Ends[float] = Field(description="The lower and the upper end: the values, not their exponents.")

    def problems(self) -> Iterator[Problem]:
        if not 0 < self.log[0] < self.log[1]:
            yield Problem(("log",), "`log` needs a lower end above 0, then a higher one, as in [0.001, 10].")


def _values(given: Any) -> list[Any] | Section:
    if isinstance(given, dict):
        return section_among(given, (Range, Uniform, Log))
    if isinstance(given, Section) or (isinstance(given, list) and given):
        return none_as_null(given)
    raise refusal("Give the values to try: a list of at least one, or `range`, `uniform` or `log`.")


Values = Annotated[list[Value] | Range | Uniform | Log, by_shape(_values)]


class Stage(Section):
    """One round of a search."""

    grid: dict[Text, Values] | None = Field(
        default=None, min_length=1, description="Values per parameter. Every combination is tried."
    )
    random: dict[Text, Values] | None = Field(
        default=None, min_length=1, description="Values per parameter. Combinations are drawn at random."
    )
    draws: int = Field(default=DEFAULT_DRAWS, ge=1, description="How many combinations `random` draws.")

    def problems(self) -> Iterator[Problem]:
        if (self.grid is None) == (self.random is None):
            yield Problem(("random",), "A search needs exactly one of `grid` and `random`.")
        elif self.grid and "draws" in self.model_fields_set:
            yield Problem(("draws",), "`draws` has no effect on a `grid`, which tries every combination.")
        for key, values in (self.grid or {}).items():
            if isinstance(values, Uniform | Log):
                yield Problem(
                    ("grid", key),
                    f"A grid cannot try every real number for `{key}`. List the values, or use `random`.",
                )


_STAGES = TypeAdapter(list[Stage], config=STRICT)


def _search(given: Any) -> Literal["default"] | list[Stage] | None:
    if given in (None, "none", "default"):
        return none_as_null(given)
    if isinstance(given, str):
        raise refusal(f"Unknown search `{given}`. {suggestion(given, ['default', 'none'])}")
    if len(as_list(given)) != 1:
        raise refusal("A search has exactly one stage.")
    return _STAGES.validate_python(as_list(given))


Search = Annotated[
    Literal["default"] | list[Stage] | None,
    BeforeValidator(_search, json_schema_input_type=Literal["default", "none"] | Stage | list[Stage] | None),
]
