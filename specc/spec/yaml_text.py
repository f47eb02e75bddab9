"""Reads YAML from its nodes, which alone keep positions, written text and every repeated key."""

import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from specc.spec.document import DEEPEST, MOST_VALUES, TOO_DEEP, Document, Unreadable
from specc.spec.problems import KeyPath, Located, Position

_TAG = "tag:yaml.org,2002:"
_TEXT_AFTER_QUOTES = re.compile(r"""(?:^\s*|[:-]\s+)"[^"]*"\s*[^\s,:#\]}]""")


def read_yaml(text: str) -> Document:
    # A `%YAML` directive sticks to the object that read it, so each file gets its own.
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(text)
    except MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    except ReaderError as error:
        lines = text[: error.position].split("\n")
        raise Unreadable((len(lines), len(lines[-1]) + 1), "YAML allows no control character here.") from None
    except RecursionError:
        raise Unreadable((1, 1), TOO_DEEP) from None
    except AssertionError:  # How the library refuses a version that it does not know.
        raise Unreadable((1, 1), "Unknown `%YAML` version. Specs are YAML 1.2.") from None
    reader = _Reader(yaml)
    values = None if root is None else reader.value(root, (), 0)
    return Document(values, lambda: reader.positions, reader.written, tuple(reader.problems))


def _syntax_error(error: MarkedYAMLError, text: str) -> Unreadable:
    mark = error.problem_mark or error.context_mark
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    if "escape" in str(error.problem):
        message = "In double quotes a backslash starts an escape. Use single quotes, or `/` between folders."
    elif _TEXT_AFTER_QUOTES.search(line):
        message = (
            "YAML ends a value at its closing quote. "
            """Put an expression that starts with a quoted name in single quotes, as in '"fc" > 3'."""
        )
    else:
        begun = error.context and error.context_mark
        context = f" ({error.context}, from line {error.context_mark.line + 1})" if begun else ""
        message = f"This is not valid YAML: {error.problem}{context}."
    return Unreadable((mark.line + 1, mark.column + 1), message)


def _start(node: Node) -> Position:
    return node.start_mark.line + 1, node.start_mark.column + 1


class _Reader:
    def __init__(self, yaml: YAML) -> None:
        self.constructor = yaml.constructor
        self.positions: dict[KeyPath, Position] = {}
        self.written: dict[KeyPath, str] = {}
        self.problems: list[Located] = []
        self.count = 0

    def value(self, node: Node, path: KeyPath, depth: int) -> Any:
        self._spend(node, depth)
        tag = str(node.tag).removeprefix(_TAG)
        if isinstance(node, MappingNode) and tag == "map":
            pairs = self._pairs(node, depth)
            self.positions |= {(*path, name): _start(key) for name, (key, _) in pairs.items()}
            return {name: self.value(item, (*path, name), depth + 1) for name, (_, item) in pairs.items()}
        if isinstance(node, SequenceNode) and tag == "seq":
            self.positions |= {(*path, index): _start(item) for index, item in enumerate(node.value)}
            return [self.value(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        if isinstance(node, ScalarNode):
            if tag in ("str", "timestamp", "value", "merge"):
                return node.value
            if tag == "null":
                return None
            if tag in ("int", "float", "bool"):
                self.written[path] = node.value
                try:
                    return self.constructor.construct_object(node)
                except (ValueError, LookupError):
                    raise Unreadable(_start(node), f"Cannot read `{node.value}` as {tag}.") from None
        raise Unreadable(_start(node), f"A spec takes no tags, such as `{tag}`. Put text in quotes.")

    def _pairs(self, node: MappingNode, depth: int) -> dict[str, tuple[Node, Node]]:
        """A mapping's keys, as written, with their nodes. Its own keys win over those that `<<` brings."""
        own: dict[str, tuple[Node, Node]] = {}
        for key, item in node.value:
            self._spend(key, depth)
            if not isinstance(key, ScalarNode):
                raise Unreadable(_start(key), "A key must be text. Put it in quotes.")
            if key.value in own:
                message = f"`{key.value}` is given twice, first on line {_start(own[key.value][0])[0]}."
                self.problems.append(Located(*_start(key), message))
            own.setdefault(key.value, (key, item))
        merged: dict[str, tuple[Node, Node]] = {}
        if "<<" in own and own["<<"][0].tag == f"{_TAG}merge":
            key, item = own.pop("<<")
            for source in item.value if isinstance(item, SequenceNode) else [item]:
                self._spend(source, depth)
                if not isinstance(source, MappingNode):
                    raise Unreadable(_start(key), "`<<` takes a mapping, or a list of mappings.")
                for name, pair in self._pairs(source, depth + 1).items():
                    merged.setdefault(name, pair)
        return merged | own

    def _spend(self, node: Node, depth: int) -> None:
        """Aliases let a few lines stand for billions of values."""
        self.count += 1
        if depth > DEEPEST:
            raise Unreadable(_start(node), TOO_DEEP)
        if self.count > MOST_VALUES:
            raise Unreadable(
                _start(node), f"With its aliases expanded, the spec has over {MOST_VALUES:,} values."
            )
