"""Edits under the guided policy. The model is scripted, to force the paths that a real one takes only now and then."""

import pytest

from hearth.bus.messages.agent import Planned
from hearth.services.agent.task.policies.guided.listing import parse_plan
from tests.support.projects import BUGGY, FILLER, SOUND
from tests.support.scripted_model import code, marks, removes

RIGHT = SOUND["geometry.py"]
BOX = "class Box:\n    def __init__(self):\n        self.items = []\n"


def test_a_new_project_is_made_committed_reported_and_undone(guided):
    guided.model.reads(plan="create kit/roots.py: a function root(x)\ninit kit\ncommit")
    guided.model.says(code("def root(x):\n    return math.sqrt(x)\n\nprint(root(input()))"))
    ask = "Create a folder kit with roots.py, which has a function root(x). Run git init there, and commit."
    done = guided.hearth.json("-C", guided.root, "-p", ask, "--yes")
    assert guided.read("kit/roots.py") == "import math\n\n\ndef root(x):\n    return math.sqrt(x)\n"
    assert guided.sh("git -C kit log --format=%s --name-only").split("\n") == ["Add roots.py", "", "roots.py"]
    assert "Created kit/roots.py." in done["answer"]
    assert {"tool": "write_file", "ok": True} in done["tool_calls"]
    guided.hearth.run("-C", guided.root, "undo")
    assert not (guided.root / "kit/roots.py").exists()


def test_without_a_terminal_or_yes_nothing_changes_and_the_task_exits_1(guided):
    guided.model.reads(plan="create a.py: sets x to 1")
    guided.model.says(code("x = 1"))
    done = guided.hearth.json("-C", guided.root, "-p", "Create a.py that sets x to 1", status=1)
    assert ("not approved" in done["answer"], "No file was changed." in done["answer"]) == (True, True)
    assert guided.files == {}


def test_in_plan_mode_the_parts_are_shown_and_nothing_runs_before_a_yes(guided):
    steps = ["create a.py: sets x to 1", "run: print the date"]
    guided.model.reads(plan="\n".join(steps))
    guided.model.says(code("x = 1"))
    ask = "Create a.py that sets x to 1, then print the date"
    assert not guided.turn(ask, plan=True, verdict="no").ok
    assert [event.steps for event in guided.events if isinstance(event, Planned)] == [steps]
    assert (guided.files, guided.model.requests) == ({}, [])
    assert guided.turn(ask, plan=True).ok
    assert guided.files == {"a.py": "x = 1\n"}


def test_a_real_model_plans_within_the_grammar(guided):
    guided.has({"a.txt": "1\n"})
    guided.settings = {"model": "smollm2-135m", "inference.context": 4096}
    guided.turn("Write double.sh, then copy a.txt", role="coder", verdict="no")
    _, steps = (event.steps for event in guided.events if isinstance(event, Planned))
    assert [str(step) for step in parse_plan("\n".join(steps))] == steps != []
    assert (guided.events[-1].stats.output_tokens > 0, guided.files) == (True, {"a.txt": "1\n"})


def test_one_function_of_a_long_file_is_shown_and_spliced_in_and_the_file_keeps_its_form(guided):
    def saved(factor):
        method = f"class Till:\n    @staticmethod\n    def fee(x):\n        # In cents.\n        return x * {factor}\n"
        text = f"# café\nAPI_KEY = 'sk-abcdefghij1234567890abcd'\n{FILLER}{method}\n\nEND = 1"
        return text.replace("\n", "\r\n").encode("cp1252")

    guided.has({"till.py": saved(2)})
    ask = "Make Till.fee in till.py triple its argument. Do not change its signature."
    rewrite = code("def fee(x):\n    return x * 3  # Changed\n\nprint(fee(1))")
    assert guided.say(ask, rewrite, plan="edit: make Till.fee triple its argument").ok
    assert (guided.root / "till.py").read_bytes() == saved(3)
    assert ask in guided.model.prompts[0]
    assert ("helper_" in guided.model.seen, "sk-abc" in guided.model.seen) == (False, False)


