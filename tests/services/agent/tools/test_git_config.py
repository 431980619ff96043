"""Git in the sandbox does what the user's own git does, or refuses and says why."""

import subprocess
import tempfile

import pytest

from tests.support.hearth_home import write_files
from tests.support.workspace import SECRET, everything_in


@pytest.fixture
def repository(workspace):
    workspace.write({"a.txt": "1\n"})
    workspace.git("init", "-b", "main")
    workspace.commit_all()
    return workspace


def configure(workspace, **settings):
    for key, value in settings.items():
        workspace.git("config", "--global", key.replace("_", "."), str(value))


def script(path, text):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def commits(workspace):
    return int(workspace.git("rev-list", "--count", "HEAD"))


def test_lfs_stores_a_pointer_and_a_switch_brings_the_content(boxed, repository):
    boxed.git("lfs", "install", "--skip-repo")
    boxed.ok("git_branch", name="art", create=True)
    boxed.write({"big.bin": "pixels"})
    boxed.ok("shell", command="git lfs track '*.bin'")
    boxed.ok("git_add")
    boxed.ok("shell", command="git commit -m Art && git switch main && test ! -e big.bin")
    assert boxed.git("cat-file", "-p", "art:big.bin").startswith("version https://git-lfs")
    boxed.ok("git_branch", name="art")
    assert (boxed.read("big.bin"), boxed.ok("git_status")) == ("pixels", "## art\n")
    assert "git lfs pre-push" in boxed.read(".git/hooks/pre-push")


def test_includes_hooks_attributes_ignores_templates_and_aliases_hold_and_no_credential_does(boxed):
    home = boxed.home
    (home / "hooks").mkdir()
    (home / "hooks/commit-msg").symlink_to(script(home / "dotfiles/ticket", 'git config team.ticket >>"$1"'))
    script(home / "tools/upper", "tr a-z A-Z")
    files = {
        ".config/git/attributes": "*.up filter=upper\n",
        ".config/git/ignore": "*.tmp\n",
        "template/description": "ours\n",
        "conf/all": f'[team]\nticket = T-7\napiToken = {SECRET}\n[includeIf "gitdir:~/project/"]\npath = work\n'
        f'[includeIf "gitdir:~/other/"]\npath = other\n[credential]\nhelper = "!echo password={SECRET}"\n',
        "conf/work": f'[user]\nemail = me@work.example\n[url "https://{SECRET}@host.example/"]\ninsteadOf = h:\n',
        "conf/other": "[user]\nemail = me@other.example\n",
    }
    write_files(home, files)
    configure(
        boxed, core_hooksPath="~/hooks", init_templateDir="~/template", alias_ci="commit -m", include_path="conf/all"
    )
    configure(boxed, filter_upper_clean="~/tools/upper", http_extraHeader=f"X-Login: {SECRET}")
    boxed.write({"a.up": "quiet\n", "b.tmp": ""})
    boxed.ok("shell", command="git init && git add . && git ci First")
    assert boxed.git("log", "--format=%ae %B", "--name-only").split() == ["me@work.example", "First", "T-7", "a.up"]
    assert (boxed.git("show", "HEAD:a.up"), boxed.read(".git/description")) == ("QUIET\n", "ours\n")
    boxed.git("remote", "add", "origin", f"https://me:{SECRET}@host.example/a.git")
    seen = boxed.ok("shell", command='{ git config -l; cat .git/config ~/conf/* "$TMPDIR"/git/config-*; } | rev')[::-1]
    assert "https://host.example/a.git" in seen
    assert SECRET not in seen


def test_a_global_hook_stops_a_commit(repository):
    configure(repository, core_hooksPath=script(repository.home / "hooks/pre-commit", "echo not today; exit 1").parent)
    repository.write({"a.txt": "2\n"})
    assert "not today" in repository.call("git_commit", message="Two", all=True).output
    assert commits(repository) == 1


