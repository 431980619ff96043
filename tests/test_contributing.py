"""Follows docs/contributing.md in an installed copy of Hearth."""

import re
import subprocess
from pathlib import Path

from tests.support.hearth_home import CHECKOUT, write_files
from tests.support.manual import files_of
from tests.support.wheel import install_wheel

PAGE = (CHECKOUT / "docs/contributing.md").read_text()
GREETING = """
import argparse
from hearth.bus.messages.greeter import Greet
from hearth.services.gateway.invocation import Invocation

flags = argparse.Namespace(yes=False, model=None, offline=None, tier=None, thinking=None)
print(Invocation(flags).run(lambda bus: bus.call(Greet("you"))))
"""


def test_a_service_a_tool_and_a_language_are_added_as_the_page_says(hearth, tmp_path):
    source = install_wheel(hearth, tmp_path / "dist")
    write_files(source, files_of("contributing.md") | {"services/greeter/__init__.py": ""})
    service, language = re.findall(r"^(?:Row|Language)\(.*", PAGE, re.MULTILINE)
    for path, after, line in (
        ("supervisor/table.py", "TABLE = (\n", service),
        ("configs/settings.py", "class Services(Struct, frozen=True):\n", "    greeter: bool"),
        ("configs/defaults.toml", "[services]\n", "greeter = true"),
        ("services/agent/tools/catalog.py", '_MODULES = """', "reversing"),
        ("services/lib/syntax/languages/__init__.py", "LANGUAGES = (\n", language),
    ):
        (source / path).write_text((source / path).read_text().replace(after, f"{after}{line}\n"))

    project = write_files(tmp_path / "project", {"a.awkward": "inner() { true; }\nouter() { inner; }\n"})
    command = [Path(hearth.executable).with_name("python"), "-c", GREETING]
    assert subprocess.check_output(command, env=hearth.env, cwd=project, text=True) == f"Hello, you, in {project}\n"
    assert hearth.json("-C", project, "tool", "reverse", '{"text": "abc"}')["output"] == "cba"
    (caller,) = hearth.json("-C", project, "graph", "callers", "inner")["hits"]
    assert caller["symbol"].endswith("outer")