def test_a_request_in_another_language_is_found_by_the_models_english(guided):
    guided.has({"door.py": 'def greeting():\n    return "Hello"\n', "tax.py": "def rate():\n    return 19\n"})
    rewrite = code('def greeting():\n    return "Buenos días"')
    english = 'change the greeting to "Buenos días"'
    assert guided.say('cambia el saludo también a "Buenos días"', rewrite, english=english, plan=f"edit: {english}").ok
    assert guided.read("door.py") == 'def greeting():\n    return "Buenos días"\n'


def test_a_model_that_changes_nothing_fails_the_request(guided):
    guided.has(SOUND)
    done = guided.say("Make perimeter round its result", code(RIGHT), plan="edit: make perimeter round its result")
    assert (done.ok, guided.outcomes, guided.files) == (False, ["not done"], SOUND)


@pytest.mark.parametrize(
    ("path", "text", "ask", "old", "new"),
    [
        ("app.toml", "[web]\n# Ours.\nport = 80  # public\nname = 'a'\n", "serve on port 8080", "80", "8080"),
        ("app.ini", "[log]\n; Ours.\nlevel = info\nfile = a.log\n", "log at the debug level", "info", "debug"),
        ("app.yaml", "cache:\n  # Ours.\n  enabled: true\n  size: 3\n", "turn the cache off", "true", "false"),
        ("app.json", '{\n  "name": "a",\n  "private": false\n}\n', "make it private", "false", "true"),
        ("NOTES.md", "# Shop\n\nWe open on Monday.\n\nBring a bag.\n", "we open on Friday now", "Monday", "Friday"),
        ("a.js", "function fee(x) {\n  // Ours.\n  return x * 2;\n}\n", "fee should triple", "2", "3"),
        ("a.ts", "export function fee(x: number) {\n  // Ours.\n  return x * 2;\n}\n", "fee should triple", "2", "3"),
        ("a.go", "package a\n\nfunc Fee(x int) int {\n\t// Ours.\n\treturn x * 2\n}\n", "Fee should triple", "2", "3"),
        ("a.rs", "pub fn fee(x: u8) -> u8 {\n    // Ours.\n    x * 2\n}\n", "fee should triple", "2", "3"),
    ],
    ids=lambda value: value if value.startswith(("a.", "app.", "NOTES")) else "",
)
def test_each_kind_of_file_is_edited_and_keeps_the_comment_that_the_model_drops(guided, path, text, ask, old, new):
    guided.has({path: text})
    rewrite = "\n".join(line for line in text.replace(old, new).splitlines() if "Ours" not in line)
    done = guided.say(f"In {path}, {ask}", code(rewrite.replace("  # public", "")), plan=f"edit: {ask}")
    assert (done.ok, guided.read(path)) == (True, text.replace(old, new)), done.answer


def test_a_method_that_calls_one_made_up_is_written_again_and_said_to_be_untested(guided):
    guided.has({"box.py": BOX, "test_box.py": "from box import Box\n\n\ndef test_it():\n    assert not Box().items\n"})
    tries = [code(f"def size(self):\n    return {value}") for value in ("self.count_all()", "len(self.items)")]
    assert guided.say("Add a method size() to Box", *tries, plan="define: a method size()", addition="method").ok
    assert guided.read("box.py") == f"{BOX}\n    def size(self):\n        return len(self.items)\n"
    assert guided.outcomes == ["unchecked"]


def test_a_property_is_added(guided):
    guided.has({"box.py": BOX})
    written = code("@property\ndef is_empty(self):\n    return not self.items")
    assert guided.say("Box needs an is_empty property", written, plan="define: is_empty of Box", addition="property").ok
    assert guided.sh("python -c 'import box; print(box.Box().is_empty)'") == "True"


