"""Writing Python. `written` is the only way a user's text or number enters generated code."""

import keyword
import re
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

WIDTH = 88


@dataclass(frozen=True)
class Code:
    """Python that the compiler itself wrote."""

    text: str


@dataclass(frozen=True)
class Call:
    function: str
    arguments: Sequence[Any] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)


class Pair(NamedTuple):
    """Written as a tuple. Any other sequence is written as a list."""

    name: str
    value: Any


def written(value: Any, indent: int = 0, before: int = 0) -> str:
    """The value on one line if that fits after `before` characters, else with one item to a line.

    In a mapping, the value of a key that is `Code` is unpacked.
    """
    line = _on_one_line(value)
    margin = " " * (indent + 4)
    if _width(line) + indent + before < WIDTH:
        return line
    # Long text is cut after spaces, into literals that Python joins again.
    if isinstance(value, str) and len(pieces := re.findall(r"(?s).{1,64}(?: |\Z)|.+?(?: |\Z)", value)) > 1:
        return "(\n" + "".join(f"{margin}{_on_one_line(piece)}\n" for piece in pieces) + " " * indent + ")"
    if (parts := _parts(value)) is None or not parts[1]:
        return line
    opening, items, closing = parts
    lines = [f"{margin}{label}{written(item, indent + 4, _width(label))},\n" for label, item in items]
    return f"{opening}\n{''.join(lines)}{' ' * indent}{closing}"


def in_docstring(text: str) -> str:
    return "".join(c if c.isprintable() and c not in '\\"' else f"\\U{ord(c):08x}" for c in text)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _parts(value: Any) -> tuple[str, list[tuple[str, Any]], str] | None:
    """For a call, a mapping or a list: its opening, each item with the text before it, and its closing."""
    if isinstance(value, Call):
        plain = {key: item for key, item in value.keywords.items() if _is_name(key)}
        items = [("", item) for item in value.arguments] + [(f"{key}=", item) for key, item in plain.items()]
        if odd := {key: item for key, item in value.keywords.items() if key not in plain}:
            items.append(("**", odd))
        return f"{value.function}(", items, ")"
    if isinstance(value, Mapping):
        labels = ["**" if isinstance(key, Code) else f"{_on_one_line(key)}: " for key in value]
        return "{", list(zip(labels, value.values(), strict=True)), "}"
    if isinstance(value, list | tuple):
        opening, closing = "()" if isinstance(value, Pair) else "[]"
        return opening, [("", item) for item in value], closing
    return None


def _on_one_line(value: Any) -> str:
    if parts := _parts(value):
        return parts[0] + ", ".join(label + _on_one_line(item) for label, item in parts[1]) + parts[2]
    if isinstance(value, Code):
        return value.text
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, float):
        return repr(value).replace("e+", "e") if abs(value) < float("inf") else f'float("{value}")'
    if value is None or isinstance(value, int):
        return repr(value)
    raise TypeError(f"{value!r} has no Python literal.")


def _quoted(text: str) -> str:
    """In double quotes, unless single ones need fewer escapes."""
    quote = "'" if text.count('"') > text.count("'") else '"'
    # The repr of one character escapes what is unprintable, and never a quote.
    escaped = "".join(repr(character)[1:-1] for character in text)
    return quote + escaped.replace(quote, f"\\{quote}") + quote


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text) and text != "__debug__"


class Imports:
    """The imports of one module. Two classes of one name are kept apart."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._names: dict[str, str] = {}
        self._taken = set(taken)

    def name(self, path: str) -> str:
        """What the module may call the module or the object at an import path."""
        if path not in self._names:
            name = path.rpartition(".")[2]
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[path] = name
        return self._names[path]

    def call(self, path: str, /, *arguments: Any, **keywords: Any) -> Call:
        """A call of the object at an import path, without the keywords that are None."""
        stated = {key: value for key, value in keywords.items() if value is not None}
        return Call(self.name(path), arguments, stated)

    def code(self, text: str) -> Code:
        """Source from the catalogue, with each class's import path replaced by its imported name."""
        return Code(re.sub(r"[a-z_]+(\.[a-z_]+)+\.[A-Z]\w*", lambda path: self.name(path[0]), text))

    def lines(self) -> str:
        """Sorted as isort sorts: the standard library, other libraries, then specc and the study."""
        sections: dict[int, list[str]] = {}
        names: dict[tuple[bool, str, str], list[str]] = {}
        for path, name in self._names.items():
            module, _, original = path.rpartition(".")
            alias = "" if name == original else f" as {name}"
            # An import with an alias gets a line of its own.
            key = (bool(module), module or original, original if alias else "")
            names.setdefault(key, []).append(original + alias)
        for (is_from, module, _), listed in sorted(names.items()):
            listed.sort(key=lambda name: (not name.isupper(), not name[0].isupper(), name.lower()))
            line = f"from {module} import {', '.join(listed)}" if is_from else f"import {listed[0]}"
            if len(line) > WIDTH and is_from:
                line = f"from {module} import (\n" + "".join(f"    {name},\n" for name in listed) + ")"
            sections.setdefault(_section(module), []).append(line)
        return "\n\n".join("\n".join(sections[section]) for section in sorted(sections))


def _section(module: str) -> int:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return 0
    return 2 if package in ("specc", "study", "designs") or package.startswith(("train_", "target_")) else 1
