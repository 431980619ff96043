"""The ways in which Guided makes each kind of small edit. The model is scripted, and the files and checks are real."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.scripted_model import code, marks, removes

PACKAGE = '{\n  "name": "kit",\n  "scripts": {\n    "build": "tsc",\n    "clean-all": "rm -r out"\n  }\n}\n'
GUIDE = "# Kit\n\nA kit.\n\n## Usage\n\nCall it.\n\n### Options\n\nNone.\n\n## Licence\n\nMIT\n"
STEPS = "".join(f"    total += {number}\n" for number in range(30))
LONG = f'def weigh(items):\n    """In grams."""\n    total = len(items)\n{STEPS}    return round(total)\n'
GREETING = {
    "greet.py": 'def greet(name):\n    return f"Good day, {name}"\n',
    "test_greet.py": 'from greet import greet\n\n\ndef test_it():\n    assert greet("Bo") == "Good day, Bo"\n',
}


def test_a_new_key_goes_beside_its_siblings(guided):
    guided.has({"package.json": PACKAGE})
    ask = "package.json needs a build-watch script: tsc -w"
    assert guided.say(ask, code('"tsc -w"'), plan=f"edit: {ask}").ok
    assert json.loads(guided.read("package.json"))["scripts"] == {
        "build": "tsc",
        "build-watch": "tsc -w",
        "clean-all": "rm -r out",
    }


def test_a_key_is_removed_with_its_comma_and_without_the_model_writing(guided):
    guided.has({"package.json": PACKAGE})
    ask = "drop the clean-all script from package.json"
    assert guided.say(ask, plan=f"remove: {ask}", removal=removes("the clean-all script")).ok
    assert (json.loads(guided.read("package.json"))["scripts"], guided.model.requests) == ({"build": "tsc"}, [])


@pytest.mark.parametrize(("side", "above"), [("before", "## Usage"), ("after", "## Licence")])
def test_a_section_goes_on_the_side_that_was_asked_for_at_the_same_level(guided, side, above):
    guided.has({"README.md": GUIDE})
    ask = f"Put a Setup section {side} Usage in README.md"
    assert guided.say(ask, "Setup", "Run make.", plan=f"edit: {ask}", prose="section", side=side).ok
    assert guided.read("README.md") == GUIDE.replace(above, f"## Setup\n\nRun make.\n\n{above}")


def test_an_option_gets_a_short_spelling(guided):
    source = "import argparse\n\nparser = argparse.ArgumentParser()\nparser.add_argument('--loud', help='shout')\n"
    guided.has({"cli.py": source})
    assert guided.say("let -l stand for --loud", plan="edit: let -l stand for --loud").ok
    assert guided.read("cli.py") == source.replace("'--loud'", "'-l', '--loud'")


def test_a_check_goes_at_the_top_of_a_long_function_below_its_docstring(guided):
    guided.has({"scale.py": LONG})
    ask, guard = "weigh() must refuse an empty list", '    if not items:\n        raise ValueError("empty")\n'
    written = code(f"def weigh(items):\n{guard}    return sum(items)")
    assert guided.say(ask, written, plan=f"edit: {ask}").ok
    assert guided.read("scale.py") == LONG.replace("    total = len", f"{guard}    total = len")


def test_a_long_function_keeps_no_parameter_that_it_does_not_use(guided):
    guided.has({"scale.py": LONG})
    ask = "weigh() should take an optional parameter for the digits to round to"
    answers = {"plan": f"edit: {ask}"}
    assert not guided.say(ask, "digits=None):", code("return round(total, 2)"), **answers).ok
    assert guided.read("scale.py") == LONG
    guided.session = None
    assert guided.say(ask, "digits=None):", code("total += 29\nreturn round(total, digits)"), **answers).ok
    assert guided.read("scale.py") == LONG.replace("h(items)", "h(items, digits=None)").replace("l)\n", "l, digits)\n")


def test_a_test_that_spells_out_the_old_text_gets_the_new_one(guided):
    guided.has(GREETING)
    ask = 'greet() should say "Hello there," in place of "Good day,"'
    done = guided.say(ask, plan=f"edit: {ask}", choice="Hello there,")
    assert guided.files == {name: text.replace("Good day", "Hello there") for name, text in GREETING.items()}
    assert (done.ok, "test_greet.py expected the old text" in guided.notices) == (True, True)


def test_a_test_is_left_as_it_was_if_the_new_text_does_not_make_it_pass(guided):
    test = GREETING["test_greet.py"] + '    assert len(greet("")) == 10\n'
    guided.has(GREETING | {"test_greet.py": test})
    ask = 'greet() should say "Hello there," in place of "Good day,"'
    assert not guided.say(ask, plan=f"edit: {ask}", choice="Hello there,").ok
    assert guided.read("test_greet.py") == test


def test_a_complaint_and_its_remedy_are_one_step(guided):
    guided.has({"pool.py": "WORKERS = 12\n"})
    done = guided.say(
        "there are only 12 workers, make that 16",
        plan="edit: there are only 12 workers\nedit: make that 16",
        choice="16",
    )
    assert (len(done.parts), guided.read("pool.py")) == (1, "WORKERS = 16\n")


def test_a_parameter_is_renamed_in_its_function_and_its_callers_alone(guided):
    files = {
        "sums.py": "def tally(rows, fn):\n    return sum(map(fn, rows))\n\n\ndef other(fn):\n    return fn\n",
        "use.py": "from sums import other, tally\n\ntally([1], fn=abs)\nother(fn=abs)\n",
    }
    guided.has(files)
    assert guided.say("in tally, call the fn parameter weight", plan="rename fn weight").ok
    assert guided.read("sums.py") == files["sums.py"].replace("fn", "weight", 2)
    assert guided.read("use.py") == files["use.py"].replace("fn", "weight", 1)


def test_a_variable_is_renamed_and_a_method_of_that_name_is_not(guided):
    guided.has({"a.js": "var filter = [1];\nconsole.log(filter.filter(Boolean));\n", "b.js": "[].filter(String);\n"})
    assert guided.say("filter is a poor name, use allowed", plan="rename filter allowed").ok
    assert guided.files == {
        "a.js": "var allowed = [1];\nconsole.log(allowed.filter(Boolean));\n",
        "b.js": "[].filter(String);\n",
    }


@pytest.mark.parametrize(
    ("path", "text", "ask", "new"),
    [
        ("ci.yml", 'os: ["ubuntu-22", "macos", "ubuntu-24"]\n', "ubuntu 22", 'os: ["macos", "ubuntu-24"]\n'),
        ("a.toml", 'needs = [\n  "rich>=1",\n  "toml",\n]\n', "rich", 'needs = [\n  "toml",\n]\n'),
        ("a.toml", "[black]\nwidth = 1\n\n[ruff]\nfix = true\n", "black", "[ruff]\nfix = true\n"),
        ("a.yaml", "lint:\n  - ruff\n  - mypy\ndocs: yes\n", "lint", "docs: yes\n"),
        ("a.md", "# Kit\n\n- Fast\n- Made in Perl\n- Small\n", "the Perl bullet", "# Kit\n\n- Fast\n- Small\n"),
        ("a.md", GUIDE, "the Usage section", "# Kit\n\nA kit.\n\n## Licence\n\nMIT\n"),
    ],
)
def test_an_entry_is_removed_by_code(guided, path, text, ask, new):
    guided.has({path: text})
    done = guided.say(f"remove {ask} from {path}", kind="remove", removal=removes(ask))
    assert (done.ok, guided.read(path), guided.model.requests) == (True, new, []), done.answer


def test_new_settings_come_with_their_section_in_the_file_that_the_model_picks(guided):
    guided.has({"Cargo.toml": '[package]\nname = "kit"\n', "ci.yml": "build: cargo --release\n"})
    written = code("[profile.release]\nlto = true\npanic = 'abort'")
    done = guided.say("enable lto for the release profile", written, kind="setting", choice="Cargo.toml`")
    assert guided.read("Cargo.toml") == '[package]\nname = "kit"\n\n[profile.release]\nlto = true\n', done.answer


def test_a_native_model_that_only_prints_the_change_has_not_done_it(native):
    native.has(GREETING)
    native.hearth.run("index", native.root)
    shown = code('def greet(name):\n    return f"Hi, {name}"')
    assert not native.say("Make the greeting shorter", shown, kind="change").ok
    assert native.say("How could the greeting be shorter?", shown, kind="question").ok
    assert native.files == GREETING


def test_a_text_just_below_a_number_gets_the_new_one_too(guided):
    source = 'def check(name):\n    if len(name) > 64:\n        raise ValueError("over 64 characters long")\n'
    guided.has({"names.py": source})
    ask = "check() should allow 80 characters, not 64"
    assert guided.say(ask, plan=f"edit: {ask}", choice="80").ok
    assert guided.read("names.py") == source.replace("64", "80")


def test_a_change_that_is_for_later_is_only_answered(guided):
    guided.has(GREETING)
    done = guided.say("greet() could be shorter. I will decide tomorrow.", plan="edit: be shorter", now="no")
    assert (done.parts, guided.files) == ([], GREETING)


def test_a_misspelt_name_is_renamed_to_what_the_model_says(guided):
    guided.has({"a.py": "def lenght_of(x):\n    return len(x)\n\n\nlenght_of([])\n"})
    guided.hearth.run("index", guided.root)
    assert guided.say("lenght_of is misspelt", kind="rename", new_name="length_of").ok
    assert guided.read("a.py").count("length_of") == 2


def test_a_removal_that_may_be_for_later_waits_for_a_yes(guided):
    guided.has(GREETING)
    ask = "Remove the greeting from greet.py. I will decide after lunch."
    done = guided.say(ask, plan="remove: the greeting", now={"yes": 0.55, "no": 0.45})
    assert (done.ok, 'Say "yes"' in done.answer, guided.files) == (False, True, GREETING)


def test_a_name_with_two_colons_is_not_taken_for_a_new_key(guided):
    guided.has({"package.json": PACKAGE})
    ask = "for kit::watcher, package.json needs a build-watch script: tsc -w"
    assert guided.say(ask, code('"tsc -w"'), plan=f"edit: {ask}").ok
    assert json.loads(guided.read("package.json"))["scripts"]["build-watch"] == "tsc -w"


def test_a_word_is_swapped_on_the_like_lines_of_the_function_too(guided):
    check = '    if not {0}:\n        raise TypeError(f"Unknown colour {{{0}!r}}")\n'
    source = f"def paint(fg, bg):\n{check.format('fg')}{check.format('bg')}    raise TypeError('No brush')\n"
    guided.has({"paint.py": source})
    ask = "paint should raise ValueError instead of TypeError for an unknown colour"
    assert guided.say(ask, code(source.replace("TypeError", "ValueError", 1)), plan=f"edit: {ask}").ok
    assert guided.read("paint.py") == source.replace("TypeError", "ValueError", 2)


def test_a_new_annotation_is_no_new_behaviour(guided):
    source = "def parts(text: str) -> list:\n    return text.split()\n"
    guided.has({"parts.py": source})
    ask = "parts() should return a tuple"
    done = guided.say(ask, code(source.replace("list", "tuple")), plan=f"edit: {ask}")
    assert (done.ok, guided.read("parts.py")) == (False, source)


def test_a_test_that_uses_nothing_of_the_project_is_refused(guided):
    tests = "from maths import total\n\n\ndef test_one():\n    assert total([1]) == 1\n"
    guided.has({"maths.py": "def total(items):\n    return sum(items)\n", "test_maths.py": tests})
    reply = code("def test_empty():\n    items = []\n    assert len(items) == 0")
    done = guided.say("test_maths.py lacks the case of no items", reply, plan="test: the case of no items")
    assert (done.ok, guided.read("test_maths.py")) == (False, tests)


def test_a_check_that_fails_on_layout_alone_is_met_by_the_projects_formatter(guided, monkeypatch):
    ruff = Path(sys.executable).with_name("ruff")
    guided.has({"greet.py": GREETING["greet.py"], ".venv/bin/ruff": ruff.read_bytes()})
    guided.sh("chmod +x .venv/bin/ruff")
    monkeypatch.setitem(guided.hearth.env, "PATH", f"{guided.root}/.venv/bin:{guided.hearth.env['PATH']}")
    guided.settings = {"agent.check": "ruff format --check greet.py"}
    ask = "greet should strip the name"
    assert guided.say(
        ask, code('def greet(name):\n    name=name.strip()\n    return f"Good day, {name}"'), plan=f"edit: {ask}"
    ).ok
    assert "    name = name.strip()\n" in guided.read("greet.py")


def test_a_removal_that_only_adds_is_refused(guided):
    guided.has(files := {"build.cfg": "[build]\nfast = yes\n"})
    ask = "clear the old build settings out of build.cfg"
    done = guided.say(
        ask, code("[build]\nfast = yes\nold = no"), plan=f"remove: {ask}", removal=removes("old settings")
    )
    assert (done.ok, guided.files) == (False, files)


def test_a_languages_name_means_its_files_and_not_its_manifest(guided):
    main = "package main\n\nfunc main() {\n%s\trun()\n%s}\n\nfunc run() {}\n"
    guided.has({"go.mod": "module kit\n", "main.go": main % ("\tprintln(1)\n", "\tprintln(2)\n")})
    ask = "take the println calls out of the go files"
    guided.say(ask, plan=f"remove: {ask}", removal=removes("println calls"), marker=marks("println", "nothing"))
    assert guided.files == {"go.mod": "module kit\n", "main.go": main % ("", "")}


def test_a_flag_is_taken_out_of_a_command_by_code(guided):
    guided.has({"package.json": PACKAGE.replace('"tsc"', '"tsc --watch --strict"')})
    ask = "the build script shouldn't have --watch"
    assert guided.say(ask, plan=f"edit: {ask}", item="drop").ok
    assert json.loads(guided.read("package.json"))["scripts"]["build"] == "tsc --strict"


def test_a_method_joins_a_class_whose_name_is_a_common_word(guided):
    guided.has({"io.py": "def size_of(file):\n    return 0\n", "disk.py": "class File:\n    data = b''\n"})
    ask = "File needs a method size()"
    assert guided.say(
        ask, code("def size(self):\n    return len(self.data)"), plan=f"define: {ask}", addition="method"
    ).ok
    assert guided.read("disk.py").endswith("    def size(self):\n        return len(self.data)\n")