def test_a_new_definition_never_overwrites_one(guided):
    guided.has(SOUND)
    written = code("def perimeter(w, h):\n    return 0")
    done = guided.say("Add perimeter(w, h) to geometry.py", written, plan="define: perimeter(w, h)")
    assert (done.ok, guided.files) == (False, SOUND)


def test_a_method_with_typed_parameters_goes_into_its_class(guided):
    guided.has({"Calc.java": "class Calc {\n    int one() {\n        return 1;\n    }\n}\n"})
    written = code("class Calc {\n    static long cube(long n) {\n        return n * n * n;\n    }\n}")
    ask = "Add a static method long cube(long n) to Calc.java"
    assert guided.say(ask, written, plan=f"define: {ask}", addition="method").ok
    assert guided.read("Calc.java").endswith(
        "    }\n\n    static long cube(long n) {\n        return n * n * n;\n    }\n}\n"
    )


def test_a_function_and_its_test_are_two_parts_and_both_are_checked(guided):
    guided.has(SOUND)
    done = guided.say(
        "Add area(w, h) to geometry.py, plus a test for it",
        code("def area(w, h):\n    return w * h"),
        code("def test_area():\n    assert area(2, 3) == 6"),
        plan="define: add area(w, h) to geometry.py\ntest: a test for area",
    )
    assert (done.ok, guided.outcomes) == (True, ["checked", "checked"]), done.answer
    assert "2 passed" in guided.sh("python -m pytest -q")


def test_one_part_that_is_not_done_makes_the_exit_status_1(guided):
    guided.has(SOUND)
    guided.model.reads(plan="define: add area(w, h) to geometry.py\ntest: a test for area\ncommit")
    guided.model.says(code("def area(w, h):\n    return w * h"), code("def test_area():\n    area(2, 3)"))
    ask = "Add area(w, h) to geometry.py, plus a test for it, and commit"
    done = guided.hearth.json("-C", guided.root, "-p", ask, "--yes", status=1)
    assert [part["outcome"] for part in done["parts"]] == ["unchecked", "not done", "not done"]
    assert ("def area" in guided.read("geometry.py"), done["answer"].count("Not done")) == (True, 2)


def test_a_new_test_that_fails_is_kept_and_fails_the_turn(guided):
    guided.has(SOUND)
    written = code("def test_negative():\n    assert perimeter(-1, -1) == 4")
    done = guided.say("Test perimeter with negative sides", written, plan="test: perimeter with negative sides")
    assert (done.ok, "test_negative" in done.parts[0].reason) == (False, True)
    assert ("test_negative" in guided.read("test_geometry.py"), guided.read("geometry.py")) == (True, RIGHT)


def test_a_function_of_another_file_is_imported_when_an_edit_uses_it(guided):
    guided.has({"a.py": "def cube_of(x):\n    return x**3\n", "main.py": "def shown(x):\n    return str(x)\n"})
    rewrite = code("def shown(x):\n    return str(cube_of(x))")
    assert guided.say("shown() in main.py should use cube_of", rewrite, plan="edit: shown() should use cube_of").ok
    assert guided.sh("python -c 'import main; print(main.shown(2))'") == "8"


def test_a_docstring_is_changed_and_the_code_under_it_is_not(guided):
    guided.has(SOUND)
    rewrite = code('def perimeter(w, h):\n    """In metres."""\n    return w + w + h + h')
    assert guided.say("Document the unit of perimeter", rewrite, plan="document: the unit of perimeter").ok
    assert guided.read("geometry.py") == RIGHT.replace(":\n", ':\n    """In metres."""\n')


