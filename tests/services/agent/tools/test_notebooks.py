import json

import pytest


def notebook(*sources, indent=1):
    output = {"output_type": "stream", "name": "stdout", "text": ["return total\n"]}
    cells = [
        {"cell_type": "code", "execution_count": 1, "metadata": {"source": "me"}, "outputs": [output], "source": source}
        for source in sources
    ]
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(whole, indent=indent, ensure_ascii=False)


CELLS = (["%time x = 1"], ["def f(total):\n", "    return total"])


@pytest.mark.parametrize("indent", [1, 4])
def test_a_cell_is_edited_as_plain_code_and_the_rest_stays(workspace, indent):
    workspace.write({"a.ipynb": notebook(*CELLS, indent=indent)})
    workspace.ok("edit_file", path="a.ipynb", old="):\n\treturn total", new='):\n\tprint("é\\n")\n\treturn total')
    workspace.ok("edit_file", path="a.ipynb", old="return total", new="return -total")
    changed = ["def f(total):\n", '    print("é\\n")\n', "    return -total"]
    assert workspace.read("a.ipynb") == notebook(CELLS[0], changed, indent=indent)


def test_the_json_can_be_edited_too_but_never_to_an_invalid_notebook(workspace):
    text = notebook(*CELLS, "y = 1")
    workspace.write({"a.ipynb": text})
    for cause, arguments in {
        "cells 1 and 3": {"old": "= 1", "new": "= 2"},
        "syntax of a cell": {"old": "y = 1", "new": 'y = \\"a\\"'},
        "no valid notebook (Expecting": {"old": '"nbformat": 4,', "new": '"nbformat": 4', "check_syntax": False},
        "'sells' was unexpected": {"old": '"cells"', "new": '"sells"'},
        "no known version": {"old": '"nbformat": 4', "new": '"nbformat": "x"'},
    }.items():
        assert cause in workspace.refused("edit_file", path="a.ipynb", **arguments)
    assert "no valid notebook" in workspace.refused("write_file", path="b.ipynb", content="x = 1\n")
    workspace.ok("edit_file", path="a.ipynb", old='"%time x = 1"', new='"x = 3"')
    assert workspace.read("a.ipynb") == text.replace("%time x = 1", "x = 3")


@pytest.mark.parametrize("indent", [1, None])
def test_a_notebook_is_searched_graphed_and_edited_by_symbol(workspace, indent):
    cells = [["!pip list\n", "from lib import load"], ["def mean(rows):\n", "    return load(rows)"], ["mean([])"]]
    workspace.write({"lib.py": "def load(rows): ...\n", "a.ipynb": notebook(*cells, indent=indent)})
    assert "def mean(rows):\n    return load(rows)" in workspace.ok("search", query="mean")
    start = int(workspace.ok("graph", verb="callers", symbol="load").partition("-")[0].removeprefix("a.ipynb:"))
    assert indent is None or "def mean" in workspace.read("a.ipynb").split("\n")[start - 1]
    assert "syntax of a cell" in workspace.refused("replace_symbol", path="a.ipynb", symbol="mean", code="def (")
    workspace.ok("replace_symbol", path="a.ipynb", symbol="mean", code='def mean(rows):\n    x = "é"\n\n    return x')
    cells[1] = ["def mean(rows):\n", '    x = "é"\n', "\n", "    return x"]
    assert json.loads(workspace.read("a.ipynb")) == json.loads(notebook(*cells))


def test_a_damaged_notebook_can_be_mended_step_by_step(workspace):
    workspace.write({"a.ipynb": f"<<<<<<< ours\n{notebook(*CELLS)}\n>>>>>>> theirs\n"})
    for marker in ("<<<<<<< ours", ">>>>>>> theirs"):
        workspace.ok("edit_file", path="a.ipynb", old=marker, operation="delete")
    assert workspace.read("a.ipynb") == notebook(*CELLS) + "\n"
