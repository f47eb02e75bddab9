"""From a file to a valid `Spec`, or to all of its mistakes at once; and the other specs that it draws on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from specc.checksums import checksum
from specc.errors import UserError
from specc.spec.document import GivenDocument, Unreadable, read_yaml
from specc.spec.layers import Layer, Layers, read_layers, stored_layers
from specc.spec.problems import KeyPath, NotText, Problem, SpecError, problems_in
from specc.spec.rules import read_entries
from specc.spec.study import Spec
from specc.spec.table import Cascade
from specc.spec.variants import Variants


@dataclass(frozen=True)
class LoadedSpec:
    spec: Spec
    variants: Variants = field(repr=False, compare=False)
    path: Path
    layers: Layers = field(repr=False, compare=False)
    """What a run stores."""
    written: Layers = field(repr=False, compare=False)
    """What the user wrote. It differs only where Python gave a dict or a table."""

    @property
    def spec_hash(self) -> str:
        """A checksum of what the spec means. Comments, layout and the choice of YAML or TOML do not count."""
        return checksum(self.spec.model_dump(mode="json", exclude_unset=True))

    @property
    def unlabelled_hash(self) -> str | None:
        """What `spec_hash` would be without `labels`, if the spec has that key."""
        values = self.spec.model_dump(mode="json", exclude_unset=True)
        return None if values.pop("labels", None) is None else checksum(values)

    def folder_of(self, key: KeyPath) -> Path:
        """The folder of the file that wrote a key: the spec's own, or one that it extends."""
        return self.written.writer(key).folder

    def error(self, problems: Iterable[Problem]) -> SpecError:
        """An error with each problem's line. Paths follow `Spec`, whatever short forms the file uses."""
        placed = (replace(problem, path=self._as_written(problem.path)) for problem in problems)
        return SpecError(self.path, self.written.locate(placed))

    def _as_written(self, path: KeyPath) -> KeyPath:
        """A path may name a target by its column, and any variant or combiner as if `models` listed it."""
        spec = self.spec
        match path:
            case ("target", str(column), *keys) if column in spec.target_columns:
                target = spec.target_named(column)
                if keys[:1] == ["metrics"] and spec.metrics and not target.metrics:
                    return ("metrics",)
                return ("target", spec.targets.index(target), *keys)
            case ("models", str(name), *keys) if name not in spec.models:
                for variant in self.variants.every:
                    if name in (variant.name, variant.untuned_name):
                        return variant.path(*keys)
        return path


def load(path: Path) -> LoadedSpec:
    """Reads a YAML or TOML spec, and checks all that can be checked without its data and its estimators."""
    return load_layers(read_layers(path), path.stem)


def load_layers(layers: Layers, default_name: str) -> LoadedSpec:
    loaded = _read(layers, default_name)
    if len(layers.files) == 1:
        return loaded
    # Only in a valid spec is it known which values are paths.
    layers.rebase_paths()
    return _read(layers, default_name)


def given_layer(path: Path, text: str) -> Layer:
    """YAML that was made from Python's values, as if it were the file at `path`."""
    try:
        return Layer(path, text.encode(), GivenDocument(**vars(read_yaml(text))))
    except Unreadable as error:
        raise UserError(f"spec: {error}") from None


def stacked(files: Sequence[Layer]) -> Layers:
    """These layers, nearest first, with their values merged. Their `extends` is not followed."""
    # The suffix tells how a layer's text is read, and any other than TOML's means YAML.
    names = ("given" if isinstance(one.document, GivenDocument) else one.path.name for one in files)
    contents = {f"{at}/{name}": files[at].content for at, name in enumerate(names)}
    return Layers(tuple(files), stored_layers(contents).values)


def stored_spec(contents: dict[str, bytes], study: str) -> LoadedSpec | None:
    """The spec in the files that a run stores. None if this version of specc cannot read them."""
    try:
        return _read(stored_layers(contents), study)
    except SpecError:
        return None


def _read(layers: Layers, default_name: str) -> LoadedSpec:
    path = layers.files[0].path
    if not isinstance(layers.values, dict):
        message = "A spec must be a mapping with `data`, `target` and `models`."
        raise SpecError(path, layers.locate([Problem((), message)]))
    variants, problems = read_entries(layers.values)
    try:
        spec = Spec.model_validate({"study": default_name, **layers.values})
    except ValidationError as error:
        problems += problems_in(error)
    # Where the spec expects text, a value that was read as a number counts as it was written.
    restored = [layers.restore_text(problem.path) for problem in problems if isinstance(problem, NotText)]
    if any(restored):
        return _read(layers, default_name)
    if found := layers.locate(problems):
        raise SpecError(path, found)
    return LoadedSpec(spec, variants, path, layers, layers)


def cascaded(loaded: LoadedSpec, downstream: tuple[Path, ...] = ()) -> dict[str, LoadedSpec]:
    """For each column that another study's model predicts, that study's spec. A cycle is refused."""
    chain = (*downstream, loaded.path.resolve())
    found = {}
    for name, cascade in loaded.spec.derive.items():
        if not isinstance(cascade, Cascade):
            continue
        path = loaded.path.parent / cascade.study
        try:
            if path.resolve() in chain:
                raise UserError(
                    f"A study cannot draw on itself: {' -> '.join(p.name for p in (*chain, path))}."
                )
            found[name] = load(path)
        except SpecError:
            raise
        except UserError as error:
            raise loaded.error([Problem(("derive", name, "study"), str(error))]) from None
        cascaded(found[name], chain)
    return found


def in_running_order(studies: list[LoadedSpec]) -> list[LoadedSpec]:
    """These studies and all that they draw on, each once, and each after those that it needs."""
    ordered: dict[Path, LoadedSpec] = {}
    for loaded in studies:
        for one in (*in_running_order(list(cascaded(loaded).values())), loaded):
            ordered.setdefault(one.path.resolve(), one)
    # Names become folders, and some file systems ignore letter case.
    first: dict[str, LoadedSpec] = {}
    for loaded in ordered.values():
        if (other := first.setdefault(loaded.spec.study.casefold(), loaded)) is not loaded:
            raise UserError(
                f"{other.path} and {loaded.path} are both the study `{other.spec.study}`, so one would "
                "replace the other's code and hide its results. Give each its own `study`."
            )
    return list(ordered.values())
