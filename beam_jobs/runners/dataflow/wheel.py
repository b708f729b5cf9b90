"""Pack the running copy of tfshards as a wheel, for workers that have never seen it.

Beam's --setup_file needs a source tree and a build tool. An installed package has neither.
"""

import base64
import hashlib
import tomllib
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

import beam_jobs
import tfreader.format

# These decide a shard's bytes, or are pickled on the launcher and unpickled on a worker.
_PINNED = {"isal", "numba", "numpy", "pyarrow"}
_WHEEL = b"Wheel-Version: 1.0\nGenerator: tfshards\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _declared() -> tuple[str, list[str]]:
    """The version and the requirements. A checkout's are fresher than those of its install."""
    file = Path(beam_jobs.__file__).parents[1] / "pyproject.toml"
    project = tomllib.loads(file.read_text("utf-8")).get("project", {}) if file.is_file() else {}
    if project.get("name") == "tfshards":
        return project["version"], project["dependencies"]
    return metadata.version("tfshards"), metadata.requires("tfshards") or []


def _for_workers(requirements: list[str], pinned: bool) -> Iterator[str]:
    for requirement in map(Requirement, requirements):
        if pinned and requirement.name in _PINNED:
            yield f"{requirement.name}=={Version(metadata.version(requirement.name)).public}"
        elif "extra" not in str(requirement.marker):
            yield str(requirement)


def _files() -> Iterator[tuple[str, bytes]]:
    for folder in (Path(beam_jobs.__path__[0]), Path(tfreader.format.__path__[0]).parent):
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder.parent)
            if path.is_file() and not any(part.startswith((".", "__pyc")) for part in name.parts):
                yield name.as_posix(), path.read_bytes()


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(folder: str, *, pinned: bool = True) -> str:
    """Write the wheel into a folder and return its path. The same code gives the same bytes.

    Unless it is `pinned`, workers keep any versions that they have and that will do.
    """
    version, requirements = _declared()
    info = f"tfshards-{version}.dist-info"
    header = f"Metadata-Version: 2.1\nName: tfshards\nVersion: {version}\n"
    needs = "".join(f"Requires-Dist: {line}\n" for line in _for_workers(requirements, pinned))
    files = dict(_files()) | {
        f"{info}/METADATA": (header + needs).encode(),
        f"{info}/WHEEL": _WHEEL,
    }
    record = "".join(_record(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    path = Path(folder, f"tfshards-{version}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (files | {f"{info}/RECORD": record.encode()}).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return str(path)
