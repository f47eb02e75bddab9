"""A compiler for machine-learning studies. Each function is imported when it is first used."""

import os
import sys

# `python -m specc` looks in the current folder first, where a stray file could stand in for a library.
# It is too late to mend that in `__main__`, which runs after the imports below.
if (
    sys.argv[:1] == ["-m"]
    and sys.orig_argv[-len(sys.argv)] in ("specc", "-mspecc")
    and not sys.flags.safe_path
    and sys.path[0] != os.path.dirname(__path__[0])  # noqa: PTH120
):
    del sys.path[0]

from importlib import import_module
from typing import Any

from specc.lazy import exported

_HOMES = {
    "RunError": "specc.errors",
    "UserError": "specc.errors",
    "init": "specc.api.init",
    "check": "specc.api.build",
    "compile": "specc.api.build",
    "run": "specc.api.run",
    "Run": "specc.api.results",
    "clean": "specc.api.results",
    "connect": "specc.api.results",
    "runs": "specc.api.results",
    "show": "specc.api.results",
    "sql": "specc.api.results",
    "plan": "specc.api.plan",
    "report": "specc.api.results",
    "predict": "specc.api.results",
    "calculator": "specc.api.results",
    "verify": "specc.api.results",
    "diff": "specc.api.results",
    "export": "specc.api.results",
    "forget": "specc.api.results",
    "import_run": "specc.api.results",
    "schema": "specc.spec.study",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    return import_module("specc.estimators") if name == "estimators" else exported(__name__, _HOMES, name)
