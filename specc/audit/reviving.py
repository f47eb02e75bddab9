"""A stored run's code and inputs, laid out again as a project that can run."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from specc.audit.integrity import damage, require_data
from specc.checksums import checksum
from specc.data.locating import confined_to, place_of
from specc.errors import UserError
from specc.manifest import UPSTREAM, Manifest
from specc.study.program import program_in
from specc.warehouse.layout import INPUTS
from specc.warehouse.stored import StoredRun


@contextmanager
def revived(run: StoredRun) -> Iterator[ModuleType]:
    """The run's own `run.py`, reading the stored inputs. The original spec and data play no part."""
    require_data(run)
    if faults := damage(run):
        raise UserError(f"The run {run.run_id} is damaged: {'; '.join(faults)}.")
    code = run.folder / "code"
    manifests = [Manifest.read(folder) for folder in (code, *code.glob(f"{UPSTREAM}/*"))]
    # Deep enough that no `..` in a path leads out of the temporary folder.
    depth = max(manifest.spec.count("../") for manifest in manifests) + max(
        name.count("../") for name in run.inputs
    )
    with TemporaryDirectory() as temporary, confined_to(root := Path(temporary).resolve()):
        generated = root.joinpath(*"_" * depth, "generated")
        folder = shutil.copytree(
            code, generated / run.study, ignore=lambda at, _: [UPSTREAM] * (Path(at) == code)
        )
        for upstream in code.glob(f"{UPSTREAM}/*"):
            shutil.copytree(upstream, generated / upstream.name)
        bases = [
            Path(os.path.normpath(place_of(one.spec, generated / one.study))).parent for one in manifests
        ]
        for base in bases:
            base.mkdir(parents=True, exist_ok=True)
        for name, digest in run.inputs.items():
            _lay_out(run, name, digest, root / digest if "://" in name else place_of(name, bases[0]))
        with program_in(folder) as program:
            yield program


def _lay_out(run: StoredRun, name: str, digest: str, file: Path) -> None:
    stored = run.warehouse / INPUTS / digest
    if digest == checksum(b"") and "://" not in name:  # A record that was absent.
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(stored, file)
