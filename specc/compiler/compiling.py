"""The passes of the compiler, in order."""

from dataclasses import dataclass
from pathlib import Path

from specc.compiler.analyses import analysis_problems
from specc.compiler.classes import classes_of
from specc.compiler.ingestion import Ingestion, ingestion_of
from specc.compiler.inputs import input_problems, leak_problems, study_inputs
from specc.compiler.mentions import mentions_in
from specc.compiler.modules import Modules
from specc.spec.loading import LoadedSpec


@dataclass(frozen=True)
class Compiled:
    loaded: LoadedSpec
    files: dict[str, bytes]
    modules: list[str]
    """The files among them that are copies of the user's."""


def compile_spec(loaded: LoadedSpec, project: Path) -> Compiled:
    """Reads the data too: its columns settle the default features, and show names that do not exist."""
    spec, path = loaded.spec, loaded.path.resolve()
    mentions = mentions_in(spec)
    classes = classes_of(spec, path.parent)
    problems = [*classes.problems, *leak_problems(spec, mentions), *analysis_problems(spec, "regression")]
    ingestion = ingestion_of(spec, mentions, path.parent)
    if not isinstance(ingestion, Ingestion):
        raise loaded.error([*problems, *ingestion])
    inputs = study_inputs(spec, mentions, ingestion.table.frame)
    problems += input_problems(spec, ingestion.table.frame, inputs)
    if problems:
        raise loaded.error(problems)
    origin = path.relative_to(project).as_posix() if path.is_relative_to(project) else path.name
    texts = {"ingest.sql": ingestion.sql} | Modules(spec, origin, ingestion.source, inputs, classes).files()
    files = {name: text.encode() for name, text in texts.items()}
    return Compiled(loaded, files | classes.modules, sorted(classes.modules))
