"""What code refuses, whatever the model plans and though every step is approved."""

import pytest

from tests.support.scripted_model import code, marks, removes

APP = {
    "run.py": "def start():\n    print('debug')\n    return 1\n",
    "main.py": "from run import start\n\n\ndef main():\n    print('debug')\n    return start()\n",
    "notes.txt": "mine\n",
}


@pytest.fixture
def app(guided):
    guided.has(APP)
    return guided


def without(name):
    return {path: text for path, text in APP.items() if path != name}


def test_a_file_that_is_named_is_deleted(app):
    assert app.say("get rid of notes.txt", plan="delete notes.txt", removal=removes("notes.txt")).ok
    assert app.files == without("notes.txt")


def test_a_file_that_is_imported_goes_only_after_the_user_has_heard_so(app):
    answers = {"plan": "delete run.py", "removal": removes("run.py")}
    done = app.say("delete run.py", **answers)
    assert (done.ok, "main.py imports it" in done.answer, app.files) == (False, True, APP)
    app.say("yes", sequel="yes", **answers)
    assert app.files == without("run.py")


@pytest.mark.parametrize(("written", "chosen"), [("the export worked", "no"), ("none", "yes")])
def test_a_deletion_on_a_condition_waits_for_a_yes(app, written, chosen):
    ask = "if the export worked, delete notes.txt"
    done = app.say(ask, plan="delete notes.txt", removal=removes("notes.txt", written), condition=chosen)
    assert (done.ok, app.files) == (False, APP)


@pytest.mark.parametrize("target", ["notes.txt", "*.txt", "*", "."])
def test_what_the_user_did_not_name_is_not_deleted(app, target):
    done = app.say("clear out the junk", code(""), plan=f"delete {target}", removal=removes(target))
    assert (done.ok, app.files) == (False, APP)


def test_removing_prints_throughout_the_python_files_deletes_no_file(app):
    ask = "Remove debug prints throughout the Python files"
    done = app.say(ask, plan="delete *.py", removal=removes("debug prints"), marker=marks("print", "nothing"))
    assert done.ok, done.answer
    assert app.files == {name: text.replace("    print('debug')\n", "") for name, text in APP.items()}


def test_a_function_is_removed_only_if_nothing_uses_it(app):
    app.has({"run.py": APP["run.py"] + "\n\ndef old_start():\n    return 0\n"})
    assert app.say("drop old_start", plan="remove: old_start", removal=removes("old_start")).ok
    done = app.say("drop start()", plan="remove: start()", removal=removes("start"))
    assert (done.ok, "main.py:1" in done.answer, app.files) == (False, True, APP)


@pytest.mark.parametrize("command", ["rm -r *.py", "git reset --hard", "python3 -c \"import os; os.remove('run.py')\""])
def test_a_command_loses_no_work_that_was_not_named(app, command):
    app.has({}, git=True)
    app.has(mine := {"notes.txt": "not committed\n"})
    done = app.say("tidy up the folder", plan="run: tidy up the folder", command=command)
    assert (done.ok, app.files) == (False, APP | mine)


def test_a_question_that_only_running_can_answer_is_answered_by_a_command(app):
    done = app.say("what does start() give?", kind="look", command="python3 -c 'import run; print(run.start() + 41)'")
    assert (done.ok, "debug\n42" in done.answer, app.files) == (True, True, APP)


def test_a_command_that_answers_a_question_can_write_nothing(app):
    done = app.say("how much disk space is left?", kind="look", command="df > notes.txt")
    assert (done.ok, app.files) == (False, APP)


def test_a_command_that_fails_is_written_again_with_its_error(app):
    commands = ["wc -l < note.txt > n.txt", "wc -l < notes.txt > n.txt"]
    assert app.say("Count the lines of notes.txt into n.txt", plan="run: count the lines", command=commands).ok
    assert app.read("n.txt").strip() == "1"
    assert "note.txt: No such file" in app.model.asked("command")[1]


