"""What differs between two runs' specs, and in the code that the user wrote or edited."""

from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from pydantic import ValidationError

from specc.manifest import RESOLVED, UPSTREAM, Manifest, code_checksums, code_in, upstream_folders
from specc.spec.layers import stored_layers
from specc.spec.study import Spec
from specc.warehouse.runs import StoredRun

ORDERED_KEYS = ("target", "derive", "filters", "models", "combiners", "grid", "random", "bayes")
"""The mappings of a spec in which order counts."""


class Change(NamedTuple):
    """A value that differs. It is None in a run that lacks it."""

    name: str
    before: Any
    after: Any


def code_folders(a: StoredRun, b: StoredRun) -> list[tuple[str, Path, Path]]:
    """Both runs' code, and that of each study that both draw on, after the prefix that its keys get."""
    old, new = a.folder / "code", b.folder / "code"
    before = {folder.name: folder for folder in upstream_folders(old)}
    shared = [folder for folder in upstream_folders(new) if folder.name in before]
    return [("", old, new), *((f"{folder.name}: ", before[folder.name], folder) for folder in shared)]


def written_spec(manifest: Manifest) -> dict[str, Any]:
    """The stored spec's values as they were written, merged with those that it extends."""
    return stored_layers(manifest.spec_files()).values | {"study": manifest.study}


def spec_changes(prefix: str, before: Path, after: Path) -> list[Change]:
    a, b = Manifest.read(before), Manifest.read(after)
    if a.spec_hash == b.spec_hash:
        return []
    written = written_spec(a), written_spec(b)
    try:
        # Validating expands short forms and fills in defaults, so neither shows as a change.
        specs = [Spec.model_validate(values) for values in written]
        old, new = (spec.model_dump(mode="json", by_alias=True) for spec in specs)
        # An entry that only one spec has is shown without the defaults that it never wrote.
        for spec, own, other in zip(specs, (old, new), (new, old), strict=True):
            given = spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
            for key in ("models", "combiners"):
                own[key] |= {name: one for name, one in given.get(key, {}).items() if name not in other[key]}
    except ValidationError:
        old, new = written
    if isinstance(old.get("target"), list) or isinstance(new.get("target"), list):
        old, new = (spec | {"target": _by_column(spec.get("target"))} for spec in (old, new))
    return list(changes_between(prefix, old, new))


def _by_column(targets: Any) -> dict[str, Any]:
    """A list of targets as a mapping, so that a change is shown under the target that it is to."""
    items = targets if isinstance(targets, list) else [targets]
    return {str(item.get("column") if isinstance(item, dict) else item): item for item in items}


def changes_between(prefix: str, a: dict[str, Any], b: dict[str, Any]) -> Iterator[Change]:
    for key in a | b:
        old, new = a.get(key), b.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from changes_between(f"{prefix}{key}.", old, new)
            orders = [name for name in old if name in new], [name for name in new if name in old]
            if key in ORDERED_KEYS and orders[0] != orders[1]:
                yield Change(f"{prefix}{key} (order)", *orders)
        elif key == "search" and _are_stages(old) and _are_stages(new) and len(old) == len(new):
            for at, stages in enumerate(zip(old, new, strict=True)):
                yield from changes_between(f"{prefix}{key}{f'[{at}]' if len(old) > 1 else ''}.", *stages)
        elif old != new or type(old) is not type(new) or (key in a) != (key in b):
            yield Change(f"{prefix}{key}", old, new)


def _are_stages(value: Any) -> TypeGuard[list[dict[str, Any]]]:
    return isinstance(value, list) and all(isinstance(stage, dict) for stage in value)


def code_changes(folders: list[tuple[str, Path, Path]], explained: bool) -> dict[str, list[str]]:
    """If a change of spec or data has `explained` the generated code, only the user's own is compared."""
    found = {}
    for prefix, old, new in folders:
        (before, own_before), (after, own_after) = _files(old), _files(new)
        for name in sorted(own_before | own_after if explained else before.keys() | after.keys()):
            if lines := list(unified_diff(before.get(name, []), after.get(name, []), n=0, lineterm=""))[2:]:
                found[prefix + name] = lines
    return found


def _files(folder: Path) -> tuple[dict[str, list[str]], set[str]]:
    """Each file's lines, and the files that the user wrote or edited."""
    manifest = Manifest.read(folder)
    code = {name: text for name, text in code_in(folder).items() if not name.startswith(f"{UPSTREAM}/")}
    code.pop(RESOLVED, None)  # It repeats what the spec and the code say.
    edited = {name for name, _ in code_checksums(code).items() ^ manifest.files.items()}
    lines = {name: text.decode(errors="backslashreplace").splitlines() for name, text in code.items()}
    return lines, edited | set(manifest.modules)
