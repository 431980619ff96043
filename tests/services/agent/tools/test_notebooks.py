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


def test_a_damaged_notebook_can_be_mended_step_by_step(workspace):
    workspace.write({"a.ipynb": f"<<<<<<< ours\n{notebook(*CELLS)}\n>>>>>>> theirs\n"})
    for marker in ("<<<<<<< ours", ">>>>>>> theirs"):
        workspace.ok("edit_file", path="a.ipynb", old=marker, operation="delete")
    assert workspace.read("a.ipynb") == notebook(*CELLS) + "\n"
