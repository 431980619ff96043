"""Guided's steps on commits that exist."""

import pytest


@pytest.fixture
def repo(guided):
    guided.has({"a.txt": "0\n"}, git=True)
    guided.sh('for n in One Two Three; do echo $n > $n.txt; git add -A; git commit -qm "Add $n"; done')
    return guided


def log(repo):
    return repo.sh("git log --format=%s").split("\n")


def test_the_commit_that_is_quoted_is_reverted(repo):
    assert repo.say('revert the "Add Two" commit', kind="git").ok
    assert (log(repo)[:2], sorted(repo.files)) == (['Revert "Add Two"', "Add Three"], ["One.txt", "Three.txt", "a.txt"])


def test_a_revert_that_conflicts_or_fits_several_commits_changes_nothing(repo):
    repo.sh("echo more >> Two.txt; git commit -qam Extend")
    before = log(repo), repo.files
    for subject in ("Add Two", "Add"):
        assert not repo.say(f'revert the "{subject}" commit', kind="git").ok
        assert (log(repo), repo.files, repo.sh("git status --porcelain")) == (*before, "")


def test_a_commit_is_not_amended_to_the_subject_of_another(repo):
    assert not repo.say('amend the last commit to say "Add Two"', plan='amend "Add Two"').ok
    assert log(repo) == ["Add Three", "Add Two", "Add One", "Start"]


def test_commits_are_squashed_without_the_uncommitted_work(repo):
    repo.has({"a.txt": "1\n"})
    assert repo.say('squash the last two commits as "Add 2 more"', kind="git").ok
    assert (log(repo), repo.sh("git status --porcelain")) == (["Add 2 more", "Add One", "Start"], "M a.txt")


def test_a_pushed_commit_is_rewritten_only_after_a_yes(repo):
    repo.sh("git update-ref refs/remotes/origin/main HEAD")
    plan = 'amend "Add the third"'
    done = repo.say('the last commit should be called "Add the third"', plan=plan)
    assert (done.ok, "has been pushed" in done.answer, log(repo)[0]) == (False, True, "Add Three")
    assert repo.say("yes", plan=plan, sequel="yes").ok
    assert log(repo)[0] == "Add the third"


def test_a_plan_that_forgets_the_branch_does_not_commit_on_the_old_one(repo):
    repo.has({"a.txt": "1\n"})
    ask = 'start a branch notes and commit there as "Add notes"'
    assert repo.say(ask, plan='commit "Add notes"', command="git switch -c notes").ok
    assert (repo.sh("git log -1 --format=%s main"), log(repo)[0]) == ("Add Three", "Add notes")


def test_a_yes_to_making_the_change_is_no_yes_to_rewriting_what_was_pushed(repo):
    repo.sh("git update-ref refs/remotes/origin/main HEAD")
    plan = 'amend "Add the third"'
    close = {"git": 0.03, "question": 0.97}
    assert '"yes"' in repo.say('amend the last commit to say "Add the third"', plan=plan, kind=close).answer
    done = repo.say("yes", plan=plan, sequel="yes")
    assert (done.ok, "has been pushed" in done.answer, log(repo)[0]) == (False, True, "Add Three")
    assert repo.say("yes", plan=plan, sequel="yes").ok
    assert log(repo)[0] == "Add the third"


def test_an_undone_commit_leaves_its_changes_and_takes_no_others(repo):
    repo.has({"a.txt": "mine\n"})
    assert repo.say("undo my last commit, I still want the changes", plan="amend", command="git reset --soft HEAD~").ok
    assert (log(repo)[0], repo.read("a.txt")) == ("Add Two", "mine\n")
    assert repo.sh("git diff --cached --name-only")


def test_only_the_deleted_file_that_is_named_comes_back(repo):
    repo.sh("rm One.txt Two.txt; echo mine > a.txt")
    assert repo.say("I deleted One.txt by accident, bring it back", kind="git").ok
    assert repo.sh("git status --short") == "D Two.txt\n M a.txt"


def test_one_commit_is_picked_from_another_branch_by_its_words(repo):
    repo.sh('git switch -qc spike; for n in logo footer; do echo > $n; git add -A; git commit -qm "Draw the $n"; done')
    repo.sh("git switch -q main")
    assert not repo.say("cherry-pick that commit from spike", kind="git").ok
    assert repo.say("cherry-pick the commit that draws the logo from spike", kind="git").ok
    assert log(repo)[:2] == ["Draw the logo", "Add Three"]


@pytest.mark.parametrize("command", ["git branch -D old", "git branch -d old --force", "git branch -df old"])
def test_a_branch_is_not_deleted_by_force_on_a_condition(repo, command):
    repo.sh("git branch old")
    done = repo.say("delete the branch old, but only if it is merged", kind="git", command=command)
    assert (done.ok, repo.sh("git branch --list old")) == (False, "old")


def test_a_stash_gets_the_name_in_quotes(repo):
    repo.has({"a.txt": "mine\n"})
    assert repo.say('stash this as "half a thought"', plan="stash").ok
    assert repo.sh("git stash list").endswith("half a thought")
