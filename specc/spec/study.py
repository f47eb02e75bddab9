"""A whole spec."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from specc.catalogue.metrics import METRICS
from specc.spec.analyses import Analyses
from specc.spec.curve import Curve
from specc.spec.entries import Combiner, Model, with_kinds
from specc.spec.inputs import FEATURES_OR_LIST, NORMALIZATIONS_OR_STEPS, Features, Normalizations, Target
from specc.spec.section import STRICT, Section, Text, as_list, by_shape, named, refusal, short_for
from specc.spec.split import Split
from specc.spec.table import Cascade, Data, Filter

_METRICS = {name: metric for metrics in METRICS.values() for name, metric in metrics.items()}
if TYPE_CHECKING:
    MetricName = str
else:
    MetricName = named("metric", _METRICS)

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 120
"""In bytes. File systems allow 255, and names are made by adding to this one."""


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


def _usable_metrics(names: list[str]) -> list[str]:
    if _METRICS[names[0]].better is None:
        raise refusal(
            f"The first metric decides every choice, but `{names[0]}` has no better direction. "
            "Put another before it."
        )
    if twice := [name for name in names if names.count(name) > 1]:
        raise refusal(f"`{twice[0]}` is listed twice.")
    return names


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
    return (
        Cascade.model_validate(given) if isinstance(given, dict | Cascade) else _TEXT.validate_python(given)
    )


class Spec(Section):
    """A study: its data, its models, and how they are scored."""

    study: Annotated[Text, AfterValidator(_folder_name)] = Field(
        description="The study's name. Default: the file's, without its suffix."
    )
    extends: Text | None = Field(
        default=None, description="The path of a spec to start from. Mappings merge; all else replaces."
    )
    description: str = Field(default="", description="What the study is about.")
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
    target: Annotated[Target, short_for("column", Target | str)] = Field(description="The column to predict.")
    features: Annotated[Features, FEATURES_OR_LIST] = Field(
        default=Features(), description="The columns to predict from."
    )
    normalizations: Annotated[Normalizations, NORMALIZATIONS_OR_STEPS] = Field(
        default=Normalizations(),
        description="How features and target are scaled. A bare name applies to both.",
    )
    split: Split = Field(default=Split(), description="The test rows and the validation folds.")
    models: Annotated[
        dict[Text, Model], BeforeValidator(with_kinds, json_schema_input_type=dict[str, Model | None])
    ] = Field(min_length=1, description="The models to train, by name.")
    combiners: Annotated[dict[Text, Combiner], BeforeValidator(with_kinds)] = Field(
        default={}, description="Models made of other models, by name."
    )
    metrics: (
        Annotated[
            list[MetricName],
            Field(min_length=1),
            AfterValidator(_usable_metrics),
            BeforeValidator(as_list, json_schema_input_type=list[MetricName] | MetricName),
        ]
        | None
    ) = Field(default=None, description="The scores to report. The first decides every choice.")
    slices: dict[Text, Annotated[list[float] | Literal["each"], by_shape(_bins)]] = Field(
        default={},
        description="Columns to break the test scores down by: the edges of bins, or `each` value.",
    )
    analyses: Analyses = Field(
        default=Analyses(), description="What to describe besides the scores, by name."
    )
