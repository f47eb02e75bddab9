"""What, besides the spec and the data, decides a result's bits; and where the cache is."""

import os
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from platformdirs import user_cache_path

from specc.checksums import checksum

LIBRARIES = ("specc", "numpy", "scipy", "scikit-learn", "xgboost", "xgboost-cpu", "torch", "polars", "duckdb")
KERNEL_SWITCHES = ("OPENBLAS_CORETYPE", "NPY_DISABLE_CPU_FEATURES", "ATEN_CPU_CAPABILITY")


def cache_folder() -> Path:
    """Holds `fits/` and `downloads/`, and can be deleted at any time."""
    return Path(os.environ.get("SPECC_CACHE") or user_cache_path("specc"))


def fits_folder() -> Path:
    return cache_folder() / "fits"


@cache
def environment() -> dict[str, str]:
    """Versions and processor, found without importing any of the libraries."""
    found = {"python": platform.python_version(), "system": platform.system(), "cpu": _processor()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    found |= {switch: os.environ[switch] for switch in KERNEL_SWITCHES if switch in os.environ}
    return found | {"specc_source": _source_checksum()}


def _processor() -> str:
    # Linux leaves platform.processor() empty.
    with suppress(OSError), Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _source_checksum() -> str:
    """Tells apart two checkouts that carry one version number."""
    files = sorted(path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".jinja"))
    return checksum(b"".join(path.read_bytes() for path in files))[:16]
