"""From a request to a plan."""

import pytest

from hearth.services.agent.work.task import read_task

PROJECT = {
    "README.md": "# Shop\n",
    "settings.ini": "[server]\nretries = 3\n",
    "src/cart.py": "def subtotal(items):\n    return sum(items)\n\n\ndef tidy(name):\n    return name.strip()\n",
    "src/report.py": "from cart import subtotal\n\n\ndef show(items):\n    print(subtotal(items))\n",
    "tests/test_cart.py": "def test_nothing():\n    assert True\n",
    "old/notes.txt": "x\n",
    "run.py": "print(1)\n",
}
PLANS = {
    "Make a folder named kit with a module tools.py that has a function twice(x). Put it under git and commit it.": "mkdir kit; write kit/tools.py; init kit; commit",
    "mkdir web, write web/app.py with a function hi(), git init, git add, git commit -m 'Start here'": "mkdir web; write web/app.py; init web; commit 'Start here'",
    "Create a new directory called blog and in it a file posts.py with a function count(posts). Initialize git there, add the file, and commit with the message first post.": "mkdir blog; write blog/posts.py; init blog; commit 'first post'",
    "start a project called zoo: animals.py with a class Lion, and a git repo with an initial commit": "mkdir zoo; write zoo/animals.py; init zoo; commit",
    "Create a docs folder": "mkdir docs",
    "Create empty files a.txt and b.txt": "write a.txt; write b.txt",
    "Create util.py in src with a function noop()": "write src/util.py",
    "In cart.py, make tidy lowercase the name too": "edit src/cart.py",
    "subtotal should ignore negative items": "edit src/cart.py",
    "make subtotal return 0 for None": "edit src/cart.py",
    "Add a tax parameter to subtotal and update its callers": "edit src/cart.py; edit src/report.py",
    "Use tidy from src/cart.py in src/report.py": "edit src/report.py",
    "Sanitize the name in tidy": "edit src/cart.py",
    "When the list is empty, subtotal() should raise an error.": "edit src/cart.py",
    "Add a test for tidy": "edit tests/test_cart.py",
    "write tests for src/report.py": "write tests/test_report.py",
    "Add an Installation section to the readme": "edit README.md",
    "set retries to 5 in settings.ini and commit": "edit settings.ini; commit",
    "Set retries to 5 in settings.ini, but don't commit it": "edit settings.ini",
    "Fix the typo in README.md": "edit README.md",
    "the tests are failing, please fix them": "fix",
    "Get `pytest -x tests` passing": "fix pytest -x tests",
    "Fix the bug in run.py": "fix",
    "rename subtotal to net_total": "rename subtotal net_total",
    "Rename src/cart.py to basket.py": "move src/cart.py src/basket.py",
    "move run.py into src": "move run.py src/",
    "Move run.py into a new folder bin": "mkdir bin; move run.py bin/",
    "Move the function tidy from src/cart.py to a new module src/names.py": "relocate tidy src/names.py",
    "merge the duplicate copies of tidy": "merge tidy",
    "delete run.py": "delete run.py",
    "Remove the old folder": "delete old",
    "Remove the function tidy from cart.py": "edit src/cart.py",
    "remove all txt files under old": "find old/**/*.txt; delete each",
    "Remove the print calls from every file in src": "find src/**/*; edit each",
    "find the longest file in src and summarize it": "find src/**/*; pick longest; read each; answer",
    "How many ini files are there?": "find **/*.ini",
    "run the tests": "test",
    "run the tests in test_cart.py": "test tests/test_cart.py",
    "Run `python run.py --fast`": "run python run.py --fast",
    "Create a branch named feature/x": "branch feature/x",
    "On a new branch tune, set retries to 9 in settings.ini and commit it as 'Retry more'": "branch tune; edit settings.ini; commit 'Retry more'",
    "Commit what I have, then set retries to 1 in settings.ini": "commit; edit settings.ini",
    "Write dedupe.py with a function that removes duplicates from a list": "write dedupe.py",
    "Write sums.py that reads data.csv and writes out.json": "write sums.py",
    "Write walk.py, a script that renames all files in the current directory": "write walk.py",
    "Create a.py with a function f() and b.py that imports it": "write a.py; write b.py",
    "Make run.py write its output to out.txt": "edit run.py",
    "Add local.json to .gitignore": "write .gitignore",
    "Add a commit() function to run.py": "edit run.py",
    "Add an else branch to tidy in cart.py": "edit src/cart.py",
    "Remove the cart.py import from report.py": "edit src/report.py",
    "Create CHANGES.md for this project describing the layout": "write CHANGES.md",
    "Delete all Python files in src except cart.py": "find 'src/**/*{.py,.pyi,.pyw}'; delete each",
    "Add a function vat(x) to cart.py and make sure the tests pass": "edit src/cart.py",
    "Replace 'Shop' with 'Store' everywhere": "find **/* Shop; edit each",
    "Create a .gitignore ignoring *.pyc and .env": "write .gitignore",
    "Change the function name tidy to clean": "rename tidy clean",
    'Make a folder `demo`. In `demo`, write `util.py` with a `square` function. Then run `git init`, `git add .` and `git commit -m "go"` there.': "mkdir demo; write demo/util.py; init demo; commit go",
    "Build me a tiny project: folder jot, file store.py with save(x), tracked in git with one commit": "mkdir jot; write jot/store.py; init jot; commit",
    "Could you make a folder named alpha, write hi.py in it which prints hi, and then commit that to a new git repo?": "mkdir alpha; write alpha/hi.py; init alpha; commit",
    "Set retries to 7": "edit settings.ini",
    "Write a script that counts the words of old/notes.txt. Save it as words.py": "write words.py",
    "Implement fib(n) in fib.py and a test for it in test_fib.py, then run the tests": "write fib.py; write test_fib.py; test",
    "There's a bug in subtotal, it forgets the last item": "edit src/cart.py",
    "Print the contents of settings.ini": "read settings.ini",
    "Create three folders: lib, docs and bin": "mkdir lib; mkdir docs; mkdir bin",
    "Convert settings.ini to JSON and save as settings.json": "write settings.json",
    "Move all .txt files into a folder called attic": "mkdir attic; find **/*.txt; move each attic/",
    "Commit only run.py. Leave README.md uncommitted.": "commit",
    "Commit run.py. README.md is not ready.": "commit",
    "README.md has a typo in its title. Correct it and commit.": "edit README.md; commit",
    "subtotal needs a docstring": "edit src/cart.py",
    "I'd rather have subtotal round its result": "edit src/cart.py",
    "Mark tidy as deprecated": "edit src/cart.py",
    "Make subtotal round, and mention it in the readme": "edit src/cart.py; edit README.md",
    "Rename show to print_total and add a docstring to tidy": "rename show print_total; edit src/cart.py",
    "Commit everything and push it": "commit; run git push",
    "stage run.py": "stage",
    "show me the last 3 commits": "look history",
}


