"""A study with nothing left to decide. Checks, generated code and the report's methods all read it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, TypeAdapter

from specc.data.expressions.checks import parse
from specc.spec.designs import Design
from specc.spec.entries import Combiner, Model
from specc.spec.inputs import Select
from specc.spec.search import Stage
from specc.spec.section import Section, as_list
from specc.spec.study import Split
from specc.spec.table import Cascade, Curve, Data
from specc.spec.variants import Variant
from specc.tasks import Task, task_named

_WIDTH = 100


@dataclass(frozen=True)
class ResolvedStep:
    name: str
    """What a dotted key calls it."""
    kind: str
    """Its name in the catalogue, or its import path."""
    at: int
    """Its position in the spec's list, which may also have steps for other targets."""
    params: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Inputs:
    """The columns that a model learns from, and how they are prepared: the arguments of `Prepared`."""

    features: list[str]
    categorical: list[str]
    select: Select | None
    normalize_features: list[str]
    normalize_target: list[str]
    normalize_columns: dict[str, list[str]]
    impute: str = "median"
    steps: list[ResolvedStep] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ResolvedModel(Variant[Model]):
    """One variant of a model: its `entry` as the spec writes it, and what follows from that."""

    entry: Model
    estimator: str | None
    """The import path of its class. None if the kind does not serve the task, which a check refuses."""
    default_params: dict[str, str] = field(default_factory=dict)
    """specc's own values for parameters that the entry leaves out, as Python source."""
    inputs: Inputs | None = None
    """None for a formula, which reads raw columns, and for a peak, which has those of its curve model."""
    stages: list[Stage] = field(default_factory=list)
    """Its search. For `search: default`, the one stage that this stands for."""
    default_candidates: int | None = None
    """For `search: default`, the most candidates that it may try."""
    peak: "ResolvedModel | None" = None
    """The model that learns the height of a curve, for `basis: {peak: ...}`."""
    members: list["ResolvedModel"] = field(default_factory=list)
    """The models that `auto` blends."""
    corrected: str | None = None
    """The name of the variant that it corrects. `entry.corrects` says how."""
    seeds: int = 1
    """For a member of `auto`, the number of seeds whose predictions are averaged."""

    def with_parts(self) -> list["ResolvedModel"]:
        """This model, and the models inside it."""
        return [
            self,
            *(part for one in self.members for part in one.with_parts()),
            *filter(None, [self.peak]),
        ]


@dataclass(frozen=True, kw_only=True)
class ResolvedCombiner(Variant[Combiner]):
    """One variant of a combiner. Its `entry` states every key of its kind."""

    entry: Combiner
    members: list[str]
    """The names of the variants that it combines."""


