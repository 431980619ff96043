"""The seam for a turn engine: several calls as one turn."""

import contextlib

from hearth.bus import launcher
from hearth.bus.call import Call
from hearth.bus.contract import Context
from hearth.bus.messages.tools import Undo
from hearth.services.agent.tools.toolbox import Toolbox


@contextlib.asynccontextmanager
async def turn(workspace):
    usual = workspace.hearth.context(workspace.root, **{"permissions.allow": ["*"]})
    context = Context(usual.workspace, usual.settings, usual.models, str(workspace.home), workspace.env)
    with (
        contextlib.closing(await launcher.connect(workspace.hearth.launch())) as connection,
        Toolbox(Call(connection, 0, context), workspace.hearth.home) as toolbox,
    ):
        yield toolbox


async def test_a_loaded_tool_is_offered_after_the_core(workspace):
    async with turn(workspace) as toolbox:
        core = toolbox.specs()
        await toolbox.run("tool_search", {"query": "git_commit"})
        await toolbox.run("tool_search", {"query": "weather"})
        assert toolbox.specs()[: len(core)] == core
        assert [spec.name for spec in toolbox.specs()[len(core) :]] == ["git_commit"]
        assert toolbox.specs()[-1].schema["required"] == ["message"]


async def test_undo_takes_back_a_whole_turn_but_not_an_edit_made_between_its_calls(workspace):
    workspace.write({"shared.txt": "start\n"})
    async with turn(workspace) as toolbox:
        await toolbox.run("write_file", {"path": "pkg/a.py", "content": "print(1)\n"})
        await toolbox.run("shell", {"command": "python3 pkg/a.py | tee out.txt shared.txt"})
        assert workspace.read("out.txt") == "1\n"
        workspace.write({"shared.txt": "mine\n"})
        await toolbox.run("edit_file", {"path": "shared.txt", "old": "mine", "new": "theirs"})
    undone = await workspace.send(Undo())
    assert (undone.removed, undone.kept) == (["out.txt", "pkg", "pkg/a.py"], ["shared.txt"])
    assert workspace.read("shared.txt") == "mine\n"
