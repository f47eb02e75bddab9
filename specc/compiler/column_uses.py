"""Every place where a spec names a column."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from specc.data.expressions.checks import parse
from specc.data.source import CURVE_COLUMNS
from specc.errors import UserError
from specc.spec.entries import Model
from specc.spec.loader import LoadedSpec
from specc.spec.problems import KeyPath, Problem
from specc.spec.study import Spec, TestColumn, TestWhere, asked_for
from specc.spec.table import Curve


@dataclass
class ColumnUses:
    """Where a spec names each column, and what for."""

    places: dict[str, list[KeyPath]] = field(default_factory=dict)
    """For each column that must come from the file, the keys that name it."""
    made_of: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The inputs of each derived column, in the order of deriving."""
    for_splitting: list[str] = field(default_factory=list)
    """The columns that decide the splits, and so are no default features."""
    read_by_models: list[tuple[KeyPath, str]] = field(default_factory=list)
    """Listed features, and the columns of formulas."""
    problems: list[Problem] = field(default_factory=list)
    """The expressions that could not be parsed."""

    def computed_from(self, names: Iterable[str]) -> set[str]:
        """These columns, and all that are derived from any of them."""
        found = set(names)
        for name, parts in self.made_of.items():
            if found.intersection(parts):
                found.add(name)
        return found

    def ingredients_of(self, name: str) -> set[str]:
        """This column, and all that it is derived from."""
        found = {name}
        for derived in reversed(self.made_of):
            if derived in found:
                found.update(self.made_of[derived])
        return found

    def add(self, path: KeyPath, *names: str | None) -> None:
        for name in names:
            if name is not None and name not in self.made_of:
                self.places.setdefault(name, []).append(path)

    def add_each(self, path: KeyPath, names: Iterable[str] | None) -> None:
        for index, name in enumerate(names or ()):
            self.add((*path, index), name)

    def add_feature(self, path: KeyPath, name: str) -> None:
        self.add(path, name)
        self.read_by_models.append((path, name))

    def add_expression(self, path: KeyPath, text: str, constants: Iterable[str] = ()) -> tuple[str, ...]:
        try:
            columns = tuple(name for name in parse(text).columns if name not in constants)
        except UserError as error:
            self.problems.append(Problem(path, str(error)))
            return ()
        self.add(path, *columns)
        return columns


def column_uses(loaded: LoadedSpec, cascades: Mapping[str, Mapping[str, str]]) -> ColumnUses:
    """`cascades` has, for each column that another study predicts, that study's inputs and ours."""
    spec, found = loaded.spec, ColumnUses()
    for name in spec.data.columns:
        found.add(("data", "columns", name, "from"), name)
    found.add(("data", "id"), spec.data.id)
    if spec.curve:
        found.made_of |= dict.fromkeys(CURVE_COLUMNS, ())
    for name, expression in spec.derive.items():
        if isinstance(expression, str):
            found.made_of[name] = found.add_expression(("derive", name), expression)
            continue
        inputs = cascades.get(name, expression.inputs)
        for theirs, ours in inputs.items():
            found.add(("derive", name, "inputs", theirs), ours)
        found.made_of[name] = tuple(inputs.values())
    for name, kept in spec.filters.items():
        found.add_expression(("filters", name, "keep"), kept.keep)
    if spec.curve:
        _add_curve(found, spec.curve)
    for target in spec.targets:
        if not (spec.curve and target.column == "curve"):
            found.add(("target", target.column, "column"), target.column)
        for name in target.normalizations.columns if target.normalizations else ():
            found.add(("target", target.column, "normalizations", "columns", name), name)
    _add_split(found, spec)
    for name in spec.slices:
        found.add(("slices", name), name)
    for analysis, options in asked_for(spec.analyses):
        for option, value in options.items():
            if option.names == "column":
                found.add(("analyses", analysis.name, option.name), value)
            elif option.names == "features":
                for at, entry in enumerate(value):
                    path: KeyPath = ("analyses", analysis.name, option.name, at)
                    if isinstance(entry, str):
                        found.add(path, entry)
                    else:
                        found.add_each(path, entry)
    _add_inputs(found, spec, lambda *keys: keys)
    for model in loaded.variants.models:
        _add_inputs(found, model.entry, model.path)
        if model.entry.formula:
            path = model.path("formula")
            read = found.add_expression(path, model.entry.formula, model.entry.constants)
            found.read_by_models += [(path, name) for name in read]
    for combiner in loaded.variants.combiners:
        if combiner.entry.within:
            found.add_feature(combiner.path("within"), combiner.entry.within)
    return found


def _add_curve(found: ColumnUses, curve: Curve) -> None:
    """A name in `x` or `y` that the section does not declare is taken to be a column of the table.

    If the table turns out to lack it, ingestion looks for it in the records.
    """
    found.add(("curve", curve.place), *curve.pattern_columns())
    found.add_each(("curve", "using"), curve.using)
    for key, text in (("x", curve.x), ("y", curve.y)):
        found.add_expression(("curve", key), text, [*curve.columns, *curve.names])


def _add_split(found: ColumnUses, spec: Spec) -> None:
    split = spec.split
    found.add_each(("split", "group"), split.group)
    found.add(("split", "order"), split.order)
    found.add(("split", "stratify"), split.stratify)
    found.for_splitting += [name for name in (split.order, split.stratify) if name]
    if split.group and len(split.group) == 1:
        found.for_splitting += split.group
    if isinstance(split.test, TestColumn):
        found.add(("split", "test", "column"), split.test.column)
        found.for_splitting.append(split.test.column)
    elif isinstance(split.test, TestWhere):
        found.for_splitting += found.add_expression(("split", "test", "where"), split.test.where)


def _add_inputs(found: ColumnUses, section: Spec | Model, path: Callable[..., KeyPath]) -> None:
    """`path` leads from the section's keys to their place in the spec."""
    if features := section.features:
        for at, name in enumerate(features.columns or ()):
            found.add_feature(path("features", "columns", at), name)
        found.add_each(path("features", "categorical"), features.categorical)
        if features.select:
            found.add_each(path("features", "select", "against"), features.select.against)
    if section.normalizations:
        for name in section.normalizations.columns:
            found.add(path("normalizations", "columns", name), name)