@dataclass(frozen=True, kw_only=True)
class ResolvedTarget:
    """What is predicted, and all that depends on it."""

    column: str
    task: Annotated[Task, PlainValidator(task_named)]
    classes: list[str] = field(default_factory=list)
    positive: str | None = None
    """The class to be found, as `classes` spells it. `task` carries it too."""
    metrics: list[str]
    """The first decides every choice."""
    strata: str | None
    """The column by which splits and folds are stratified. It may be the target's own."""
    test_strata: str | None = None
    """With several targets, that of the test splits which they share. `strata` is then that of the folds."""
    inputs: Inputs
    """Those of a model that has no features or normalizations of its own."""
    features_listed: bool
    """Whether the spec names every column that a model learns from."""
    ingredients: list[str] = field(default_factory=list)
    """The columns that were left out of the default features, since they could give the target away."""
    models: list[ResolvedModel]
    combiners: list[ResolvedCombiner] = field(default_factory=list)
    analyses: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each analysis with the options that the spec sets. `models` lists single variants."""

    def __post_init__(self) -> None:
        # A stored study has only the name of its task.
        object.__setattr__(self, "task", task_named(self.task, self.positive))

    @property
    def is_number(self) -> bool:
        return not (self.task.has_classes or self.task.has_curves)

    @cached_property
    def variants(self) -> dict[str, ResolvedModel | ResolvedCombiner]:
        """The models and then the combiners, by name."""
        return {one.name: one for one in self.models} | {one.name: one for one in self.combiners}

    def with_members(self, names: Iterable[str]) -> list[str]:
        """These names and all that they combine or correct, each once and after what it is made of."""
        found: dict[str, None] = {}

        def add(name: str) -> None:
            variant = self.variants.get(name)
            if name not in found and isinstance(variant, ResolvedCombiner):
                for member in variant.members:
                    add(member)
            elif name not in found and isinstance(variant, ResolvedModel) and variant.corrected:
                add(variant.corrected)
            found[name] = None

        for name in names:
            add(name)
        return list(found)

    def columns_read(self, model: str) -> list[str]:
        """The columns that one of the models or combiners needs."""
        columns: list[str] = []
        for name in self.with_members([model]):
            variant = self.variants[name]
            if isinstance(variant, ResolvedCombiner):
                if variant.entry.passthrough:
                    columns += self.inputs.features
                if variant.entry.within:
                    columns.append(variant.entry.within)
            elif variant.inputs:
                columns += variant.inputs.features
            else:
                named = parse(str(variant.entry.formula)).columns
                columns += [column for column in named if column not in variant.entry.constants]
        return list(dict.fromkeys(columns))

    def model_inputs(self) -> Iterator[Inputs]:
        """The inputs of every model that is no formula."""
        return (model.inputs for model in self.models if model.inputs)


@dataclass(frozen=True, kw_only=True)
class ResolvedStudy:
    """A study as one of its targets has it.

    A generated folder holds it as `resolved.json`, and so does every run of that folder. For several targets
    that file holds a list.
    """

    name: str
    description: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    """The spec's, and those that variants take from their entries."""
    seed: int
    level: float | None = None
    """That of prediction intervals, if the spec sets it."""
    derive: dict[str, str | Cascade] = field(default_factory=dict)
    upstream: list[str] = field(default_factory=list)
    """The studies whose models it draws on, directly or through others."""
    curve: Curve | None = None
    split: Split
    slices: dict[str, list[float] | Literal["each"]] = field(default_factory=dict)
    external: dict[str, Data] = field(default_factory=dict)
    """Each table with the keys that it takes from `data`."""
    designs: dict[str, Design] = field(default_factory=dict)
    """Each with its values as the table spells them, and its `model` by target."""
    other_targets: list[str] = field(default_factory=list)
    target: ResolvedTarget


def to_json(studies: Sequence[ResolvedStudy]) -> bytes:
    # A lone surrogate has no UTF-8 form, and its backslash escape is JSON's own.
    return f"{_laid_out(list(studies) if studies[1:] else studies[0])}\n".encode(errors="backslashreplace")


def from_json(content: bytes) -> list[ResolvedStudy]:
    """The study of each target. Raises ValueError if the content is anything else."""
    return TypeAdapter(list[ResolvedStudy]).validate_python(as_list(json.loads(content)))


def _plain(value: Any) -> Any:
    """One of the objects above as a value that JSON can hold. Fields at their defaults are left out."""
    if isinstance(value, Task):
        return value.name
    if isinstance(value, Section):
        return value.model_dump(by_alias=True, exclude_unset=True)
    given = ((one, getattr(value, one.name)) for one in fields(value))
    return {one.name: item for one, item in given if item != _default(one)}


def _default(of: Field[Any]) -> Any:
    return of.default if of.default_factory is MISSING else of.default_factory()


def _laid_out(value: Any, margin: str = "") -> str:
    """Indented JSON, in which a short value or a list of names stays on one line."""
    line = json.dumps(value, ensure_ascii=False, default=_plain)
    if len(margin + line) <= _WIDTH or not line.startswith(("{", "[{")):
        return line
    inner = margin + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _laid_out(item, inner) for item in value) + f"\n{margin}]"
    pairs = (value if isinstance(value, dict) else _plain(value)).items()
    items = (f"{inner}{_laid_out(key)}: {_laid_out(item, inner)}" for key, item in pairs)
    return "{\n" + ",\n".join(items) + f"\n{margin}}}"
