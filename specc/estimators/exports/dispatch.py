"""From a fitted estimator to the code that exports it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from specc.catalogue.kinds import EXPORTERS
from specc.estimators.protocols import Exportable
from specc.exporting.outputs import Outputs
from specc.exporting.vector import NotExportable, Vector
from specc.fitting.fit import follows


def export(model: Any, x: Vector) -> Outputs:
    """What the fitted model's own methods give for the inputs x.

    A library's class must match exactly, since a subclass may predict in another way.
    """
    if follows(model, Exportable):
        return model.export(x)
    for path, exporter in EXPORTERS.items():
        if _is_at(type(model), path):
            family, _, function = exporter.partition(".")
            with _refusing_lost_names(model):
                return getattr(import_module(f"{__package__}.{family}"), function)(model, x)
    raise NotExportable(f"the class {type(model).__name__}")


@contextmanager
def _refusing_lost_names(model: Any) -> Iterator[None]:
    """Exporters read a library's private names, which any release may change."""
    try:
        yield
    except (AttributeError, ImportError) as error:
        owner = error.name if isinstance(error, ImportError) else type(error.obj).__module__
        if not error.name or str(owner).partition(".")[0] == "specc":
            raise
        lost = f"`{error.name}`" if isinstance(error, AttributeError) else f"a part of `{error.name}`"
        raise NotExportable(
            f"the class {type(model).__name__}, whose export needs {lost}, which the installed release lacks"
        ) from error


def _is_at(given: type, path: str) -> bool:
    """It imports no library, since that of a fitted model is loaded already."""
    module, _, name = path.rpartition(".")
    return name == given.__name__ and getattr(sys.modules.get(module), name, None) is given
