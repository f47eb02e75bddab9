"""A study as generated code states it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from specc.data.inputs import place_of
from specc.data.source import Curve, Source
from specc.errors import UserError, suggestion
from specc.manifest import Manifest
from specc.program.designs import Design
from specc.scoring.metrics import Metric
from specc.splits.folds import Validation
from specc.splits.holdouts import Split
from specc.tasks import REGRESSION, Task, task_named


@dataclass(frozen=True, kw_only=True)
class _TargetSettings:
    """What each target of a study has for itself."""

    task: Task = REGRESSION
    """Generated code gives its name."""
    classes: Sequence[str] = ()
    positive: str | None = None
    """The one of two classes that a yes/no decision looks for."""
    features: Sequence[str]
    features_listed: bool = True
    """False if the features are just the columns that were left over. A leaking one is then an error."""
    ingredients: Sequence[str] = ()
    """Columns that the default features leave out, since they could give the target away."""
    responses: Sequence[str] = ()
    """Columns that `select` scores features against. No model predicts from them."""
    validation: Validation
    metrics: Sequence[str]
    categorical: Sequence[str] = ()
    """The features whose numbers are labels."""
    analyses: Sequence[Any] = ()
    """Instances of the classes in `specc.study.analyses`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", task_named(self.task, self.positive))

    @property
    def listed_metrics(self) -> list[Metric]:
        return [self.task.metric(name) for name in self.metrics]

    @property
    def point_metrics(self) -> list[Metric]:
        """The listed metrics that need no prediction interval, and so exist for any part of the rows."""
        return [metric for metric in self.listed_metrics if not metric.entry.needs_interval]

    @property
    def interval_metrics(self) -> list[str]:
        """The listed metrics that need prediction intervals. Without one, a run makes none."""
        return [metric.name for metric in self.listed_metrics if metric.entry.needs_interval]

    @property
    def deciding_metric(self) -> Metric:
        return self.task.metric(self.validation.metric)


@dataclass(frozen=True, kw_only=True)
class _SharedSettings:
    """What all the targets of a study have in common."""

    file: str
    """The module that makes it. `ingest.sql` and `manifest.json` lie beside that."""
    name: str
    description: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What reports and the calculator show for a column, a class or a model."""
    source: Source
    curve: Curve | None = None
    split: Split
    slices: Mapping[str, Sequence[float] | Literal["each"]] = field(default_factory=dict)
    external: Mapping[str, Source] = field(default_factory=dict)
    """Tables that models are scored on, and that nothing learns from or chooses on."""
    level: float = 0.9
    """The share of new rows that a prediction interval is to hold."""
    designs: Mapping[str, Design] = field(default_factory=dict)
    """Questions that are put to the models once they are trained on all rows."""

    @property
    def folder(self) -> Path:
        return Path(self.file).resolve().parent

    @property
    def base(self) -> Path:
        """Where the spec lies, and data paths start."""
        return place_of(Manifest.read(self.folder).spec, self.folder).resolve().parent

    @property
    def sql(self) -> str:
        return (self.folder / "ingest.sql").read_text(encoding="utf-8-sig")


@dataclass(frozen=True, kw_only=True)
class Target(_TargetSettings):
    """One of a study's several targets."""

    column: str


@dataclass(frozen=True, kw_only=True)
class StudyDefinition(_SharedSettings, _TargetSettings):
    """All that the models of one target share. Making one reads nothing."""

    target: str
    targets: Sequence[Target] = ()
    """In a study with several, all of them, since they decide the rows, groups and test splits together."""

    @property
    def of_all_targets(self) -> list["StudyDefinition"]:
        """This definition among those of the study's other targets, in the spec's order."""
        return [self if one.column == self.target else _of_target(self, one) for one in self.targets] or [
            self
        ]

    @property
    def other_targets(self) -> list[str]:
        return [one.column for one in self.targets if one.column != self.target]

    @property
    def classes_by_target(self) -> dict[str, Sequence[str]]:
        """The targets as `ingest` takes them."""
        return {one.target: one.classes for one in self.of_all_targets}


@dataclass(frozen=True, kw_only=True)
class JointDefinition(_SharedSettings):
    """A study with several targets. Its models are given by target, and then by name."""

    targets: Sequence[Target]


AnyDefinition = StudyDefinition | JointDefinition


def each_target(
    study: AnyDefinition, models: Mapping[str, Any]
) -> list[tuple[StudyDefinition, Mapping[str, Any]]]:
    """Each target that has models, as a study of its own, in the spec's order."""
    if isinstance(study, StudyDefinition):
        return [(study, models)]
    columns = [one.column for one in study.targets]
    for name in models:
        if name not in columns:
            raise UserError(f"`{name}` is no target of `{study.name}`. {suggestion(name, columns)}")
    return [(_of_target(study, one), models[one.column]) for one in study.targets if models.get(one.column)]


def _of_target(study: AnyDefinition, target: Target) -> StudyDefinition:
    shared = {one.name: getattr(study, one.name) for one in fields(_SharedSettings)}
    own = {one.name: getattr(target, one.name) for one in fields(_TargetSettings)}
    return StudyDefinition(**shared, **own, target=target.column, targets=study.targets)
