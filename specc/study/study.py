"""The classes that a generated `study.py` makes, and that its modules run."""

import sys
from collections.abc import Mapping
from typing import Any

from specc.errors import OWNS_PROCESS
from specc.program.definition import AnyDefinition, JointDefinition, StudyDefinition
from specc.terminal.messages import exit_status
from specc.warehouse.runs import warehouse_in


class Study(StudyDefinition):
    def run(self, models: Mapping[str, Any], *, whole: bool = False) -> None:
        """The main program of a generated module: trains, stores and prints the leaderboard."""
        _run_as_program(self, models, whole)


class JointStudy(JointDefinition):
    def run(self, models: Mapping[str, Mapping[str, Any]], *, whole: bool = False) -> None:
        """As `Study.run`, with the models of each target under its name."""
        _run_as_program(self, models, whole)


def _run_as_program(study: AnyDefinition, models: Mapping[str, Any], whole: bool) -> None:
    # These are slow to import, and a module that is only imported has no use for them.
    from specc.fitting.pool import Pool
    from specc.program.folder import restart_if_stale, sent_by_value
    from specc.provenance.stale_code import study_code
    from specc.study.run import run_study
    from specc.terminal.screen import print_screen

    def main() -> None:
        OWNS_PROCESS.set(getattr(sys.modules["__main__"], "study", None) is study and not hasattr(sys, "ps1"))
        with Pool() as pool, study_code(study.folder), sent_by_value(study.folder):
            run = run_study(study, models, pool, warehouse_in(study.folder.parent.parent), whole=whole)
        print_screen(run)

    restart_if_stale(study.folder)
    if status := exit_status(main):
        sys.exit(status)
