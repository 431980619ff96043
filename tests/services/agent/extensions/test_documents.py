"""The extensions that are Markdown."""

import pytest

from hearth.configs.errors import UsageError
from hearth.services.agent.extensions import commands, documents
from hearth.services.agent.safety.discovery import Discovery
from tests.support.hearth_home import write_files
from tests.support.manual import example


@pytest.fixture
def shelf(hearth, shop):
    def with_files(files, **settings):
        return Discovery(hearth.context(write_files(shop, files), **settings), hearth.home)

    return with_files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_manuals_command_however_it_is_saved(shelf, encoding):
    files = {name: f"{text}Café".replace("\n", "\r\n").encode(encoding) for name, text in example("explain.md").items()}
    assert commands.expand(shelf(files), "explain", 'Cart "a hire"') == "Explain what Cart does, for a hire.\nCafé"
    with pytest.raises(UsageError, match="Write /explain SYMBOL READER"):
        commands.expand(shelf({}), "explain", "Cart")
    with pytest.raises(UsageError, match="Did you mean /explain"):
        commands.expand(shelf({}), "explian", "")


@pytest.mark.parametrize(
    ("text", "arguments", "expanded"),
    [
        ("Fix $ARGUMENTS.", "it's  $1 \\1", "Fix it's  $1 \\1."),
        ("Fix it.", "now  please", "Fix it.\n\nnow  please"),
        ("Fix $1.", "C:\\a.py don't wait", "Fix C:\\a.py.\n\ndon't wait"),
        ("It costs $10 or $2.50; awk '\\$1'", "", "It costs $10 or $2.50; awk '$1'"),
    ],
)
def test_arguments_stay_text_and_none_is_lost(shelf, text, arguments, expanded):
    assert commands.expand(shelf({".agents/commands/git/Fix.MD": text}), "git:fix", arguments) == expanded


def test_a_repository_cannot_take_over_a_command_of_the_users(shelf, hearth):
    write_files(hearth.folder, {"commands/fix.md": "Mine."})
    assert commands.expand(shelf({".hearth/commands/fix.md": "Theirs."}), "fix", "") == "Mine."


def test_skills_are_read_as_people_write_them_and_the_broken_are_named(shelf, shop, tmp_path):
    fronts = {
        "folded": "description: >-\n  Two\n  lines\nmetadata:\n  description: no",
        "colon": "description: Use when: asked\nallowed-tools: [a] [b]",
        "quoted": 'description: "Say \\"hi\\""',
        "silent": "name: silent",
        "unwanted": "description: Off",
    }
    files = {f".agents/skills/{name}/SKILL.md": f"---\n{front}\n---\nDo it." for name, front in fronts.items()}
    files |= {".agents/skills/binary/SKILL.md": bytes(100), ".agents/skills/huge/SKILL.md": "a" * 300_000}
    write_files(
        tmp_path, {"diary.md": "---\ndescription: Private\n---\nDear diary", "project/.agents/skills/link/a": ""}
    )
    (shop / ".agents/skills/link/SKILL.md").symlink_to(tmp_path / "diary.md")
    warnings = []
    found = documents.load(shelf(files, **{"extensions.disabled": ["skill:unw*"]}), "skill", warnings.append)
    described = {name: skill.description for name, skill in found.items()}
    assert described == {"colon": "Use when: asked", "folded": "Two lines", "quoted": 'Say "hi"'}
    assert [text.split()[2] for text in warnings] == ["binary", "huge", "link", "silent"]


def test_a_skills_own_files_can_be_loaded_and_no_other(workspace):
    folder = ".hearth/skills/release-notes"
    workspace.write(
        example("SKILL.md") | {f"{folder}/forms/short.txt": "Short form", f"{folder}/.env": "A=b", "b.txt": ""}
    )
    assert workspace.ok("load_skill", name="release-notes").endswith(f"files (in {folder}): forms/short.txt")
    assert workspace.ok("load_skill", name="release-notes", file="forms/short.txt") == "Short form"
    for file in ("../../../b.txt", ".env", str(workspace.home / "notes.txt")):
        assert "Blocked" in workspace.refused("load_skill", name="release-notes", file=file)
    assert {"default", "concise", "release-notes"} <= workspace.listed("persona", "skill").keys()