@pytest.mark.parametrize("way", ["linked hook", "hooks elsewhere", "hook's list", "include", "optional filter"])
def test_what_the_sandbox_cannot_honour_is_refused_and_a_person_can_run_it_outside(repository, way):
    home, root = repository.home, repository.root
    hook = script(home / "mine/commit-msg", 'echo marked >>"$1"')
    if way == "linked hook":
        (root / ".git/hooks/commit-msg").symlink_to(hook)
    elif way == "hooks elsewhere":
        repository.git("config", "core.hooksPath", "~/mine")
    elif way == "hook's list":
        script(root / ".git/hooks/commit-msg", 'if [ -f "$HOME/notes.txt" ]; then echo marked >>"$1"; fi')
    elif way == "include":
        write_files(home, {"mine/config": "[user]\nname = marked\n"})
        repository.git("config", "include.path", "~/mine/config")
    else:
        write_files(home, {"mine/mark.sed": "s/2/marked/\n", ".config/git/attributes": "*.txt filter=mark\n"})
        configure(repository, filter_mark_clean="sed -f ~/mine/mark.sed")
    repository.write({"a.txt": "2\n"})
    assert "The sandbox" in repository.refused("shell", command="git -C . commit -am Two")
    assert (commits(repository), repository.asked[-1].needs_person) == (1, True)
    repository.ok("git_commit", message="Two", all=True, answer="once")
    assert "marked" in repository.git("show")


def test_commits_and_tags_are_signed_with_an_ssh_key_that_no_command_sees(boxed, repository):
    key = boxed.home / ".ssh/signing"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (boxed.home / "signers").write_text(f"user@example.com {key.with_suffix('.pub').read_text()}")
    configure(boxed, gpg_format="ssh", user_signingKey="~/.ssh/signing", gpg_ssh_allowedSignersFile="~/signers")
    configure(boxed, commit_gpgSign="true", tag_gpgSign="true")
    boxed.write({"a.txt": "2\n", "release.sh": "git commit --allow-empty -m Unseen"})
    boxed.ok("git_commit", message="Two \\n ü", all=True)
    boxed.ok("shell", command="git tag -m One v1 && git verify-tag v1 && ! cat $(git config --path user.signingKey)")
    assert boxed.git("log", "-1", "--format=%G?") == "G\n"
    assert "only for a command that names git" in boxed.refused("shell", command="sh release.sh")
    key.unlink()
    assert "Signing with your key failed" in boxed.refused("shell", command="git commit --allow-empty -m Three")
    assert commits(boxed) == 2


def test_commits_and_tags_are_signed_with_a_gpg_key(repository):
    with tempfile.TemporaryDirectory() as keys:  # a short path, for the agent's socket
        repository.env["GNUPGHOME"] = keys
        try:
            making = ["gpg", "--batch", "--passphrase=", "--quick-gen-key", "Test User <user@example.com>", "ed25519"]
            subprocess.run(making, env=repository.env, check=True, capture_output=True)
            configure(repository, commit_gpgSign="true")
            repository.ok("shell", command="git commit --allow-empty -m Two && git tag -s -m One v1")
            repository.git("verify-commit", "HEAD")
            repository.git("verify-tag", "v1")
        finally:
            subprocess.run(["gpgconf", "--kill", "gpg-agent"], env=repository.env, check=True)


@pytest.mark.parametrize("obstacle", [".agents/rules.md", ".env", "b.bin", "tracking"])
def test_a_switch_that_cannot_finish_changes_nothing(repository, obstacle):
    git = repository.git
    git("lfs", "install")
    git("switch", "-c", "other")
    repository.write({"a.txt": "2\n", obstacle: "theirs\n", ".gitattributes": "*.bin filter=lfs\n"})
    repository.commit_all()
    git("switch", "main")
    if obstacle == ".env":
        repository.write({".env": "mine\n", ".git/info/exclude": ".env\n"})
    elif obstacle == "b.bin":
        (repository.root / ".git/lfs/objects").rename(repository.home / "not fetched")
    elif obstacle == "tracking":
        git("remote", "add", "origin", ".")
        git("fetch", "--quiet")
        git("branch", "-D", "other")
    configure(repository, alias_co="checkout")

    def state():
        return everything_in(repository.root, [repository.root / ".git"]), git("status", "--short", "--branch")

    before = state()
    assert "The sandbox" in repository.refused("git_branch", name="other")
    assert "The sandbox" in repository.refused("shell", command="git co other")
    assert state() == before
    if obstacle != "b.bin":
        repository.ok("git_branch", name="other", answer="once")
        assert (repository.read(obstacle), git("status", "--short")) == ("theirs\n", "")
