"""Plan-then-execute. The model is scripted, to force the paths that a real one takes only now and then."""

import subprocess
import sys

from hearth.bus.messages.agent import Notice, Planned, StateChanged
from tests.support.scripted_model import code

FILLER = "".join(f"def helper_{n}(x):\n    return x + {n}\n\n\n" for n in range(150))
BUGGY = {
    "geometry.py": "def perimeter(w, h):\n    return w + h\n",
    "test_geometry.py": "from geometry import perimeter\n\n\ndef test_it():\n    assert perimeter(20, 3) == 46\n",
}


def test_a_new_project_is_made_committed_reported_and_undone(planned):
    planned.model.says(code("def root(x):\n    return math.sqrt(x)\n\nprint(root(input()))"))
    ask = "Create a folder kit with roots.py, which has a function root(x). Run git init there, and commit."
    done = planned.hearth.json("-C", planned.root, "-p", ask, "--yes")
    assert planned.read("kit/roots.py") == "import math\n\n\ndef root(x):\n    return math.sqrt(x)\n"
    assert planned.sh("git -C kit log --format=%s --name-only").split("\n") == ["Add roots.py", "", "roots.py"]
    assert "Created kit/roots.py." in done["answer"]
    assert {"tool": "write_file", "ok": True} in done["tool_calls"]
    assert "git" not in planned.model.prompts[0]
    planned.hearth.run("-C", planned.root, "undo")
    assert not (planned.root / "kit/roots.py").exists()


def test_without_a_terminal_or_yes_nothing_changes_and_the_task_exits_1(planned):
    planned.model.says(code("x = 1"))
    done = planned.hearth.json("-C", planned.root, "-p", "Create a.py that sets x to 1", status=1)
    assert "Not done: write_file was not approved" in done["answer"]
    assert "No file was changed." in done["answer"]
    assert list(planned.root.iterdir()) == []


def test_one_function_of_a_long_file_is_shown_and_spliced_in_and_the_file_keeps_its_form(planned):
    method = "class Till:\n    @staticmethod\n    def fee(x):\n        # In cents.\n        return x * {}\n\n\n"
    text = f"# café\nAPI_KEY = 'sk-abcdefghij1234567890abcd'\n{FILLER}{method}END = 1"
    saved = lambda factor: text.format(factor).replace("\n", "\r\n").encode("cp1252")  # noqa: E731
    planned.has({"till.py": saved(2)})
    planned.model.says(code("def fee(x):\n    return x * 3  # Changed\n\nprint(fee(1))"))
    assert planned.turn("Make Till.fee in till.py triple its argument").ok
    assert (planned.root / "till.py").read_bytes() == saved(3)
    assert "helper_" not in planned.model.seen
    assert "sk-abc" not in planned.model.seen


def test_a_repair_takes_back_what_does_not_help_and_refuses_to_cheat(planned):
    planned.has(BUGGY)
    planned.model.says(
        code("def perimeter(w, h):\n    return w - h"),
        code("def perimeter(w, h):\n    return 46 if w == 20 else w + h"),
        "It lacks a factor.",
        code("def perimeter(w, h):\n    return 2 * (w + h)"),
    )
    done = planned.turn("Fix the failing test")
    assert done.ok
    assert planned.read("geometry.py") == "def perimeter(w, h):\n    return 2 * (w + h)\n"
    assert "assert 23 == 46" in planned.model.prompts[0]
    states = [event.state for event in planned.events if isinstance(event, StateChanged)]
    assert states[:4] == ["understanding", "planning", "executing", "verifying"]
    assert (states[-1], "waiting" in states) == ("completed", True)
    assert abs(sum(done.states.values()) - done.stats.total_s) < 0.5


def test_a_repair_looks_first_at_what_was_edited_since_the_last_commit(planned):
    deep = "def twice(n):\r\n    return 2 * n\r\n"
    chain = "".join(f"def step{n}(n):\n    return {f'step{n + 1}' if n < 4 else 'twice'}(n)\n" for n in range(5))
    test = "from chain import step0\ndef test_it():\n    assert step0(4) == 8\n"
    planned.has({"deep.py": deep, "chain.py": f"from deep import twice\n{chain}", "test_chain.py": test}, git=True)
    planned.has({"deep.py": deep.replace("2 *", "2 +")})
    planned.model.says(code("def twice(n):\n    return n - 2"))
    assert planned.turn("The tests fail. Fix the bug.").ok
    assert "def twice" in planned.model.prompts[0]
    assert (planned.root / "deep.py").read_bytes() == deep.encode()
    assert any("as it was at the last commit" in event.text for event in planned.events if isinstance(event, Notice))


def test_a_name_that_is_defined_twice_is_renamed_only_if_everywhere_is_meant(planned):
    source = "class Clock:\n    def idle(self):\n        return 1\n\n\ndef idle():\n    return Clock().idle()\n"
    planned.has({"clock.py": source})
    assert "ambiguous" in planned.turn("Rename `idle` to `rest`").answer
    assert planned.turn("Rename `idle` to `rest` everywhere").ok
    assert planned.read("clock.py") == source.replace("idle", "rest")


