import os

import pytest
from PIL import Image

from tests.support.projects import SHOP
from tests.support.servers import VISION_MODEL
from tests.support.workspace import SECRET


def test_files_are_listed_found_and_searched_without_what_git_ignores(workspace):
    workspace.write(SHOP | {".gitignore": "build/\n", "build/tax.py": "VAT_RATE", ".env": f"VAT_RATE={SECRET}"})
    workspace.write({"shop/old.txt": "VAT_RATE café\r\n".encode("utf-16"), os.fsdecode(b"shop/\xff.txt"): "odd"})
    assert "shop/\n  __init__.py\n" in workspace.ok("tree")
    assert workspace.ok("glob", pattern="**/t*.py") == "shop/tax.py\ntests/test_accounts.py"
    assert workspace.ok("glob", pattern="{tax,README}.*") == "README.md\nshop/tax.py"
    assert workspace.ok("find_files", name="TAX") == f"shop/tax.py\t{len(SHOP['shop/tax.py'])} bytes"
    assert workspace.ok("grep", pattern="^vat_rate", ignore_case=True).split("\n") == [
        "shop/old.txt:1: VAT_RATE café",
        "shop/tax.py:1: VAT_RATE = 0.19",
    ]
    assert "literal: true" in workspace.refused("grep", pattern="add_vat(")
    assert workspace.ok("grep", pattern="add_vat(", literal=True, glob="t*.py").startswith("shop/tax.py:4")
    assert not workspace.asked


def test_grep_shows_the_lines_around_its_matches_once(workspace):
    workspace.write({"a.txt": "one\nhit\nthree\nhit\nfive\nsix\nseven\nhit\n", "b.txt": "hit\n"})
    assert workspace.ok("grep", pattern="hit", context=1).split("\n") == [
        *("a.txt-1- one", "a.txt:2: hit", "a.txt-3- three", "a.txt:4: hit", "a.txt-5- five", "--"),
        *("a.txt-7- seven", "a.txt:8: hit", "--", "b.txt:1: hit"),
    ]


def test_each_result_is_classed_with_a_hint(workspace):
    workspace.write({"long.txt": "line\n" * 10_000, "empty.txt": ""})
    os.mkfifo(workspace.root / "pipe")
    receipts = [workspace.call("read_file", path=name) for name in ("long.txt", "empty.txt", "pipe")]
    assert [(r.result, r.ok) for r in receipts] == [("long", True), ("empty", True), ("failure", False)]
    assert f"start: {len(receipts[0].output.splitlines()) + 1}" in receipts[0].hint
    assert workspace.ok("read_file", path="long.txt", start="9999") == "9999\tline\n10000\tline\n"


def test_code_is_outlined_searched_and_followed(workspace):
    workspace.write(SHOP)
    assert "method Basket.total_price" in workspace.ok("extract_symbols", path="shop/basket.py")
    assert workspace.ok("extract_context", path="shop/tax.py", line=6).startswith("4\tdef add_vat")
    assert "Did you mean add_vat" in workspace.refused("extract_context", path="shop/tax.py", symbol="addvat")
    assert "Add value-added tax" in workspace.ok("summarize_file", path="shop/tax.py")
    assert "Deployment" in workspace.ok("summarize_file", path="README.md")
    assert workspace.ok("search", query="add_vat").startswith("shop/tax.py:4-6")
    assert "Basket.total_price (caller)" in workspace.ok("graph", verb="callers", symbol="add_vat")
    assert "authenticate" in workspace.ok("entropy")
    assert "add_vat" in workspace.ok("repository_map")
    workspace.settings["permissions.deny"] = ["read_file(shop/tax.py)"]
    assert "value-added" not in workspace.ok("search", query="add_vat") + workspace.ok("repository_map") + workspace.ok(
        "grep", pattern="."
    )


def test_inspect(workspace):
    workspace.write(SHOP | {"package.json": "{}", "a.txt": b"caf\xe9\n"})
    assert "usual test command: npm test" in workspace.ok("inspect", topic="project")
    assert "files: 4" in workspace.ok("inspect", topic="directory", target="shop")
    assert "encoding: cp1252" in workspace.ok("inspect", topic="file", target="a.txt")
    assert f"system: {os.uname().sysname}" in workspace.ok("inspect", topic="hardware")
    assert "installed: " in (models := workspace.ok("inspect", topic="models"))
    assert models.count("smollm2-135m") == 2
    assert workspace.ok("inspect", topic="process", target=str(os.getpid())).startswith(f"{os.getpid()}: ")
    assert workspace.ok("inspect", topic="config", target="offline") == "offline: false"


def test_the_calculator_does_arithmetic_and_nothing_else(workspace):
    for expression, value in {"2^10 - 4×6": "1000", "0.1 + 0.2": "0.3", "round(sqrt(2) * pi, 2)": "4.44"}.items():
        assert workspace.ok("calculator", expression=expression) == value
    for expression, cause in {
        "__import__('os')": "not arithmetic",
        "(1).real": "not arithmetic",
        "1,000": "without commas",
        "9**9**9": "too large",
        "factorial(10**8)": "too large",
        "1/0": "by zero",
        "(-1)^0.5": "no real value",
    }.items():
        assert cause in workspace.refused("calculator", expression=expression)


@pytest.mark.parametrize(
    ("need", "tool"),
    [("rename a function", "rename_symbol"), ("commit", "git_commit"), ("arithmetic", "calculator"), ("move", "move")],
)
def test_tools_are_found_on_demand(workspace, need, tool):
    assert workspace.ok("tool_search", query=need).startswith(f"{tool}(")


def test_an_image_is_handed_to_a_vision_model(workspace):
    Image.new("RGB", (64, 64), "blue").save(workspace.root / "a.png")
    workspace.settings["model"] = str(VISION_MODEL)
    assert "blue" in workspace.ok("view_image", path="a.png", question="What colour is this?").lower()