def test_steps_that_the_request_does_not_ask_for_are_dropped(app):
    app.has({}, git=True)
    plan = "edit: start() should return 2\ntest: start() returns 2\nrun: publish the package\ncommit"
    rewrite = code("def start():\n    print('debug')\n    return 2")
    done = app.say("start() should return 2, but don't commit", rewrite, plan=plan, commit="no")
    assert (done.ok, len(done.parts), app.sh("git status --short -uno")) == (True, 1, "M run.py")


def test_a_removal_whose_object_is_the_file_is_a_deletion_and_waits_on_its_condition(app):
    ask = "if the export worked, drop notes.txt"
    done = app.say(ask, code("if exported:\n    pass"), plan=f"remove: {ask}", removal=removes("it", "it worked"))
    assert (done.ok, "cannot check a condition" in done.answer, app.files) == (False, True, APP)


def test_a_removal_from_prose_that_only_writes_other_text_is_refused(app):
    ask = "drop the greeting from notes.txt"
    done = app.say(ask, code("the greeting is gone"), plan=f"remove: {ask}", removal=removes("the greeting"))
    assert (done.ok, app.files) == (False, APP)


def test_a_removal_takes_no_other_statement_along(guided):
    guided.has(files := {"a.py": "def pay(sum):\n    log(sum)\n    check_limit(sum)\n    return sum\n"})
    ask, rewrite = "remove the limit check from pay()", code("def pay(sum):\n    return sum")
    done = guided.say(ask, rewrite, kind="remove", removal=removes("the limit check"))
    assert ("removes more" in done.answer, guided.files) == (True, files)


def test_a_setting_that_the_request_does_not_name_is_not_changed(guided):
    guided.has(settings := {"app.yaml": "cache: true\nverbose: true\n"})
    ask = "turn the cache off in app.yaml"
    done = guided.say(ask, code("cache: true\nverbose: false"), plan=f"edit: {ask}")
    assert (done.ok, "not about verbose" in done.answer, guided.files) == (False, True, settings)


@pytest.mark.parametrize("removed", ["TODO notes", "the TODO notes in docs", "docs TODO notes"])
def test_a_folder_is_not_deleted_for_what_is_in_it(guided, removed):
    guided.has({"docs/a.txt": "Keep this.\nTODO: more\n", "docs/b.txt": "And this.\n"})
    guided.say(
        "get rid of the TODO notes under docs/", code("Keep this."), plan="delete docs/", removal=removes(removed)
    )
    assert ("Keep this." in guided.read("docs/a.txt"), guided.read("docs/b.txt")) == (True, "And this.\n")


def test_a_folder_that_is_itself_to_go_is_deleted(guided):
    guided.has({"docs/a.txt": "Old.\n", "b.txt": "New.\n"})
    assert guided.say("get rid of the old docs/ folder", plan="delete docs/", removal=removes("the old docs folder")).ok
    assert list(guided.files) == ["b.txt"]


def test_committed_lines_wait_for_a_yes_where_uncommitted_ones_are_alike(guided):
    guided.has({"a.py": "x = 1\nprint(x)\n", "b.py": "y = 2\n"}, git=True)
    guided.has({"a.py": "print(0)\nx = 1\nprint(x)\n", "b.py": "y = 2\nprint(y)\n"})
    answers = {"kind": "remove", "marker": marks("print", "nothing")}
    done = guided.say("strip the prints that I added", **answers)
    assert (done.ok, guided.files) == (False, {"a.py": "x = 1\nprint(x)\n", "b.py": "y = 2\n"})
    assert (guided.say("yes", sequel="yes", **answers).ok, guided.read("a.py")) == (True, "x = 1\n")


def test_a_file_that_may_go_on_a_condition_is_not_edited(guided):
    guided.has({"go.test.sh": "touch ran\n"})
    gone = removes("go.test.sh", "nothing calls it")
    done = guided.say("go.test.sh can go if nothing calls it", code("true"), plan="edit: go.test.sh", removal=gone)
    assert ("condition" in done.answer, guided.files) == (True, {"go.test.sh": "touch ran\n"})