def test_a_repair_that_never_works_ends_and_leaves_the_files_as_they_were(planned):
    planned.has(BUGGY)
    planned.model.says(lambda _: code(f"def perimeter(w, h):\n    return {len(planned.model.requests)}"))
    done = planned.turn("Fix the failing test", settings={"agent.repairs": 2})
    assert not done.ok
    assert "still fails after 2 tries" in done.answer
    assert "No file was changed." in done.answer
    assert {name: planned.read(name) for name in BUGGY} == BUGGY


def test_an_edit_is_checked_by_the_tests_that_reach_it_and_repaired(planned):
    planned.has(
        BUGGY | {"geometry.py": "def perimeter(w, h):\n    return 2 * (w + h)\n", "test_other.py": "assert 0\n"}
    )
    planned.model.says(
        code("def perimeter(w, h):\n    return abs(w) + abs(h)"),
        code("def perimeter(w, h):\n    return 2 * (abs(w) + abs(h))"),
    )
    done = planned.turn("Make perimeter take negative sides as positive")
    assert done.ok, done.answer
    assert "2 * (abs" in planned.read("geometry.py")
    assert "test_geometry.py`: it succeeded" in done.answer


def test_a_command_that_fails_is_planned_again_with_its_error(planned):
    planned.has({"a.txt": "1\n2\n"})
    planned.model.says("run wc -l < b.txt > n.txt", "run wc -l < a.txt > n.txt")
    assert planned.turn("Count the lines of a.txt into n.txt").ok
    assert planned.read("n.txt").strip() == "2"
    assert "b.txt: No such file" in planned.model.prompts[1]
    assert sum(isinstance(event, Planned) for event in planned.events) == 2


def test_the_longest_file_is_found_by_code_and_summarized_by_the_model(planned):
    planned.has({"src/a.py": "A = 1\n", "src/deep/b.py": FILLER, "c.py": FILLER * 2})
    planned.model.says("It defines many helpers.")
    done = planned.turn("find the longest file in src and summarize it")
    assert done.answer == "The longest file is src/deep/b.py, with 600 lines.\n\nIt defines many helpers."
    assert "def helper_3(x)" in planned.model.prompts[0]


def test_copies_are_merged_and_moved_without_the_model(planned):
    copy = "def slug(s):\n    return re.sub(' ', '-', s)\n"
    planned.has({"a.py": f"import re\n\n\n{copy}", "b.py": f"import re\n\n\n{copy}", "c.py": "from b import slug\n"})
    done = planned.turn("merge the duplicate copies of this function into a new module common.py")
    assert done.ok, done.answer
    assert planned.sh("grep -l 'def slug' *.py") == "common.py"
    assert planned.sh("python -c \"import a, b, c; print(a.slug('x y'), c.slug is b.slug)\"") == "x-y True"
    assert planned.model.requests == []


def test_copies_that_differ_are_left_until_the_user_says_which_to_keep(planned):
    planned.has({"a.py": "def f1(x):\n    return x\n", "b.py": "def f1(x):\n    return -x\n"})
    first = planned.turn("Merge the duplicated function f1")
    assert not first.ok
    assert "differ" in first.answer
    assert planned.turn("Merge the duplicated function f1, and keep the one in b.py").ok
    assert planned.sh("python -c 'import a; print(a.f1(1))'") == "-1"


def test_a_follow_up_is_about_the_file_of_the_last_turn_and_a_commit_takes_no_credentials(planned):
    planned.has({}, git=True)
    planned.has({".env": "TOKEN=abc\n"})
    planned.model.says(code("print(6 * 7)"))
    session = planned.turn("Write answer.py that prints six times seven").session
    assert "42" in planned.turn("now run it", session=session).answer
    assert planned.turn("commit everything", session=session).ok
    assert planned.sh("git ls-files") == "answer.py"


def test_new_files_go_where_the_user_is_and_a_missing_one_is_named(planned):
    planned.has({"pkg/main.py": "x = 1\n"})
    planned.hearth.run("-C", planned.root, "tool", "git_init", "{}", "--yes")
    planned.hearth.run("-C", planned.root / "pkg", "-p", "Create note.txt containing 'hi there'", "--yes")
    assert planned.read("pkg/note.txt") == "hi there\n"
    assert "Did you mean pkg/main.py?" in planned.turn("Change x to 2 in pkg/mian.py").answer


def test_the_real_model_plans_within_the_grammar(planned):
    planned.has({"a.txt": "1\n"})
    settings = {"model": "smollm2-135m", "inference.context": 4096}
    planned.turn("Write double.sh, then copy a.txt", plan=True, verdict="no", settings=settings)
    (plan,) = (event.steps for event in planned.events if isinstance(event, Planned))
    assert plan[0] == "write double.sh"
    assert all(step.startswith("run ") for step in plan[1:])
    assert planned.events[-1].stats.output_tokens > 0
    assert not planned.events[-1].ok


