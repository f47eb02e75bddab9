"""The analyses that a study can list. Each is imported when it is first used."""

from typing import Any

from specc.catalogue.analyses import ANALYSES
from specc.lazy import exported

_HOMES = {analysis.class_name: f"{__name__}.{name}" for name, analysis in ANALYSES.items()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    return exported(__name__, _HOMES, name)
