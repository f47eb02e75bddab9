"""Whether a study's newest run is what running it now would give. Imports nothing heavy."""

from pathlib import Path

from specc.data.locating import unchanged
from specc.environment import environment
from specc.errors import UserError
from specc.manifest import Manifest, code_checksum, snapshot
from specc.project.building import generated_folder
from specc.spec.loading import LoadedSpec
from specc.warehouse.stored import StoredRun, newest_whole


def current_run(loaded: LoadedSpec, project: Path, force: bool) -> StoredRun | None:
    run = newest_whole(project / "warehouse", loaded.spec.study)
    if (
        run is None
        or (force and run.edited)
        or (run.spec_hash, run.environment) != (loaded.spec_hash, environment())
    ):
        return None
    folder, base = generated_folder(loaded, project), loaded.path.parent
    try:
        manifest = Manifest.read(folder)
        same = (
            run.code_hash == snapshot(folder).hash
            and all(
                code_checksum((base / name).read_bytes()) == manifest.files[name] for name in manifest.modules
            )
            and unchanged(run.inputs, base)
        )
    except (OSError, UserError):
        return None
    return run if same else None
