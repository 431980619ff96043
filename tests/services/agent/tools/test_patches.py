import os
import random
from itertools import pairwise

import pytest

from hearth.services.agent.tools.comparing import LineMatcher
from hearth.services.agent.tools.patches import parse_patch, patched
from hearth.services.agent.tools.transaction import Write, write_all
from hearth.services.gateway.fronts.acp.diffs import diff_contents
from hearth.services.gateway.render import diffs
from hearth.services.lib.loose_json import loosely
from tests.support.workspace import everything_in

LONG = "".join(f"line {number}\n" for number in range(20))
ODD = 'sp ace/"ü"\tb/x.txt'
CHANGE = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+two\n"


def tree(workspace):
    return everything_in(workspace.root, [workspace.root / ".git"])


@pytest.mark.parametrize("command", [["show"], ["format-patch", "--stdout", "-1"], ["show", "--no-prefix"]])
def test_every_kind_of_change_that_git_writes_is_applied(workspace, command):
    root = workspace.root
    before = {"moved.txt": LONG, "kept.txt": LONG.upper(), "logo.png": b"\x89PNG\0\0\1", "run me.sh": "ls\n"}
    workspace.write(before | {"empty": "", "was a file": "x\n", ODD: "odd\n", "bom.txt": "\ufeffa\r\nb\r\n".encode()})
    workspace.commit_all()
    for name in ("moved.txt", "logo.png", "empty", "was a file"):
        (root / name).unlink()
    workspace.write({"to/ü.txt": LONG + "more\n", "copy.txt": LONG.upper(), "kept.txt": LONG.upper() + "-- \n"})
    workspace.write({"img/logo.png": before["logo.png"], "was a file/y": "y", ODD: "even\n", "new.sh": "pwd\n"})
    workspace.write({"bom.txt": "\ufeffA\r\nb\r\n".encode(), "my pkg/__init__.py": ""})
    for name in ("run me.sh", "new.sh"):
        (root / name).chmod(0o755)
    workspace.git("add", ".")
    workspace.git("commit", "-m", "Change\n\n- this\n+ that")
    patch, wanted = workspace.git(*command, "-C"), tree(workspace)
    assert all(word in patch for word in ("rename from", "copy from", "new mode", "new file mode 100755"))
    workspace.git("reset", "--hard", "HEAD~")
    start = tree(workspace)

    assert "does not fit" in workspace.refused("apply_patch", patch=patch.replace("\n-odd", "\n-other"))
    assert tree(workspace) == start
    shown = workspace.ok("apply_patch", patch=patch)
    assert tree(workspace) == wanted
    rows = [row.text for row in diffs.rows(workspace.asked[-1].detail)]
    assert {"renamed from logo.png", "copied from kept.txt", "mode 100755", "deleted"} <= set(rows)
    assert diff_contents(shown, root) == []  # an editor's view of a diff has no renames, so it gets the text
    workspace.undo()
    assert tree(workspace) == start


def test_two_files_swap_names_and_keep_their_other_links(workspace):
    workspace.write({"a": "A\n", "b": "B\n"})
    os.link(workspace.root / "a", workspace.root / "link")
    renames = (f"diff --git a/{old} b/{new}\nrename from {old}\nrename to {new}\n" for old, new in ("ab", "ba"))
    workspace.ok("apply_patch", patch="".join(renames))
    assert (workspace.read("a"), workspace.read("b")) == ("B\n", "A\n")
    assert (workspace.root / "b").samefile(workspace.root / "link")


def test_a_part_that_cannot_be_applied_refuses_the_whole_patch(workspace):
    workspace.write({"a.txt": "one\n", "b.txt": "b\n", "c.txt": "c\n", "crlf.txt": b"x\r\n", ".env": "A=1\n"})
    (workspace.root / "link").symlink_to("b.txt")
    os.link(workspace.root / "a.txt", workspace.root / "twin.txt")
    before = tree(workspace)
    for cause, part in {
        "binary change": "diff --git a/x b/x\nnew file mode 100644\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n",
        "no change to a text file": "diff -r a/x b/x\nBinary files a/x and b/x differ\n",
        "link change": "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+a.txt\n",
        "submodule change": "diff --git a/m b/m\nindex 1..2 160000\n--- a/m\n+++ b/m\n@@ -1 +1 @@\n-1\n+2\n",
        "symbolic link": "--- a/link\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\n",
        "c.txt exists already": "diff --git a/b.txt b/c.txt\nrename from b.txt\nrename to c.txt\n",
        "and also changed": "diff --git a/a.txt b/d\nrename from a.txt\nrename to d\n",
        "credentials": "diff --git a/.env b/d\ncopy from .env\ncopy to d\n",
        "outside the workspace": "diff --git a/b.txt b/../d\nrename from b.txt\nrename to ../d\n",
        "lines that the patch lacks": "diff --git a/b.txt b/b.txt\ndeleted file mode 100644\n",
        "the mode 104755": "diff --git a/b.txt b/b.txt\nold mode 100644\nnew mode 104755\n",
        "line ends": "--- a/crlf.txt\n+++ b/crlf.txt\n@@ -1 +1 @@\n-x\r\n+x\n",
        "are one file": "--- a/twin.txt\n+++ b/twin.txt\n@@ -1 +1 @@\n-one\n+three\n",
        "Line 6 of the patch does not start": "```\n+three\n",
        "b.txt": "--- /dev/null\n+++ b/b.txt/d\n@@ -0,0 +1 @@\n+d\n",
    }.items():
        assert cause in workspace.refused("apply_patch", patch=CHANGE + part)
        assert tree(workspace) == before, cause