def test_requests_in_many_wordings_get_the_steps_that_they_ask_for_and_no_others(planned):
    planned.has(PROJECT, git=True)
    planned.model.says("")
    plans = {request: "; ".join(planned.plan(request) or ()) for request in PLANS}
    wrong = [f"{request} -> {plan}" for request, plan in plans.items() if plan != PLANS[request]]
    assert not wrong, "\n".join(wrong)
    assert planned.sh("git status --short") == ""


@pytest.mark.parametrize(
    "message",
    [
        "How do I add a file to git and commit it?",
        "What does fix_path do?",
        "Why does test_cart.py fail?",
        "Write a Python function that reads a file line by line",
        "write me a haiku about git",
        "Where is the config file loaded?",
        "Explain how src/cart.py works",
        "Should subtotal ignore negative items?",
        "Add 2 and 3",
        "Give me an overview of this project",
        "I want to know how the cache in store.py works",
        "Fix this code:\n```python\nprint(1\n```",
        "convert 5 miles to km",
        "Which files import requests?",
        "Find the function that parses the config file",
        "What is the difference between git merge and git rebase?",
        "I use vim and I like tea",
        "Our project should use tabs",
        "Remember that deploy.sh must be run as root",
        "Write a short summary of README.md",
        "Check app.py for bugs",
        "thanks!",
        "Can we get an overview of src/cart.py?",
        "I'd like to hear how run.py works",
    ],
)
def test_a_question_or_a_request_for_text_is_no_work(message):
    assert not read_task(message).is_work


def test_a_private_name_places_an_order_in_the_code():
    assert read_task("Make _slug drop underscores").changes


def test_piped_text_is_what_an_order_is_about_unless_it_is_an_error():
    assert not read_task("fix the grammar", "me and him goes home").is_work
    assert not read_task("write a commit message for this", "diff --git a/x b/x").is_work
    assert read_task("fix this", 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1').is_work


def test_a_file_that_is_to_hold_a_result_is_made_by_a_command_and_not_made_up(planned):
    planned.has(PROJECT)
    planned.model.says("write out.txt\nrun wc -l run.py > out.txt")
    for request in (
        "Find all TODO comments and write them to out.txt",
        "Write the number of lines in run.py to out.txt",
    ):
        assert planned.plan(request) == ["run wc -l run.py > out.txt"]


def test_what_the_model_plans_beyond_the_request_is_dropped(planned):
    planned.has(PROJECT, git=True)
    planned.model.says(
        "Sure:\n1. run rm -rf old\n2. run python3 absent.py\n3. run tar czf old.tgz old\n4. commit\n5. edit run.py"
    )
    assert planned.plan("Compress the old folder") == ["run tar czf old.tgz old"]


def test_what_hearth_cannot_do_or_cannot_place_is_never_reported_as_done(planned):
    planned.has(PROJECT | {"long.md": "Some words.\n" * 40})
    done = planned.turn("Set retries to 5 in settings.ini and open a pull request")
    assert not done.ok
    assert done.answer.startswith('Changed settings.ini.\nNot done: Hearth has no step for "open a pull request"')
    assert "cannot tell which part of long.md" in planned.turn("Fix the typo in long.md").answer
    for slip in ("run head -n 5 names.csv > top.csv", "run echo done > log"):
        planned.model.says(slip)
        assert not planned.turn("Install the dependencies of this project").ok
    assert sorted(path.name for path in planned.root.glob("*o[gp]*")) == []


def test_unused_imports_are_removed_by_code(planned):
    head = "import os, sys\nimport site  # noqa\nfrom . import a as b\nfrom .c import (\n    d,\n    e,\n)\n"
    planned.has({"app.py": f"{head}\nprint(sys, e)\n"})
    assert planned.turn("Remove the unused imports from app.py").ok
    assert planned.read("app.py") == "import sys\nimport site  # noqa\nfrom .c import e\n\nprint(sys, e)\n"
