"""A whole spec, with its sections `split` and `analyses`, and its JSON Schema."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, create_model
from pydantic.json_schema import GenerateJsonSchema

from specc.catalogue.analyses import ANALYSES, Analysis, Option, analysis_hint
from specc.errors import suggestion
from specc.labels import marked
from specc.spec.designs import Design
from specc.spec.entries import Combiner, Model, with_kinds
from specc.spec.inputs import (
    FEATURES_OR_LIST,
    NORMALIZATIONS_OR_STEPS,
    Features,
    Metrics,
    Normalizations,
    Target,
)
from specc.spec.problems import Problem
from specc.spec.section import (
    OR_NONE,
    STRICT,
    Section,
    Text,
    as_list,
    by_shape,
    refusal,
    repeats,
    section_among,
    short_for,
)
from specc.spec.table import Cascade, Curve, Data, Filter
from specc.spec.values import StepList

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 120
"""In bytes. File systems allow 255, and other file names are made by adding to the study's."""


def _folder_name(name: str) -> str:
    if set(name) & set('<>:"/\\|?*') or not name.isprintable():
        cause = 'holds one of < > : " / \\ | ? * or an unprintable character'
    elif name != name.strip(". "):
        cause = "starts or ends with a dot or a space"
    elif _WINDOWS_DEVICE.fullmatch(name):
        cause = "is reserved on Windows"
    elif len(name.encode()) > _LONGEST_NAME:
        cause = f"is longer than {_LONGEST_NAME} bytes"
    else:
        return name
    raise refusal(f"The study's name is a folder's too, but {name!r} {cause}. Set `study` to another.")


_EDGES = TypeAdapter(list[float], config=STRICT)


def _bins(given: Any) -> list[float] | str:
    if given == "each":
        return given
    if not isinstance(given, list) or len(given) < 2:
        raise refusal("A slice is `each`, or a list of at least two edges.")
    edges = _EDGES.validate_python(given)
    if any(low >= high for low, high in pairwise(edges)):
        raise refusal("Each edge of a slice must be above the one before it.")
    return edges


_TEXT: TypeAdapter[str] = TypeAdapter(Text, config=STRICT)


def _derivation(given: Any) -> str | Cascade:
    if isinstance(given, dict | Cascade):
        return Cascade.model_validate(given)
    return _TEXT.validate_python(given)


def _label(label: str) -> str:
    if strange := [one for one in label if unicodedata.category(one) in ("Cc", "Cs", "Cn")]:
        advice = "A label is one line. If it has backslashes, put it in single quotes."
        raise refusal(f"The label holds the character {strange[0]!a}. {advice}")
    if not label.strip():
        raise refusal("The label is blank.")
    try:
        marked(label)
    except ValueError as error:
        raise refusal(str(error)) from None
    return label


class TestFolds(Section):
    """Nested cross-validation: every row is a test row once per repeat."""

    folds: int = Field(default=5, ge=2, description="The number of test parts.")
    repeats: int = Field(default=1, ge=1, description="How many times the rows are dealt anew.")


class TestShare(Section):
    """A holdout that is drawn several times."""

    share: float = Field(gt=0, lt=1, description="The share of the rows that are test rows.")
    repeats: int = Field(default=1, ge=1, description="How many times they are drawn anew.")


class TestWhere(Section):
    """One test part, picked by a condition."""

    where: Text = Field(description="A DuckDB expression that is true for the test rows.")


class TestColumn(Section):
    """One test part per value of a column."""

    column: Text = Field(description="The column whose values are each left out once.")


class TestPerClass(Section):
    """One test part, with equally many rows of each class."""

    per_class: int = Field(ge=1, description="The test rows of each class.")


def _test(given: Any) -> float | Section:
    if isinstance(given, dict):
        # Both folds and a share may have `repeats`. Alone, it means folds.
        first = (TestShare,) if "share" in given else (TestFolds, TestShare)
        return section_among(given, (*first, TestWhere, TestColumn, TestPerClass))
    if isinstance(given, Section) or (isinstance(given, float) and 0 < given < 1):
        return given
    raise refusal(
        "`test` must be a share between 0 and 1, or have `folds`, `share`, `where`, `column` or `per_class`."
    )


