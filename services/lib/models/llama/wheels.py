"""pip, with the user's own index, proxy and certificates, and the move of a wheel into the environment."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping
from pathlib import Path

from hearth.configs.errors import HearthError, disk_full
from hearth.services.lib import network
from hearth.services.lib.models.llama import PACKAGE, VERSION, instructions
from hearth.services.lib.models.llama.status import Reporter, build_folder, log_file
from hearth.services.lib.redact import redact

_ERROR = re.compile(r"[^|]*\berror\b.*:", re.IGNORECASE)  # a compiler quotes source after a bar
_PROXIES = ("all_proxy", "http_proxy", "https_proxy")
_OURS = "llama_cpp*"  # the wheel also has headers and second copies of the libraries, which nothing reads


class PipFailed(HearthError):
    """Its text is the first error in the output, which is the cause of the later ones."""


class UnfitWheel(HearthError):
    pass


def site_packages() -> Path:
    return Path(sysconfig.get_path("platlib"))


def pip(
    *arguments: object, on_line: Callable[[str], None] = lambda _: None, variables: Mapping[str, str] | None = None
) -> None:
    scratch = build_folder() / "tmp"  # the next installer empties it, however this one ends
    scratch.mkdir(exist_ok=True)
    proxies = {name: network.proxy_url(url) for name, url in os.environ.items() if name.lower() in _PROXIES and url}
    ours = {"TMPDIR": str(scratch), "PIP_USER": "0", "PIP_QUIET": "0", "PYTHONUNBUFFERED": "1", "NO_COLOR": "1"}
    command = [sys.executable, "-P", "-m", "pip", "--no-input", "--disable-pip-version-check", *map(str, arguments)]
    cause = last = ""
    with (
        log_file().open("a", buffering=1, encoding="utf-8") as log,
        subprocess.Popen(
            command,
            cwd=scratch,
            env={**os.environ, **proxies, **ours, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        assert process.stdout
        for line in process.stdout:
            log.write(line := redact(line))
            on_line(line := line.strip())
            last = line or last
            if "No space left on device" in line or (not cause and _ERROR.match(line)):
                cause = line
    if process.returncode and "No space left on device" in cause:
        raise disk_full(build_folder())
    if process.returncode:
        raise PipFailed((cause or last)[-300:].rstrip("."))


def download(folder: Path, report: Reporter, *options: str) -> Path:
    """The package's one file that `options` select."""

    def follow(line: str) -> None:
        if bytes_done := re.fullmatch(r"Progress (\d+) of (\d+)", line):
            report("Downloading", *map(int, bytes_done.groups()))

    shutil.rmtree(folder, ignore_errors=True)
    wanted = f"{PACKAGE}=={VERSION}"
    pip("download", "--no-deps", "--progress-bar=raw", "--dest", folder, *options, wanted, on_line=follow)
    (file,) = folder.iterdir()
    return file


def install(wheel: Path, report: Reporter, *, needs_gpu: bool = False) -> None:
    """It is tried out first, and then renamed into place, so other processes find it whole or not at all."""
    report("Installing")
    site = site_packages()
    draft = site / ".llama-cpp-python.part"
    shutil.rmtree(draft, ignore_errors=True)
    try:
        try:
            pip("install", "--no-deps", "--no-index", "--target", draft, wheel)
        except PipFailed as error:
            raise UnfitWheel(str(error)) from None
        _try_out(draft, needs_gpu=needs_gpu)
        if any(site.glob("llama_cpp_python-*.dist-info")):
            pip("uninstall", "--yes", PACKAGE)
        # The package itself comes last.
        for part in sorted(draft.glob(_OURS), reverse=True):
            shutil.rmtree(site / part.name, ignore_errors=True)
            part.replace(site / part.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _try_out(folder: Path, *, needs_gpu: bool) -> None:
    try:
        build = instructions.of_build(folder)
    except HearthError as error:
        raise UnfitWheel(str(error)) from None
    if lacking := instructions.lacking(build, instructions.of_processor()):
        raise UnfitWheel(f"it uses {instructions.listed(lacking)}, which this processor lacks")
    if needs_gpu and not build.gpu:
        raise UnfitWheel("it does not find the GPU")