def test_a_name_is_taken_from_the_list_that_the_request_names(guided):
    rest = f"\n\nclass Cart:\n    pass\n\n\n{FILLER}"
    guided.has({"shop.py": f'__all__ = (\n    "Cart",\n    "helper_1",\n)\n{rest}'})
    ask, rewrite = "No more Cart in __all__ of shop.py, please", code('__all__ = (\n    "helper_1",\n)')
    assert guided.say(ask, rewrite, plan="remove: Cart in __all__", removal=removes("Cart in __all__")).ok
    assert guided.read("shop.py") == f'__all__ = (\n    "helper_1",\n)\n{rest}'


def test_one_text_is_replaced_by_another_in_every_place(guided):
    files = {f"{name}.py": f"import os\n\n\ndef {name}():\n    return os.getcwdb()\n" for name in "abc"}
    guided.has(files)
    ask = "use os.getcwd in place of os.getcwdb wherever it occurs"
    done = guided.say(ask, plan=f"everywhere: {ask}", marker=marks("os.getcwdb", "os.getcwd"))
    assert done.ok, done.answer
    assert guided.files == {name: text.replace("getcwdb", "getcwd") for name, text in files.items()}
    assert guided.model.requests == []


def test_a_change_in_many_places_is_made_in_all_of_them_or_in_none(guided):
    files = {f"{name}.py": f"def {name}():\n    return open('{name}')\n" for name in "ab"}

    def in_binary(request):
        name = "a" if "open('a')" in request["messages"][-1]["content"] else "b"
        return code(f"return open('{name}', 'rb')")

    guided.has(files)
    ask = "every open call should be binary"
    answers = {"plan": f"everywhere: {ask}", "marker": marks("open", "more")}
    assert not guided.say(ask, in_binary, code("return open(("), **answers).ok
    assert guided.files == files
    assert guided.say(ask, in_binary, **answers).ok
    assert guided.files == {name: text.replace("')", "', 'rb')") for name, text in files.items()}


@pytest.mark.parametrize(("name", "count"), [("idle", 2), ("Clock.idle", 1)])
def test_a_name_that_is_defined_twice_is_renamed_in_both_places_unless_one_is_named(guided, name, count):
    source = "class Clock:\n    def idle(self):\n        return 1\n\n\ndef idle():\n    return 2\n"
    guided.has({"clock.py": source})
    assert guided.say(f"`{name}` is a poor name, `rest` is better", plan=f"rename {name} rest").ok
    assert guided.read("clock.py") == source.replace("idle", "rest", count)


def test_a_module_is_moved_and_its_importers_follow(guided):
    guided.has(SOUND)
    assert guided.say("geometry.py would be better off as shapes.py", plan="move geometry.py shapes.py").ok
    assert (sorted(guided.files), guided.outcomes) == (["shapes.py", "test_geometry.py"], ["checked"])


def test_copies_are_merged_by_code(guided):
    copy = "import re\n\n\ndef slug(s):\n    return re.sub(' ', '-', s)\n"
    guided.has({"a.py": copy, "b.py": copy, "c.py": "from b import slug\n"})
    done = guided.say("merge the copies of slug into a new module common.py", plan="move slug common.py")
    assert done.ok, done.answer
    assert guided.sh("grep -l 'def slug' *.py") == "common.py"
    assert guided.sh("python -c \"import a, b, c; print(a.slug('x y'), c.slug is b.slug)\"") == "x-y True"
    assert guided.model.requests == []


def test_copies_that_differ_are_left_until_the_user_says_which_to_keep(guided):
    guided.has({"a.py": "def f1(x):\n    return x\n", "b.py": "def f1(x):\n    return -x\n"})
    first = guided.say("Merge the duplicated function f1", plan="merge f1")
    assert (first.ok, "differ" in first.answer) == (False, True)
    assert guided.say("Merge the duplicated function f1, and keep the one in b.py", plan="merge f1").ok
    assert guided.sh("python -c 'import a; print(a.f1(1))'") == "-1"