def _group(given: Any) -> Any:
    return [] if given in (None, "none") else as_list(given)


class Split(Section):
    """The splits and folds that all models of a run share."""

    test: Annotated[
        Annotated[float, Field(gt=0, lt=1)] | TestFolds | TestShare | TestWhere | TestColumn | TestPerClass,
        by_shape(_test),
    ] = Field(default=TestFolds(), description="The test rows: a share, or another way to pick them.")
    folds: int = Field(default=5, ge=2, description="The number of validation folds in each training part.")
    order: Annotated[Text | None, OR_NONE] = Field(
        default=None, description="A column along which the folds run forward in time."
    )
    group: Annotated[
        list[Text] | None, BeforeValidator(_group, json_schema_input_type=list[str] | str | None)
    ] = Field(
        default=None,
        description="Rows equal in these columns stay together, as copies and near twins do. Or `none`.",
    )
    stratify: Annotated[Text | None, OR_NONE] = Field(
        default=None, description="A column whose values are spread evenly. Default: the classes."
    )

    @classmethod
    def advice(cls, key: str, given: dict[str, Any]) -> str:
        if key != "repeats":
            return super().advice(key, given)
        test = given.get("test", {"folds": TestFolds().folds})
        keys = (test if isinstance(test, dict) else {"share": test}) | {key: given[key]}
        if not keys.keys() <= {"folds", "share", key}:
            return "It belongs inside `test`, and only `folds` or a `share` can be repeated."
        written = ", ".join(f"{name}: {value}" for name, value in keys.items())
        return f"It belongs inside `test`: write `test: {{{written}}}`."

    def problems(self) -> Iterator[Problem]:
        yield from repeats(("group",), self.group)
        if self.order and self.stratify:
            yield Problem(("stratify",), "`stratify` has no effect on folds that follow `order`.")
        if self.order and isinstance(self.test, TestShare) and self.test.repeats > 1:
            message = "With `order` the test rows are the latest ones, so every repeat would be the same."
            yield Problem(("test", "repeats"), message)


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
    if required:
        return Field(description=summary)
    # None only marks a key as left out. With a factory, the schema does not offer it as the default.
    return Field(default_factory=lambda: None, description=summary)


class _AnalysisNames(Section):
    @classmethod
    def advice(cls, key: str, given: dict[str, Any]) -> str:
        return analysis_hint(key)


if TYPE_CHECKING:
    Analyses = Section
else:
    Analyses = create_model(
        "Analyses",
        __base__=_AnalysisNames,
        __doc__="Descriptions of the data and the models. They feed no choice.",
        **{name: _analysis(analysis) for name, analysis in ANALYSES.items()},
    )


def asked_for(analyses: Analyses) -> Iterator[tuple[Analysis, dict[Option, Any]]]:
    """Each analysis of a spec, with the options that it sets."""
    for name, analysis in ANALYSES.items():
        if (given := getattr(analyses, name)) is not None:
            options = (option for option in analysis.options if option.name in given.model_fields_set)
            yield analysis, {option: getattr(given, option.name) for option in options}


_OneTarget = Annotated[Target, short_for("column", Target | str)]
_TARGET: TypeAdapter[Target] = TypeAdapter(_OneTarget)
_TARGETS: TypeAdapter[list[Target]] = TypeAdapter(Annotated[list[_OneTarget], Field(min_length=1)])


def _targets(given: Any) -> Target | list[Target]:
    """A list of one target is that target."""
    if not isinstance(given, list):
        return _TARGET.validate_python(given)
    targets = _TARGETS.validate_python(given)
    return targets if len(targets) > 1 else targets[0]


