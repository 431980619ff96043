import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearth.services.agent.tools.document import Document
from hearth.services.agent.tools.patches import parse_patch, patched
from hearth.services.agent.tools.saving import diff_of
from tests.support.workspace import everything_in

CODE = "# café\ndef f():\n    return 1\n"
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "unmarked utf-16": lambda text: text.encode("utf-16-le"),
    "cp1252": lambda text: text.encode("cp1252"),
    "mixed ends": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "no last end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_edit_keeps_the_encoding_the_line_ends_and_the_mode(workspace, form):
    name = "my $dir/-ü [1].py"
    workspace.write({name: FORMS[form](CODE)})
    (workspace.root / name).chmod(0o775)
    workspace.ok("edit_file", path=name, old="f():\n    return 1", new="f():\n    x = 'é'\n    return x")
    assert (workspace.root / name).read_bytes() == FORMS[form]("# café\ndef f():\n    x = 'é'\n    return x\n")
    assert (workspace.root / name).stat().st_mode & 0o777 == 0o775


NESTED = "top:\n>if a:\n>>one\n>end\n"  # a > is one level


@pytest.mark.parametrize(("own", "quoted"), [("\t", "    "), ("\t", "  "), ("    ", "\t"), ("  ", "    ")])
def test_an_edit_that_is_quoted_with_other_indentation_is_made_in_the_files_own(workspace, own, quoted):
    for old, new in (
        (">if a:\n>>one\n>end", ">if a:\n>>if b:\n>>>two\n>end"),
        ("if a:\n>>one\n>end\n", "if a:\n>>if b:\n>>>two\n>end\n"),
        ("if a:\n>one\nend", "if a:\n>if b:\n>>two\nend"),
        ("\n>>one\n", "\n>>if b:\n>>>two\n"),
    ):
        workspace.write({"a.txt": NESTED.replace(">", own)})
        workspace.ok("edit_file", path="a.txt", old=old.replace(">", quoted), new=new.replace(">", quoted))
        assert (workspace.root / "a.txt").read_text() == "top:\n>if a:\n>>if b:\n>>>two\n>end\n".replace(">", own), old


def test_inserted_lines_take_the_files_indentation_too(workspace):
    workspace.write({"Makefile": "all:\n\tcc a.c\n"})
    workspace.ok("edit_file", path="Makefile", operation="insert_after", old="    cc a.c", new="    ./a.out")
    assert (workspace.root / "Makefile").read_text() == "all:\n\tcc a.c\n\t./a.out\n"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("\tif a:\n\t\tone\n\tif a:\n\t\tone\n", "more than once in a.txt, at lines 1 and 3"),
        ("\tif a:\n\tone\n", "at line 1 of a.txt, but indented differently"),
    ],
)
def test_other_indentation_matches_only_one_place_of_the_same_shape(workspace, text, error):
    workspace.write({"a.txt": text})
    receipt = workspace.call("edit_file", path="a.txt", old="    if a:\n        one", new="    two")
    assert (error in receipt.error, (workspace.root / "a.txt").read_text()) == (True, text)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"operation": "insert_before", "old": "wo", "new": "x"}, "one\nx\ntwo\nthree"),
        ({"operation": "insert_after", "old": "one\n", "new": "x\n"}, "one\nx\ntwo\nthree"),
        ({"operation": "delete", "old": "two"}, "one\nthree"),
        ({"operation": "delete", "old": "tw"}, "one\no\nthree"),
        ({"operation": "append", "new": "x"}, "one\ntwo\nthree\nx\n"),
        ({"operation": "prepend", "new": "x"}, "x\none\ntwo\nthree"),
    ],
)
def test_each_operation(workspace, arguments, expected):
    workspace.write({"a.txt": "one\ntwo\nthree"})
    workspace.ok("edit_file", path="a.txt", **arguments)
    assert workspace.read("a.txt") == expected


