"""Writes the reference pages beside this file, from the code: `python docs/reference/generate.py`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from inspect import cleandoc
from pathlib import Path
from typing import Any

import click

from specc.catalogue.analyses import ANALYSES
from specc.catalogue.kinds import COMBINERS, KINDS, OTHER_EXPORTERS, Kind
from specc.catalogue.metrics import DEFAULT_METRICS, DEFAULT_WITH_POSITIVE, METRICS, MetricEntry
from specc.catalogue.names import NORMALIZATIONS, TASK_NAMES, TASKS_WITH_CLASSES
from specc.catalogue.steps import STEPS
from specc.cli.main import main
from specc.spec.study import schema
from specc.warehouse.schema import FORMAT, TABLES

Schema = dict[str, Any]

_NOTICE = "<!-- Written by generate.py from the code. Change the code, then run it. -->"
_TYPES = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "true or false",
    "null": "null",
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_LISTED = {
    frozenset(NORMALIZATIONS): "[normalization](#normalization-names)",
    frozenset(name for metrics in METRICS.values() for name in metrics): "[metric](#metrics)",
}
"""Choices that have a table of their own."""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |"
        for line in lines
    )


def _value(value: Any) -> str:
    """As a spec writes it."""
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


def _values(values: Iterable[Any]) -> str:
    return ", ".join(map(_value, values))


def _type(key: Schema) -> str:
    if "$ref" in key:
        name = key["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in key:
        return " or ".join(map(_type, key["anyOf"]))
    if choices := [key["const"]] if "const" in key else key.get("enum"):
        return _LISTED.get(frozenset(choices)) or " or ".join(map(_value, choices))
    if key["type"] == "array":
        return _holder("list", key["items"])
    if key["type"] == "object":
        return _holder("mapping", key["additionalProperties"])
    bounds = " and ".join(f"{sign} {key[bound]}" for bound, sign in _BOUNDS.items() if bound in key)
    return f"{_TYPES[key['type']]} {bounds}".strip()


def _holder(word: str, item: Schema | bool) -> str:
    if not item or not isinstance(item, dict):
        return word
    held = _type(item)
    return f"{word} of ({held})" if " or " in held else f"{word} of {held}"


def _keys(section: Schema) -> Iterator[str]:
    def default(name: str, key: Schema) -> str:
        if name in section.get("required", ()):
            return "required"
        return "" if key.get("default") in (None, "", [], {}) else _value(key["default"])

    yield section["description"]
    if keys := section["properties"].items():
        rows = ((f"`{name}`", _type(key), default(name, key), key["description"]) for name, key in keys)
        yield _table(("key", "type", "default", "meaning"), rows)


def _sections(within: Any, definitions: Schema, seen: set[str]) -> Iterator[str]:
    """Their names, each where a reader first meets it."""
    if isinstance(within, dict) and "$ref" in within:
        if (name := within["$ref"].rpartition("/")[2]) not in seen:
            seen.add(name)
            yield name
            yield from _sections(definitions[name], definitions, seen)
    elif isinstance(within, dict | list):
        for item in within.values() if isinstance(within, dict) else within:
            yield from _sections(item, definitions, seen)


def _kind(kind: Kind) -> tuple[str, ...]:
    tasks = [task for task in TASK_NAMES if kind.path(task)]
    classes = _values(dict.fromkeys(map(kind.path, tasks)))
    exports = "yes" if kind.exportable else "no"
    return f"`{kind.name}`", kind.summary, ", ".join(tasks), classes, kind.extra or "", exports


def _spaces(kind: Kind) -> Iterator[tuple[str, str]]:
    if kind.space:
        yield f"`{kind.name}`", _value(kind.space)
    if (space := kind.serving("classification").space) != kind.space:
        yield f"`{kind.name}`, in classification", _value(space)


def _metric(metric: MetricEntry) -> tuple[str, str, str]:
    summary = metric.summary
    if metric.needs_positive:
        summary += " It needs a `positive` class."
    elif metric.of_positive:
        summary += f" With a `positive` class: {metric.of_positive[0].lower()}{metric.of_positive[1:]}"
    return f"`{metric.name}`", metric.better or "neither", summary


def _spec() -> Iterator[str]:
    whole = schema()
    yield "# Spec reference"
    yield (
        "Every key, then the [model kinds](#model-kinds), [combiner kinds](#combiner-kinds), "
        "[steps](#step-names), [metrics](#metrics),\n"
        "[normalizations](#normalization-names) and [analyses](#analysis-names). "
        "[Writing a spec](../spec.md) explains them."
    )
    yield "## Keys"
    yield from _keys(whole | whole["else"])
    for name in _sections(whole["properties"], whole["$defs"], set()):
        yield f"### {name}"
        yield from _keys(whole["$defs"][name])
    yield "## Model kinds"
    header = ("kind", "is", "tasks", "classes", "needs the extra", "in a calculator")
    yield _table(header, map(_kind, KINDS.values()))
    yield f"A calculator also takes these classes, given by import path: {_values(sorted(OTHER_EXPORTERS))}."
    yield "`search: default` draws from these values."
    yield _table(("kind", "values"), (row for kind in KINDS.values() for row in _spaces(kind)))
    yield "## Step names"
    yield _table(
        ("step", "is", "tasks", "class", "needs the extra"),
        (
            (f"`{step.name}`", step.summary, ", ".join(step.tasks), _value(step.path), step.extra or "")
            for step in STEPS.values()
        ),
    )
    yield "## Combiner kinds"
    yield _table(
        ("kind", "is", "tasks", "own keys"),
        ((f"`{c.name}`", c.summary, ", ".join(c.tasks), _values(c.keys)) for c in COMBINERS.values()),
    )
    yield "## Metrics"
    for task, metrics in METRICS.items():
        yield f"### For the task `{task}`"
        yield f"Default: {_values(DEFAULT_METRICS[task])}."
        if task in TASKS_WITH_CLASSES:
            yield "With a `per_class` test, `balanced_accuracy` comes first."
            yield f"With a `positive` class, the default is {_values(DEFAULT_WITH_POSITIVE)}."
        yield _table(("metric", "better", "is"), map(_metric, metrics.values()))
    yield "## Normalization names"
    yield _table(("normalization", "does"), ((f"`{name}`", does) for name, does in NORMALIZATIONS.items()))
    yield "## Analysis names"
    yield _table(
        ("analysis", "finds", "tasks", "needs the extra"),
        (
            (f"[`{a.name}`](#{a.class_name.lower()})", a.summary, ", ".join(a.tasks), a.extra or "")
            for a in ANALYSES.values()
        ),
    )


def _command(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"## {context.command_path}"
    yield f"`{' '.join([context.command_path, *command.collect_usage_pieces(context)])}`"
    yield cleandoc(command.help or "")
    options = (option for option in command.params if isinstance(option, click.Option))
    if records := [record for option in options if (record := option.get_help_record(context))]:
        yield _table(("option", "meaning"), ((f"`{usage}`", meaning) for usage, meaning in records))


def _commands() -> Iterator[str]:
    yield "# Command reference"
    yield "Every command takes `-h` or `--help`. [Commands and generated code](../commands.md) explains them."
    program = click.Context(main, info_name="specc")
    yield from _command(program)
    for name in main.list_commands(program):
        yield from _command(click.Context(main.get_command(program, name), info_name=f"specc {name}"))


def _warehouse() -> Iterator[str]:
    yield "# Warehouse reference"
    yield f"Every table and column of format {FORMAT}. [The warehouse](../warehouse.md) explains them."
    yield _table(("table", "holds"), ((f"[`{t.name}`](#{t.name})", t.comment) for t in TABLES.values()))
    for table in TABLES.values():
        yield f"## {table.name}"
        yield table.comment
        rows = ((f"`{column.name}`", f"`{column.type}`", column.comment) for column in table.columns)
        yield _table(("column", "type", "holds"), rows)


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    paragraphs = {"spec.md": _spec(), "commands.md": _commands(), "warehouse.md": _warehouse()}
    return {name: "\n\n".join([_NOTICE, *page]) + "\n" for name, page in paragraphs.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8", newline="\n")
