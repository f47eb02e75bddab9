"""The other specs that a spec draws on."""

from pathlib import Path

from specc.errors import UserError
from specc.spec.loading import LoadedSpec, load
from specc.spec.problems import Problem, SpecError
from specc.spec.table import Cascade


def cascaded(loaded: LoadedSpec, downstream: tuple[Path, ...] = ()) -> dict[str, LoadedSpec]:
    """The study behind each column that is derived from another's model. A cycle is refused."""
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
    # Letter case does not count, since it does not on every disk.
    first: dict[str, LoadedSpec] = {}
    for loaded in ordered.values():
        if (other := first.setdefault(loaded.spec.study.casefold(), loaded)) is not loaded:
            raise UserError(
                f"{other.path} and {loaded.path} are both the study `{other.spec.study}`, so one would "
                "replace the other's code and hide its results. Give each its own `study`."
            )
    return list(ordered.values())
