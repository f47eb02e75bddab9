"""Finding a source's file on this machine, downloading it if need be."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from specc.checksums import file_checksum
from specc.data.source import Source
from specc.environment import cache_folder
from specc.errors import UserError


def locate(source: Source, base: Path) -> Path:
    """The file of `source`. A relative path starts from `base`."""
    sha256 = (source.sha256 or "").lower()
    if source.path is None:
        if not sha256:
            raise UserError(f"{source.name}: a `url` needs its `sha256`.")
        cached = cache_folder() / "downloads" / sha256
        return _local_copy(source.name, sha256, cached) or _download(source.name, sha256, cached)
    file = base / Path(source.path).expanduser()
    if not file.is_file():
        cause = "this is a folder, not a file" if file.is_dir() else "no such file"
        raise UserError(f"{source.name}: {cause} (looked at {file.absolute()}).")
    if sha256 and (found := file_checksum(file)) != sha256:
        raise UserError(f"{source.name}: its checksum is {found}, but `sha256` says {sha256}.")
    return file


def _file_name(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def _local_copy(url: str, sha256: str, cached: Path) -> Path | None:
    candidates = [cached]
    if folder := os.environ.get("SPECC_DATA"):
        name = _file_name(url)
        candidates[:0] = sorted(Path(root, name) for root, _, files in os.walk(folder) if name in files)
    return next((file for file in candidates if file.is_file() and file_checksum(file) == sha256), None)


def _download(url: str, sha256: str, cached: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=cached.name, path=cached.parent))
    except OSError as error:
        raise UserError(
            f"{url}: the download failed ({error}). "
            f"To work offline, put `{_file_name(url)}` in a folder and set SPECC_DATA to that folder."
        ) from error
    except ValueError as error:
        raise UserError(f"{url}: check `url` and `sha256`. {error}") from error