def test_a_new_test_that_the_code_does_not_pass_is_left_out_and_named(planned):
    planned.has({"m.py": "def half(x):\n    return x / 2\n"})
    tests = "def test_even():\n    assert half(4) == 2\n"
    planned.model.says(code(f"{tests}\ndef test_guess():\n    assert half(3) == 1"))
    done = planned.turn("Write tests for m.py")
    assert done.ok
    assert done.answer.startswith("Left out test_guess")
    assert planned.read("test_m.py") == f"from m import half\n\n\n{tests}"


def test_plain_tests_are_run_where_the_projects_python_has_no_pytest(planned, monkeypatch):
    planned.has(BUGGY)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", planned.root / ".venv"], check=True)
    monkeypatch.delitem(planned.hearth.env, "VIRTUAL_ENV")
    planned.model.says(code("def perimeter(w, h):\n    return 2 * (w + h)"))
    done = planned.turn("Make the tests pass")
    assert done.ok
    assert "Changed geometry.py." in done.answer
    assert "runpy" in done.answer


def test_a_function_of_another_file_is_imported_though_the_model_copies_it(planned):
    planned.has({"a.py": "class Box:\n    size = 2\n", "main.py": "from a import Box\n\nprint(Box.size)\n"})
    planned.model.says(
        code("def area(self):\n    return self.size**2"),
        code("def cube(x):\n    return x**3"),
        code("class Box:\n    pass\n\ndef cube(x):\n    return 0\n\nprint(Box.size)\nprint(cube(Box().area()))"),
    )
    done = planned.turn("In a.py, add a method area() to Box and add a function cube(x). Then use cube in main.py.")
    assert done.ok, done.answer
    assert planned.sh("python main.py") == "2\n64"


def test_a_follow_up_changes_the_function_of_the_last_turn(planned):
    planned.has({"big.py": FILLER})
    planned.model.says(code("def helper_7(x):\n    return x"), code("def helper_7(x):\n    return abs(x)"))
    session = planned.turn("Make helper_7 return its argument unchanged").session
    assert planned.turn("now make it ignore the sign", session=session).ok
    assert "def helper_7(x):\n    return abs(x)\n" in planned.read("big.py")
    assert "make helper_7 ignore the sign" in planned.model.prompts[1]


def test_a_commit_of_one_file_takes_no_other_even_if_that_one_is_unchanged(planned):
    planned.has({"a.txt": "1\n", "b.txt": "1\n"}, git=True)
    planned.has({"b.txt": "2\n", "new/c.txt": "1\n"})
    assert not planned.turn("Commit a.txt").ok
    assert planned.turn("Commit everything except b.txt").ok
    assert planned.sh("git status --short") == "M b.txt"


def test_a_secret_in_a_request_is_not_written_as_its_mark(planned):
    planned.has({"a.toml": 'key = "none"\n'})
    done = planned.turn("Set key to sk-abcdefghij1234567890abcd in a.toml")
    assert "in place of a secret" in done.answer
    assert planned.read("a.toml") == 'key = "none"\n'


def test_a_method_with_typed_parameters_goes_into_its_class(planned):
    planned.has({"A.java": "class A {\n    int one() {\n        return 1;\n    }\n}\n"})
    planned.model.says(code("class A {\n    static long cube(long n) {\n        return n * n * n;\n    }\n}"))
    assert planned.turn("Add a static method long cube(long n) to A.java").ok
    assert planned.read("A.java").endswith(
        "    }\n\n    static long cube(long n) {\n        return n * n * n;\n    }\n}\n"
    )


def test_tests_that_do_not_load_for_another_reason_leave_the_change_unchecked(planned):
    planned.has(BUGGY | {"test_geometry.py": "import absent_package\n" + BUGGY["test_geometry.py"]}, git=True)
    planned.model.says(code("def perimeter(w, h):\n    return 2 * (w + h)"))
    assert planned.turn("Make perimeter count all four sides, and commit").ok
    assert any("unchecked" in event.text for event in planned.events if isinstance(event, Notice))
    assert len(planned.model.requests) == 1


def test_a_method_that_calls_one_made_up_is_written_again_and_said_to_be_untested(planned):
    box = "class Box:\n    def __init__(self):\n        self.items = []\n"
    planned.has({"box.py": box, "test_box.py": "from box import Box\n\n\ndef test_it():\n    assert not Box().items\n"})
    planned.model.says(
        *(code(f"def size(self):\n    return {value}") for value in ("self.count_all()", "len(self.items)"))
    )
    assert planned.turn("Add a method size to Box in box.py").ok
    assert planned.read("box.py").endswith("return len(self.items)\n")
    assert any("No test uses size" in event.text for event in planned.events if isinstance(event, Notice))


def test_a_name_is_taken_from_the_list_that_the_request_names(planned):
    rest = f"\n\nclass Cart:\n    pass\n\n\n{FILLER}"
    planned.has({"shop.py": f'__all__ = (\n    "Cart",\n    "helper_1",\n)\n{rest}'})
    planned.model.says(code('__all__ = (\n    "helper_1",\n)'))
    assert planned.turn("No more Cart in __all__ of shop.py, please").ok
    assert planned.read("shop.py") == f'__all__ = (\n    "helper_1",\n)\n{rest}'
