"""One model or combiner, as a spec lists it."""

from collections.abc import Iterator
from contextlib import suppress
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from specc.catalogue.kinds import COMBINERS, KINDS, kind_named
from specc.catalogue.names import CLASS_SCORES, CORRECTIONS, LOSSES, META_MODELS, RULES
from specc.catalogue.portfolio import EFFORTS
from specc.errors import suggestion
from specc.spec.hints import hint
from specc.spec.inputs import FEATURES_OR_LIST, NORMALIZATIONS_OR_STEPS, Features, Normalizations
from specc.spec.problems import Problem
from specc.spec.search import Search
from specc.spec.section import OR_NONE, Section, Text, as_list, by_shape, one_of, refusal, repeats
from specc.spec.threshold import Threshold
from specc.spec.values import StepList, Value


def _choices(given: Any) -> Any:
    if isinstance(given, list | dict) and given:
        return given
    raise refusal("Give the values to compare: a list of at least one, or a mapping from labels to values.")


# Values stay as written: what `none` means depends on the key, and is settled when a variant is validated.
Vary = dict[Text, Annotated[list[Any] | dict[str, Any], by_shape(_choices)]]
_VARY = "Values of this entry's keys or parameters to report side by side, one variant per combination."
Targets = Annotated[
    Annotated[
        list[Text], Field(min_length=1), BeforeValidator(as_list, json_schema_input_type=list[str] | str)
    ]
    | None,
    Field(description="The study's targets that it is limited to. Default: all that it can serve."),
]


class Basis(Section):
    """What a model learns in place of a curve's points."""

    components: int | None = Field(default=None, ge=1, description="This many principal components.")
    peak: Text | None = Field(
        default=None, description="The curve's shape, while a model of this kind learns the log of its peak."
    )

    def problems(self) -> Iterator[Problem]:
        scalar = [name for name, kind in KINDS.items() if kind.path("regression") and kind.path("curve")]
        if (self.components is None) == (self.peak is None):
            yield Problem((), "A basis is either `components` or `peak`.")
        elif self.peak and self.peak not in scalar:
            yield Problem(
                ("peak",),
                f"`{self.peak}` is no kind that can predict a peak. {suggestion(self.peak, scalar)}",
            )


class Corrects(Section):
    """Another model of the study, whose error this one learns."""

    model: Text = Field(description="A model, a combiner, or a single variant of one.")
    by: Annotated[str, one_of("way to correct", CORRECTIONS)] = Field(
        default=CORRECTIONS[0], description="Learn actual / predicted, or actual - predicted."
    )


def _corrects(given: Any) -> Any:
    if given in (None, "none"):
        return None
    return given if isinstance(given, dict | Corrects) else {"model": given}


def _parameters_of(name: str) -> set[str]:
    """Those of a built-in kind whose library is installed. Reading a spec imports no class of the user's."""
    # It imports NumPy, which only a spec with such a mistake should wait for.
    from specc.catalogue.libraries import accepted_names

    names: set[str] = set()
    if kind := KINDS.get(name):
        for path in filter(None, (kind.regressor, kind.classifier)):
            with suppress(ImportError, AttributeError):
                names.update(accepted_names(resolve_name(path)))
    return names