def test_a_bad_edit_names_its_cause_and_changes_nothing(workspace):
    workspace.write(
        {"a.py": "x = 1\ny = 1\n", "a.js": "f(1);\n", "a.json": "[1]", "old.txt": b"caf\xe9\n", "b.bin": b"\0\1\2"}
    )
    before = everything_in(workspace.root)
    for cause, arguments in {
        "lines 1 and 2": {"path": "a.py", "old": "= 1", "new": "= 2"},
        "closest is line 2": {"path": "a.py", "old": "y = 11", "new": ""},
        "syntax of a.py (line 2": {"path": "a.py", "old": "y", "new": "  y"},
        "syntax of a.js": {"path": "a.js", "old": ")", "new": ""},
        "syntax of a.json": {"path": "a.json", "old": "1", "new": "1,"},
        "saved as cp1252": {"path": "old.txt", "old": "caf", "new": "☕"},
        "not text": {"path": "b.bin", "old": "a", "new": "b"},
        "Did you mean a.py": {"path": "aa.py", "old": "a", "new": "b"},
        "replace needs `new`": {"path": "a.py", "old": "x = 1"},
        "Expected `str`, got `null`": {"path": "a.py", "old": "x = 1", "new": None},
        "Did you mean 'path'": {"pth": "a.py"},
        "Use one of append, delete": {"path": "a.py", "operation": "swap"},
        "Expected `str`": {"path": ["a.py"]},
    }.items():
        assert cause in workspace.refused("edit_file", **arguments)
    assert everything_in(workspace.root) == before
    assert not workspace.asked


def test_a_file_is_not_replaced_unread_or_edited_when_stale(workspace):
    workspace.write({"a.txt": "one\n"})
    assert "has not been read" in workspace.refused("write_file", path="a.txt", content="new\n")
    workspace.ok("read_file", path="a.txt")
    workspace.write({"a.txt": "one\nmine\n"})
    assert "changed since it was read" in workspace.refused("edit_file", path="a.txt", old="one", new="two")
    workspace.ok("read_file", path="a.txt")
    workspace.ok("edit_file", path="a.txt", old="one", new="two")
    workspace.ok("write_file", path="a.txt", content="new\n")

    def save_meanwhile(_question):
        workspace.write({"a.txt": "typed meanwhile\n"})

    assert "while the edit was waiting" in workspace.refused(
        "edit_file", answer=save_meanwhile, path="a.txt", old="new", new=""
    )
    assert workspace.read("a.txt") == "typed meanwhile\n"


def test_a_symbol_is_replaced_at_its_indentation(workspace):
    workspace.write(
        {"a.py": "class A:\n    @property\n    def f(self):\n        return 1\n\n\nclass B:\n    def f(self): ...\n"}
    )
    assert "A.f:2, B.f:8" in workspace.refused("replace_symbol", path="a.py", symbol="f", code="")
    workspace.ok("replace_symbol", path="a.py", symbol="A.f", code='def f(self):\n    return """a\nb"""\n')
    assert workspace.read("a.py").startswith(
        'class A:\n    @property\n    def f(self):\n        return """a\nb"""\n\n\nclass B'
    )


def test_a_patch_from_git_applies_whole_or_not_at_all(workspace):
    workspace.write({"ü b.txt": "1\n2\n3\n", "gone.txt": "bye\n"})
    workspace.commit_all()
    workspace.write({"ü b.txt": "1\ntwo\n3", "new/c.txt": "hello\n"})
    (workspace.root / "gone.txt").unlink()
    workspace.git("add", ".")
    patch, wanted = workspace.git("diff", "--cached"), everything_in(workspace.root, [workspace.root / ".git"])
    workspace.git("reset", "--hard")
    assert "Hunk 1 does not fit" in workspace.refused("apply_patch", patch=patch.replace("\n-2", "\n-9"))
    assert workspace.git("status", "--short") == ""
    workspace.ok("apply_patch", patch=patch)
    assert everything_in(workspace.root, [workspace.root / ".git"]) == wanted


TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- x\n", "é\n", "c"]), max_size=25).map("".join)


@given(TEXTS, TEXTS)
def test_the_diff_that_is_shown_is_the_change_that_is_made(old, new):
    if old != new:
        assert patched("f", old, parse_patch(diff_of("f", old, new))[0].hunks) == new


@given(st.lists(st.sampled_from([b"a", b"\r\n", b"\n", b"\r", b"\xe9", b"\x81", "é".encode()])).map(b"".join))
def test_an_untouched_document_is_saved_byte_for_byte(data):
    document = Document("f", data)
    assert document.encoded(document.text) == data


def test_moving_and_making_folders(workspace):
    workspace.write({"a.txt": "a", "b.txt": "b"})
    workspace.ok("make_folder", path="x/y")
    workspace.ok("move", source="a.txt", destination="x/y")
    assert "exists already" in workspace.refused("move", source="b.txt", destination="x/y/a.txt")
    assert "into itself" in workspace.refused("move", source="x", destination="x/y")
    assert (workspace.read("x/y/a.txt"), workspace.read("b.txt")) == ("a", "b")


def test_a_changed_line_keeps_its_own_end_among_mixed_ones():
    assert Document("f", b"a\nb\r\nc\n").encoded("a\nB\nc\nd\n") == b"a\nB\r\nc\nd\n"
