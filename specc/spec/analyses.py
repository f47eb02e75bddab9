"""The section `analyses`, made from the catalogue."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from specc.catalogue.analyses import ANALYSES, Analysis, Option
from specc.spec.section import Section, by_shape, refusal


def _option(option: Option) -> Any:
    def validate(given: Any) -> Any:
        if option.fault and (fault := option.fault(given)):
            raise refusal(fault)
        return given

    rules: list[Any] = [by_shape(validate)] if option.fault else []
    if option.names:
        rules.append(Field(min_length=1))
    return Annotated[option.type, *rules, _described(option.summary, option.required)]


def _analysis(analysis: Analysis) -> Any:
    options = {option.name: _option(option) for option in analysis.options}
    section = create_model(analysis.class_name, __base__=Section, __doc__=analysis.summary, **options)
    bare = BeforeValidator(
        lambda given: {} if given is None else given, json_schema_input_type=section | None
    )
    return Annotated[section, bare, _described(analysis.summary, required=False)]


def _described(summary: str, required: bool) -> Any:
    # A factory keeps None, which only marks a key as left out, from being offered as its default.
    return (
        Field(description=summary) if required else Field(default_factory=lambda: None, description=summary)
    )


if TYPE_CHECKING:
    Analyses = Section
else:
    Analyses = create_model(
        "Analyses",
        __base__=Section,
        __doc__="Descriptions of the data and the models. They feed no choice.",
        **{name: _analysis(analysis) for name, analysis in ANALYSES.items()},
    )


def asked_for(analyses: Analyses) -> Iterator[tuple[Analysis, dict[Option, Any]]]:
    """Each analysis of a spec, with the options that it sets."""
    for name, analysis in ANALYSES.items():
        if (given := getattr(analyses, name)) is not None:
            options = (option for option in analysis.options if option.name in given.model_fields_set)
            yield analysis, {option: getattr(given, option.name) for option in options}