class Model(Section):
    """A single model."""

    kind: Text = Field(
        description="A built-in kind, or the import path of a scikit-learn class. Default: the model's name.",
        examples=list(KINDS),
    )
    params: dict[Text, Value] = Field(
        default={},
        description="The estimator's parameters, by the library's names. A value may be a model, "
        "`{kind, params}`, or an object, `{import, params}`.",
    )
    search: Search = Field(
        default=None, description="Parameters to tune, or `default` for the kind's own space."
    )
    untuned: bool = Field(
        default=False, description="Also report the model without its search, as `name[untuned]`."
    )
    effort: Annotated[str, one_of("effort", EFFORTS)] = Field(
        default="normal", description="For `auto`: how many members it fits. `fast` needs no torch."
    )
    device: Literal["cpu", "cuda"] = Field(
        default="cpu", description="For `mlp`, `vaegan` and `xgboost`: `cuda` trains on an NVIDIA GPU."
    )
    validated: bool = Field(
        default=True,
        alias="validate",
        description="False skips the validation fits. The model then has no rank.",
    )
    basis: Annotated[Basis | None, OR_NONE] = Field(
        default=None, description="For a curve: what to learn in place of its points."
    )
    features: Annotated[Features | None, FEATURES_OR_LIST] = Field(
        default=None, description="This model's own features."
    )
    normalizations: Annotated[Normalizations | None, NORMALIZATIONS_OR_STEPS] = Field(
        default=None, description="This model's own normalizations. Keys left out are the study's."
    )
    steps: StepList = Field(
        default=[], description="This model's own steps, in place of the study's. `none` turns them off."
    )
    formula: Text | None = Field(
        default=None, description="For the kind `formula`: an expression over raw columns."
    )
    constants: dict[Text, float] = Field(
        default={},
        description="Starting values of the formula's constants, which are fitted by least squares.",
    )
    loss: Text = Field(
        default=LOSSES[0],
        description="What the formula's constants minimize: `squared`, `log` or `relative` errors.",
        examples=list(LOSSES),
    )
    corrects: Annotated[
        Corrects | None, BeforeValidator(_corrects, json_schema_input_type=Corrects | str | None)
    ] = Field(default=None, description="For regression: the model whose error this one learns.")
    threshold: Threshold = None
    targets: Targets = None
    vary: Vary = Field(default={}, description=_VARY)

    @classmethod
    def advice(cls, key: str, given: dict[str, Any]) -> str:
        if key in _parameters_of(str(given.get("kind"))):
            return f"It goes under `params`, as in `params: {{{key}: ...}}`."
        return super().advice(key, given)

    @model_validator(mode="before")
    @classmethod
    def _device_as_parameter(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "device" not in given:
            return given
        params = given.get("params", {})
        if isinstance(params, dict) and "device" in kind_named(str(given.get("kind"))).keys:
            return given | {"params": {"device": str(given["device"])} | params}
        return given

    def problems(self) -> Iterator[Problem]:
        yield from repeats(("targets",), self.targets)
        # Any other kind is told that its `loss` belongs under `params`, whatever the value.
        if self.kind == "formula" and self.loss not in LOSSES:
            yield Problem(("loss",), f"Unknown loss `{self.loss}`. {hint(self.loss, LOSSES)}")
        if "device" in self.model_fields_set and self.params.get("device", self.device) != self.device:
            yield Problem(("device",), "`params` names another `device`. Keep one of the two.")


class Combiner(Section):
    """A model made of other models."""

    kind: Text = Field(
        description="How the members are combined. Default: the combiner's name.", examples=list(COMBINERS)
    )
    of: list[Text] = Field(
        default=[], description="The members: models, combiners, or single variants of them."
    )
    meta: Annotated[str, one_of("meta-model", META_MODELS)] = Field(
        default=META_MODELS[0], description="The model that weighs a stack's members."
    )
    passthrough: bool = Field(default=False, description="Give the meta-model the features too.")
    folds: Annotated[Annotated[int, Field(ge=2)] | None, OR_NONE] = Field(
        default=None,
        description="The folds whose predictions the meta-model learns from. Default: the study's.",
    )
    count: int = Field(default=10, ge=1, description="How many seeds `restarts` trains.")
    keep: Literal["best", "mean"] = Field(
        default="best", description="What `restarts` predicts with: the best seed by validation, or all."
    )
    rule: Annotated[str, one_of("rule", RULES)] = Field(
        default=RULES[0], description="How `per_class` turns yes/no answers into a class."
    )
    scores: Annotated[str, one_of("kind of score", CLASS_SCORES)] = Field(
        default=CLASS_SCORES[0],
        description="What `per_class` compares: probabilities, or each member's own scale.",
    )
    within: Annotated[Text | None, OR_NONE] = Field(
        default=None, description="A column for each of whose values `per_class` has models of its own."
    )
    rows_per_class: Annotated[Annotated[int, Field(ge=1)] | None, OR_NONE] = Field(
        default=None, description="The most training rows of each class that `per_class` uses."
    )
    threshold: Threshold = None
    targets: Targets = None
    vary: Vary = Field(default={}, description=_VARY)

    def problems(self) -> Iterator[Problem]:
        return repeats(("targets",), self.targets)


def with_kinds(entries: Any) -> Any:
    """Gives each entry of `models` or `combiners` its name as its kind, unless it has one."""
    if not isinstance(entries, dict):
        return entries
    return {
        name: {"kind": name, **(entry or {})} if isinstance(entry, dict | None) else entry
        for name, entry in entries.items()
    }