@pytest.mark.parametrize(
    "patch",
    [
        "--- a/f\n+++ b/f\n@@ -70,9 +1,2 @@\n a\n\n-b\n+B\n",
        "--- f\n+++ f\n@@ -3 +3 @@\n-b\n+B\n c\n",
        "Here it is:\n```diff\n--- a/f\n+++ b/f\n@@ ... @@\n-b\n+B\n```\nIt has:\n- a capital\n",
        "diff --git a/g b/g\n--- a/f\t2020-01-01\r\n+++ b/f\t2020-01-02\r\n@@\r\n-b  \r\n+B\r\n",
        "diff --git i/f w/f\n@@ -3 +3 @@\n-b\n+B\n\n\n--- a/g\n+++ b/g\n@@ -1,5 +1,5 @@\n-x\n+y\n",
    ],
)
def test_a_patch_as_a_model_writes_it_applies(patch):
    file = parse_patch(patch)[0]
    assert (file.path, patched("f", "a\n\nb\nc\n", file.hunks)) == ("f", "a\n\nB\nc\n")


def test_a_write_that_fails_takes_back_those_before_it(tmp_path):
    for name in ("changed", "linked", "moved", "deleted", "in the way"):
        (tmp_path / name).write_text(name)
    os.link(tmp_path / "linked", tmp_path / "other name")
    before, inode = everything_in(tmp_path), (tmp_path / "deleted").stat().st_ino
    writes = [
        Write(tmp_path / "changed", b"new", executable=True),
        Write(tmp_path / "linked", b"new"),
        Write(tmp_path / "a/b/moved", b"new", tmp_path / "moved"),
        Write(tmp_path / "deleted", None),
        Write(tmp_path / "c/made", b"new"),
        Write(tmp_path / "in the way/made", b"new"),
    ]
    with pytest.raises(FileExistsError):
        write_all(writes)
    assert (everything_in(tmp_path), (tmp_path / "deleted").stat().st_ino) == (before, inode)


def test_an_edit_reaches_every_hard_link_and_says_so(workspace):
    workspace.write({"a.txt": "a long line\n"})
    os.link(workspace.root / "a.txt", workspace.root / "b.txt")
    receipt = workspace.call("edit_file", path="a.txt", old="a long line", new="short")
    assert (workspace.read("b.txt"), "2 hard links" in receipt.notices[0]) == ("short\n", True)


def test_a_file_keeps_its_owner_and_mode_and_gets_a_new_time(tmp_path):
    file = tmp_path / "a"
    file.write_text("old")
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), max([os.getegid(), *os.getgroups()]))
    os.chown(file, *owner)
    file.chmod(0o640)
    os.utime(file, (1, 1))
    write_all([Write(file, b"new", executable=True)])
    now = file.stat()
    assert (now.st_uid, now.st_gid, now.st_mode & 0o777, now.st_mtime > 1) == (*owner, 0o750, True)


def test_a_stale_read_refuses_every_kind_of_write(workspace):
    workspace.write({"a.py": "def f(): ...\n"})
    workspace.ok("read_file", path="a.py")
    workspace.write({"a.py": "def f(): ...\nmine = 1\n"})
    for tool, arguments in (
        ("write_file", {"path": "a.py", "content": "", "overwrite": True}),
        ("replace_symbol", {"path": "a.py", "symbol": "f", "code": ""}),
        ("apply_patch", {"patch": "--- a/a.py\n+++ b/a.py\n@@ -0,0 +1 @@\n+x = 1\n"}),
        ("apply_patch", {"patch": "diff --git a/a.py b/b.py\nrename from a.py\nrename to b.py\n"}),
    ):
        assert "changed since it was read" in workspace.refused(tool, **arguments)


def test_json_with_a_missing_value_is_not_mended_to_an_empty_one():
    assert loosely('{"old": "a", "new": }') is None
    assert loosely('{"old": "a: }", "new": "",}') == {"old": "a: }", "new": ""}


def test_a_long_comparison_is_true_and_finds_a_moved_block():
    old = [f"row {number}\n" for number in range(30_000)]
    moved = [*old[:100], *old[14_990:15_010], *old[100:14_990], *old[15_010:-1]]
    chance = random.Random(0)
    few, others = (chance.choices("abc", k=size) for size in (9000, 12_000))
    for before, after, least in ((old, moved, 29_979), (old, old[::2], 15_000), (old, [], 0), (few, others, 6000)):
        runs = LineMatcher(before, after).get_matching_blocks()
        assert all(before[a : a + size] == after[b : b + size] for a, b, size in runs)
        assert all(x.a + x.size <= y.a and x.b + x.size <= y.b for x, y in pairwise(runs))
        assert sum(run.size for run in runs) >= least
