import asyncio
import contextlib
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from hearth.bus.messages.tools import RunTool
from hearth.services.agent.tools.lsp.places import characters_in, units_in
from tests.support.hearth_home import wait_for
from tests.support.projects import SHOP
from tests.support.workspace import SECRET

JEDI, RUFF = "python: jedi-language-server", "py: ruff server"
WIDE = "# add_vat is used below\r\nfrom shop import tax\r\nimport json\r\n\r\n"
WIDE += 'print("😀😀😀😀😀😀😀😀", tax.add_vat(1), json.dumps)\r\n'


def running(workspace):
    """What the agent has started for this workspace."""
    found = []
    for process in psutil.Process(workspace.agent).children(recursive=True):
        try:
            found += [process] if Path(process.cwd()) == workspace.root else []
        except psutil.Error:
            continue
    return found


@pytest.fixture
def editor(workspace):
    workspace.write(SHOP | {"wide name é.py": WIDE.encode("utf-16")})
    workspace.settings["lsp.servers"] = [RUFF, JEDI]
    workspace.call("calculator", expression="1")
    workspace.agent = workspace.hearth.services()["agent"]["pid"]
    return workspace


def shell_server(script):
    return [f"python: sh -c {shlex.quote(script)}"]


def test_real_servers_give_definitions_references_types_and_problems(editor):
    assert editor.ok("lsp_definition", path="shop/basket.py", symbol="add_vat") == "shop/tax.py:4 def add_vat(amount):"
    started = running(editor)
    assert editor.ok("lsp_definition", path="wide name é.py", symbol="add_vat").startswith("shop/tax.py:4")
    assert editor.ok("lsp_definition", path="shop/basket.py", line=14, column=17).startswith("shop/tax.py:4")
    assert "json/__init__.py" in editor.ok("lsp_definition", path="wide name é.py", symbol="json.dumps", line=5)
    assert "Add value-added tax" in editor.ok("lsp_hover", path="shop/basket.py", symbol="add_vat", line=14)

    editor.write({"shop/gift.py": "from shop.tax import add_vat\n", "private/a.py": "from shop.tax import add_vat\n"})
    places = [
        line.split()[0] for line in editor.ok("lsp_references", path="shop/tax.py", symbol="add_vat").splitlines()
    ]
    assert {"shop/basket.py:3", "shop/basket.py:14", "shop/gift.py:1", "private/a.py:1", "shop/tax.py:4"} <= set(places)

    assert editor.ok("lsp_diagnostics", path="shop/tax.py") == "No problems were found in shop/tax.py."
    editor.write({"shop/tax.py": 'x = "😀" + missing\n'})
    assert "shop/tax.py:1:11 error: Undefined name `missing`" in editor.ok("lsp_diagnostics", path="shop/tax.py")
    editor.write({"shop/tax.py": "def add_vat(:\n"})
    assert "SyntaxError" in editor.ok("lsp_diagnostics", path="shop/tax.py")
    assert started[0] in running(editor)
    assert editor.asked == []

    editor.write({"shop/tax.py": SHOP["shop/tax.py"]})
    for process in running(editor):
        with contextlib.suppress(psutil.NoSuchProcess):  # a child may have gone with its parent
            process.kill()
    wait_for(lambda: not running(editor))
    editor.settings |= {"permissions.deny": ["read_file(private/)"], "lsp.servers": [JEDI], "lsp.idle_seconds": 0.5}
    found = editor.ok("lsp_references", path="shop/tax.py", symbol="add_vat")
    assert ("shop/gift.py" in found, "private" in found) == (True, False)
    wait_for(lambda: not running(editor))


def test_columns_are_converted_for_a_server_that_counts_in_utf16():
    assert (units_in("é😀 "), characters_in("é😀 x", 4)) == (4, 3)


def test_a_wrong_call_or_set_up_is_explained(editor):
    assert "not in shop/tax.py" in editor.refused("lsp_hover", path="shop/tax.py", symbol="vat")
    assert "only 7 lines" in editor.refused("lsp_hover", path="shop/tax.py", symbol="add_vat", line=99)
    assert '"markdown: COMMAND"' in editor.refused("lsp_diagnostics", path="README.md")
    for servers, words in {
        (): "not set up",
        ("jedi-language-server",): "not LANGUAGES: COMMAND",
        ("python: no-such-server",): "not on your PATH",
        (*shell_server("echo 'unknown flag' >&2"),): "It said: unknown flag",
    }.items():
        editor.settings["lsp.servers"] = servers
        assert words in editor.refused("lsp_diagnostics", path="shop/tax.py")


async def test_a_server_that_hangs_is_given_up_and_ended(editor):
    editor.settings |= {"lsp.servers": shell_server("echo noise; sleep 600"), "lsp.timeout_seconds": 0.3}
    request = RunTool("lsp_diagnostics", {"path": "shop/tax.py"})
    assert "did not answer in 0.3 s" in (await editor.send(request)).error
    editor.settings["lsp.timeout_seconds"] = 600
    call = asyncio.create_task(editor.send(request))
    await asyncio.to_thread(wait_for, lambda: running(editor))
    call.cancel()
    await asyncio.to_thread(wait_for, lambda: not running(editor))


def test_a_server_is_confined_or_else_asked_about(editor):
    editor.write({".env": SECRET})
    editor.settings["tools.sandbox"] = "seatbelt" if sys.platform == "darwin" else "bubblewrap"
    editor.settings["lsp.servers"] = shell_server("exec >&2; touch made; cat .env ~/.ssh/*; echo $SHOP_API_KEY tried")
    said = editor.refused("lsp_diagnostics", path="shop/tax.py")
    assert ("tried" in said, SECRET in said, (editor.root / "made").exists()) == (True, False, False)
    editor.settings["tools.sandbox"] = "none"
    assert editor.call("lsp_diagnostics", answer="no", path="shop/tax.py").code == "declined"
    assert not (editor.root / "made").exists()