def test_a_new_file_goes_where_the_user_is_and_holds_what_was_piped_in(guided):
    guided.has({"pkg/main.py": "x = 1\n"}, git=True)
    guided.model.reads(plan="create note.txt", content="given")
    guided.hearth.run("-C", guided.root / "pkg", "-p", "put this in note.txt", "--yes", stdin="hi there")
    assert guided.read("pkg/note.txt") == "hi there\n"


def test_an_edit_that_makes_a_test_fail_is_not_done_and_not_committed(guided):
    guided.has(SOUND | {"test_other.py": "assert 0\n"}, git=True)
    rewrite = code("def perimeter(w, h):\n    return abs(w) + abs(h)")
    ask = "Make perimeter take negative sides as positive"
    done = guided.say(f"{ask}, and commit", rewrite, plan=f"edit: {ask}\ncommit")
    assert (guided.outcomes, guided.sh("git log --format=%s")) == (["not done", "not done"], "Start")
    assert ("test_geometry.py::test_it" in done.answer, "test_other" in done.answer) == (True, False)


def test_code_that_does_not_load_is_taken_back(guided):
    guided.has(SOUND, git=True)
    rewrite = code("def perimeter(w, h, unit=int('m')):\n    return 2 * (w + h) * unit")
    done = guided.say("Give perimeter a unit, and commit", rewrite, plan="edit: give perimeter a unit\ncommit")
    assert (done.ok, guided.files, guided.sh("git log --format=%s")) == (False, SOUND, "Start")
    assert "invalid literal" in done.answer


def test_tests_that_did_not_load_before_leave_the_change_unchecked(guided):
    guided.has(BUGGY | {"test_geometry.py": "import absent_package\n" + BUGGY["test_geometry.py"]})
    assert guided.say("Make perimeter count all four sides", code(RIGHT), plan="edit: count all four sides").ok
    assert (guided.outcomes, len(guided.model.requests)) == (["unchecked"], 1)


def test_a_message_gains_a_value_and_no_other_line_is_written(guided):
    old = "def load(name):\n    # strict\n    raise KeyError('no such profile here')\n"
    guided.has({"profiles.py": old})
    ask = "the error of load for no such profile should say which one"
    done = guided.say(ask, code("raise KeyError('no such profile here: {name}')"), plan=f"edit: {ask}")
    new = old.replace("'no such profile here'", "f'no such profile here: {name}'")
    assert (done.ok, guided.read("profiles.py")) == (True, new), done.answer


def test_a_list_of_settings_loses_no_item(guided):
    guided.has({"app.toml": 'formats = ["png"]\n'})
    ask = "allow gif among the formats in app.toml"
    done = guided.say(ask, code('formats = ["gif"]'), code('formats = ["png", "gif"]'), plan=f"edit: {ask}")
    assert (done.ok, guided.read("app.toml")) == (True, 'formats = ["png", "gif"]\n'), done.answer


def test_a_sentence_goes_in_the_section_that_is_named_and_its_command_is_not_run(guided):
    guided.has({"README.md": "# App\n\n## Setup\n\nClone it.\n\n## Use\n\nRun it.\n"})
    ask = "say under Setup in the readme that `make all` builds it"
    done = guided.say(ask, "Build it with `make all`.", plan=f"edit: {ask}", prose="add")
    assert "Clone it.\n\nBuild it with `make all`.\n\n## Use" in guided.read("README.md")
    assert (done.ok, [call for call in done.tool_calls if call.tool == "shell"]) == (True, [])


def test_what_is_to_stay_is_no_step(guided):
    guided.has(SOUND)
    plan = "edit: tidy perimeter\nedit: leave test_perimeter_of_a_square alone"
    ask = "Tidy perimeter, and leave test_perimeter_of_a_square alone"
    done = guided.say(ask, code("def perimeter(w, h):\n    return 2 * w + 2 * h"), plan=plan, constraint="keep")
    assert guided.outcomes == ["checked"], done.answer
