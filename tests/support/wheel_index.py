"""An environment without llama.cpp, and a loopback index with a tiny stand-in for llama-cpp-python.

The stand-in's wheel holds one file, which loads the real package from where the tests have it. Its source "compiles"
in four steps, as Ninja would: it prints their count, and skips those whose output is there.
"""

import contextlib
import functools
import importlib.util
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hearth.services.lib.models.llama import PACKAGE, VERSION, plan
from tests.support.hearth_home import CHECKOUT, write_files

REAL = Path(importlib.util.find_spec("llama_cpp").origin)
WORKING = f"__path__ = [{str(REAL.parent)!r}]\nexec(open({str(REAL)!r}).read())\n"
STEM = f"llama_cpp_python-{VERSION}"
WHEEL = f"{STEM}-py3-none-any.whl"
BACKEND = """
import os, pathlib, shutil, sys, time
STEPS = pathlib.Path(os.environ["STAND_IN_STEPS"])

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    return pathlib.Path(shutil.copytree("info", f"{{folder}}/{stem}.dist-info")).name

def build_wheel(folder, config_settings, metadata_directory=None):
    objects = pathlib.Path(config_settings["build-dir"])
    objects.mkdir(exist_ok=True)
    is_tuned = os.path.isfile(config_settings.get("cmake.define.CMAKE_PROJECT_llama_cpp_INCLUDE", ""))
    if os.environ.get("STAND_IN_FAILS") in ("always", "tuned" if is_tuned else "plain"):
        sys.exit("llama.cpp:1:1: error: no such thing")
    left = [name for name in "abcd" if not (objects / name).exists()]
    for number, name in enumerate(left, 1):
        if name == "c" and "STAND_IN_WAITS" in os.environ:
            os.setpgid(0, 0)
            STEPS.with_name("waiting").write_text(str(os.getpid()))
            while not STEPS.with_name("go-on").exists():
                time.sleep(0.02)
        (objects / name).touch()
        with STEPS.open("a") as steps:
            steps.write(name if is_tuned else name.upper())
        print(f"[{{number}}/{{len(left)}}] Building CXX object {{name}}.o", flush=True)
    return pathlib.Path(shutil.copy("{wheel}", folder)).name
"""
INFO = {
    "METADATA": f"Metadata-Version: 2.1\nName: llama_cpp_python\nVersion: {VERSION}\n",
    "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "RECORD": "",
}


def claiming(instructions):
    """A package that only says what it was built for."""
    said = "CPU : " + "".join(f"{name} = 1 | " for name in (*instructions, "OPENMP"))
    return f"llama_supports_gpu_offload = lambda: False\nllama_print_system_info = lambda: {said.encode()!r}\n"


def write_wheel(folder, code):
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / WHEEL, "w") as wheel:
        wheel.writestr("llama_cpp/__init__.py", code)
        for name, text in INFO.items():
            wheel.writestr(f"{STEM}.dist-info/{name}", text)


class Index(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        self.folder, self.url, self.paths = folder, f"http://127.0.0.1:{self.server_port}", []
        self.steps = folder / "steps"

    def offer_prebuilt(self, code=WORKING):
        write_wheel(self.folder / "whl" / plan.plan_for(plan.this_host()).variant / PACKAGE, code)

    def offer_source(self, code=WORKING):
        files = {f"info/{name}": text for name, text in INFO.items()}
        files["pyproject.toml"] = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        source = write_files(self.folder / STEM, files | {"backend.py": BACKEND.format(stem=STEM, wheel=WHEEL)})
        write_wheel(source, code)
        (self.folder / "simple" / PACKAGE).mkdir(parents=True, exist_ok=True)
        with tarfile.open(self.folder / "simple" / PACKAGE / f"{STEM}.tar.gz", "w:gz") as archive:
            archive.add(source, STEM)


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.paths.append(self.path)


def without_llama(hearth, folder):
    """Give `hearth` an environment of its own, with all of this one's packages but llama.cpp."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    for package in REAL.parents[1].iterdir():
        if not package.name.startswith("llama_cpp") and package.suffix != ".pth":
            (site / package.name).symlink_to(package)
    (site / "checkout.pth").write_text(str(CHECKOUT))
    script = folder / "bin/hearth"
    script.write_text(f"#!{folder}/bin/python\nfrom hearth.services.gateway.cli import main\nmain()\n")
    script.chmod(0o755)
    hearth.executable = str(script)
    return site


@contextlib.contextmanager
def running_index(hearth, folder):
    """pip knows no other index, and builds are kept in `folder`."""
    with Index(folder / "index") as index:
        index.folder.mkdir()
        index.site = without_llama(hearth, folder / "env")
        hearth.env = {name: value for name, value in hearth.env.items() if not name.startswith(("PIP_", "CMAKE_"))}
        hearth.env |= {
            "HEARTH_INFERENCE_WHEEL_INDEX": f"{index.url}/whl",
            "PIP_CONFIG_FILE": "/dev/null",
            "PIP_INDEX_URL": f"{index.url}/simple",
            "XDG_CACHE_HOME": str(folder / "cache"),
            "STAND_IN_STEPS": str(index.steps),
        }
        threading.Thread(target=index.serve_forever, args=(0.01,), daemon=True).start()
        yield index
        index.shutdown()
