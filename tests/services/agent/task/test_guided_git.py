"""Git chores, and commits that hold only what was meant."""

import pytest

from tests.support.scripted_model import code

START = {"a.txt": "1\n", "b.txt": "1\n", "fee.py": "def late_fee(days):\n    return days * 2\n"}
CHANGED = {"a.txt": "2\n", "b.txt": "2\n"}
REWRITE = code("def late_fee(days):\n    return days * 3")
EDIT = "triple the days in late_fee"


@pytest.fixture
def repo(guided):
    """With two changes of the user's own."""
    guided.has(START | {".gitignore": "__pycache__\n"}, git=True)
    guided.has(CHANGED)
    return guided


def last_commit(repo):
    message, _, *paths = repo.sh("git show --format=%s --name-only").split("\n")
    return message, paths


def test_a_commit_of_an_edit_leaves_out_the_users_own_changes_staged_or_not(repo):
    repo.sh("git add a.txt; touch scratch.txt")
    assert repo.say(f'{EDIT}. Commit as "Raise it"', REWRITE, plan=f'edit: {EDIT}\ncommit "Raise it"').ok
    assert last_commit(repo) == ("Raise it", ["fee.py"])
    assert repo.sh("git status --short") == "M  a.txt\n M b.txt\n?? scratch.txt"


def test_earlier_changes_in_the_edited_file_go_in_only_after_a_yes(repo):
    repo.has({"fee.py": START["fee.py"] + "\n\nMINE = 1\n"})
    plan = f"edit: {EDIT}\ncommit"
    assert not repo.say(f"{EDIT}, and commit", REWRITE, plan=plan).ok
    assert last_commit(repo)[0] == "Start"
    assert repo.say("yes", sequel="yes", plan=plan).ok
    assert (last_commit(repo)[1], len(repo.model.requests)) == (["fee.py"], 1)


@pytest.mark.parametrize("ask", ["Commit a.txt", "Commit everything except b.txt"])
def test_a_commit_takes_the_files_that_are_meant(repo, ask):
    assert repo.say(ask, plan="commit", files="a.txt").ok
    assert last_commit(repo)[1] == ["a.txt"]


def test_a_commit_of_an_unchanged_file_takes_no_other(repo):
    assert not repo.say("Commit fee.py", plan="commit").ok
    assert last_commit(repo)[0] == "Start"


def test_a_commit_of_everything_takes_no_credentials(guided):
    guided.has({}, git=True)
    guided.has({".env": "TOKEN=abc\n", "answer.py": "print(42)\n"})
    assert guided.say("commit everything", plan="commit").ok
    assert guided.sh("git ls-files") == "answer.py"


def test_a_new_message_for_the_last_commit_takes_no_change_along(repo):
    repo.sh("git add a.txt")
    assert repo.say(
        'that commit was meant to be called "Open the shop"', plan='amend "Open the shop"', command="git commit --amend"
    ).ok
    assert (repo.sh("git log --format=%s"), repo.sh("git show HEAD:a.txt")) == ("Open the shop", "1")


@pytest.mark.parametrize(
    "ask", ['the last commit says "Opne" for "Open"', 'it should be "Open", not "Opne"', 'I meant "Open the"']
)
def test_a_slip_in_the_last_message_is_put_right_and_the_rest_of_it_stays(repo, ask):
    repo.sh("git commit -q --allow-empty -m 'Opne the shop on Sundays' -m 'Until noon.' a.txt")
    assert repo.say(f"Amend: {ask}", plan='amend "Open"').ok
    assert repo.sh("git log -1 --format=%B") == "Open the shop on Sundays\n\nUntil noon."


def test_a_file_that_is_named_in_words_is_the_one_whose_changes_go(repo):
    repo.has({"late_fees.py": "A = 1\n"})
    repo.sh("git add late_fees.py && git commit -qm Fees && echo 'B = 2' >>late_fees.py")
    assert repo.say("throw away my edits to the late fees", plan="discard", discard="all", files="late_fees.py").ok
    assert repo.sh("git status --short") == "M a.txt\n M b.txt"


def test_a_forgotten_file_is_added_to_the_last_commit(repo):
    assert repo.say("a.txt belongs in the last commit too", plan="amend", files="a.txt").ok
    assert (repo.sh("git log --format=%s"), repo.sh("git status --short")) == ("Start", "M b.txt")


def test_work_is_stashed(repo):
    assert repo.say("shelve my work for now", plan="stash").ok
    assert repo.sh("git status --short") == ""
    assert repo.sh("git stash pop -q; cat a.txt b.txt") == "2\n2"


def test_one_file_is_unstaged_and_keeps_its_change(repo):
    repo.sh("git add -u")
    assert repo.say("b.txt shouldn't be staged", plan="unstage").ok
    assert repo.sh("git status --short") == "M  a.txt\n M b.txt"


def test_only_the_file_that_is_named_is_discarded(repo):
    assert repo.say("revert what I did to a.txt", plan="discard", discard="all", files="a.txt").ok
    assert (repo.read("a.txt"), repo.read("b.txt")) == ("1\n", "2\n")


def test_a_file_that_is_named_to_be_kept_is_not_discarded_even_after_a_yes(repo):
    answers = {"plan": "discard", "discard": "all", "files": "a.txt"}
    assert not repo.say("throw it all away except b.txt", **answers).ok
    repo.say("yes", sequel="yes", **answers)
    assert repo.read("b.txt") == "2\n"


def test_discarding_everything_lists_the_files_and_waits_for_a_yes(repo):
    offer = repo.say("throw away my changes", plan="discard", discard="all")
    assert (offer.ok, "a.txt, b.txt" in offer.answer, repo.read("a.txt")) == (False, True, "2\n")
    assert repo.say("yes", sequel="yes", plan="discard", discard="all").ok
    assert repo.sh("git status --short") == ""


def test_stashed_work_is_restored(guided):
    guided.has({"a.txt": "1\n"}, git=True)
    guided.sh("echo 2 > a.txt && git stash -q")
    assert guided.say("get my stashed work back", kind="git").ok
    assert guided.read("a.txt") == "2\n"


def test_no_branch_is_made_unasked(repo):
    done = repo.say("run the formatter", kind="run", command="git checkout -b work")
    assert (done.ok, repo.sh("git branch --show-current")) == (False, "main")


@pytest.mark.parametrize(("untracked", "paths"), [("yes", ["a.txt", "b.txt", "new.txt"]), ("no", ["a.txt", "b.txt"])])
def test_a_message_without_quotes_is_the_users_own_and_names_no_file(repo, untracked, paths):
    repo.has({"new.txt": "1\n"})
    answers = {"dictated": "yes", "message": "Tidy fee.py", "untracked": untracked}
    assert repo.say("commit everything with the message tidy fee.py", kind="git", **answers).ok
    assert last_commit(repo) == ("tidy fee.py", paths)