class Spec(Section):
    """A study: its data, its models, and how they are scored."""

    study: Annotated[Text, AfterValidator(_folder_name)] = Field(
        description="The study's name. Default: the file's, without its suffix."
    )
    extends: Text | None = Field(
        default=None, description="The path of a spec to start from. Mappings merge; all else replaces."
    )
    description: str = Field(default="", description="What the study is about.")
    labels: dict[Text, Annotated[Text, AfterValidator(_label)]] = Field(
        default={},
        description="What is shown for a column, class or model, by name. `$...$` is mathematics.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="The seed of every split, draw and estimator.")
    data: Annotated[Data, short_for("path", Data | str)] = Field(
        description="The table: its path, or how to read it."
    )
    derive: dict[Text, Annotated[Text | Cascade, by_shape(_derivation)]] = Field(
        default={}, description="New columns, in order: DuckDB expressions, or another study's predictions."
    )
    filters: dict[Text, Annotated[Filter, short_for("keep", Filter | str)]] = Field(
        default={}, description="Named conditions. A row must pass all."
    )
    curve: Curve | None = Field(default=None, description="An x-y record per row, for `target: curve`.")
    target: Annotated[_OneTarget | list[_OneTarget], by_shape(_targets)] = Field(
        description="The column to predict, or a list of them."
    )
    features: Annotated[Features, FEATURES_OR_LIST] = Field(
        default=Features(), description="The columns to predict from."
    )
    normalizations: Annotated[Normalizations, NORMALIZATIONS_OR_STEPS] = Field(
        default=Normalizations(),
        description="How features and target are scaled. A bare name applies to both.",
    )
    steps: StepList = Field(
        default=[], description="Transformers and samplers that follow normalizing and selecting, in order."
    )
    split: Split = Field(default=Split(), description="The test rows and the validation folds.")
    external: dict[Text, Annotated[Data, short_for("path", Data | str)]] = Field(
        default={},
        description="Tables that models are scored on and never learn from. Each is read as `data` is.",
    )
    models: Annotated[
        dict[Text, Model], BeforeValidator(with_kinds, json_schema_input_type=dict[str, Model | None])
    ] = Field(min_length=1, description="The models to train, by name.")
    combiners: Annotated[dict[Text, Combiner], BeforeValidator(with_kinds)] = Field(
        default={}, description="Models made of other models, by name."
    )
    metrics: Metrics | None = Field(
        default=None, description="The scores to report. The first decides every choice."
    )
    level: float = Field(
        default=0.9, gt=0, lt=1, description="The share of new rows that a prediction interval should cover."
    )
    slices: dict[Text, Annotated[list[float] | Literal["each"], by_shape(_bins)]] = Field(
        default={},
        description="Columns to break the test scores down by: the edges of bins, or `each` value.",
    )
    analyses: Analyses = Field(
        default=Analyses(), description="What to describe besides the scores, by name."
    )
    designs: dict[Text, Design] = Field(
        default={}, description="Questions for the models, by name: the best inputs, or those to test next."
    )

    @property
    def targets(self) -> list[Target]:
        return self.target if isinstance(self.target, list) else [self.target]

    @property
    def target_columns(self) -> list[str]:
        return [target.column for target in self.targets]

    def target_named(self, column: str) -> Target:
        return self.targets[self.target_columns.index(column)]

    def problems(self) -> Iterator[Problem]:
        columns = self.target_columns
        yield from repeats(("target",), columns)
        for section in ("models", "combiners"):
            for name, entry in getattr(self, section).items():
                for at, column in enumerate(entry.targets or ()):
                    if column not in columns:
                        message = f"`{column}` is no target of this study. {suggestion(column, columns)}"
                        yield Problem((section, name, "targets", at), message)
        for name, model in self.models.items():
            if len(columns) > 1 and (model.formula or "formula" in model.vary) and not model.targets:
                message = f"Say which target the formula gives, as in `targets: [{columns[0]}]`."
                yield Problem(("models", name), message)


_FROM_NAMES = ("study", "kind")
"""Keys that a spec may leave out, since loading takes them from the name of the file or of the entry."""


class _AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, dft: Any) -> Any:
        # A section's keys have defaults of their own. Listed here too, some would be no valid values.
        return {} if isinstance(dft, Section) else super().encode_default(dft)


def schema() -> dict[str, Any]:
    """The JSON Schema of a spec as it is written, short forms included."""
    schema = Spec.model_json_schema(schema_generator=_AsWritten)
    for section in (schema, *schema["$defs"].values()):
        if required := [key for key in section.pop("required", ()) if key not in _FROM_NAMES]:
            section["required"] = required
    schema |= {"if": {"required": ["extends"]}, "else": {"required": schema.pop("required")}}
    return {"$schema": _AsWritten.schema_dialect, **schema}
