"""What runs with no question, and what "always" covers."""

import pytest

from hearth.bus.contract import Context
from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.permissions.prefixes import prefix_of
from hearth.services.agent.safety.permissions.readers import folders_of, literal_commands, reads_of
from hearth.services.agent.safety.rules import Rules
from tests.support.hearth_home import write_files
from tests.support.workspace import SECRET

READ = """git status --short && git log --oneline -5 | head -3
git --no-pager diff HEAD~1 -- src/a.py
git log --format='%h %s' --since="2 days ago" | grep -i fix
git show --stat HEAD@{1} | sort
git branch -a; git stash list; git remote -v; git tag --list 'v*'
node -v; python3 --version; git --version
git blame -L 1,5 src/a.py
cd src && ls -la *.py 2>/dev/null
grep -rn "/api/users" src --include=*.py
sed -n '1,20p' src/a.py
find . -name '*.py' -not -path './x/*' | wc -l""".splitlines()
ASKED = """git -c core.pager=x log
git log --output=x
git log -Ssk-a
git diff --word-diff-regex=.
git show HEAD:src/a.py | grep -c sk-a
git grep sk-a HEAD
git grep -e sk-a HEAD
git log -p -- old/.env
node -v x.js
python3 -v
yarn --version
git branch new
git stash
git remote add a b
git tag v1
git reflog expire
cat .env
cat .e*
cat < src/a.py
cat ../notes.txt
cat way-out/notes.txt
cat */notes.txt
cat ~/notes.txt
cat $HOME/notes.txt
cat {..,.}/notes.txt
cd .. && ls
cd; ls
(cd src); ls
ls > listing
ls $(touch x)
ls; touch x
head -c 12 src/a.py
grep -o 'sk-.' src/a.py
sed -n '1e touch x' src/a.py
sed -i 1p src/a.py
find . -delete
sort -o x src/a.py
rg --pre sh x
./ls""".splitlines()
PREFIXES = {
    "pytest -q tests/test_a.py": "pytest *",
    "python -m pytest -x": "pytest *",
    "python3 run.py 1": "python run.py *",
    "npm run build -- --watch": "npm run build *",
    "npm test": "npm test *",
    "npx vitest run": "npx vitest *",
    "uv run pytest -q": "uv run pytest *",
    "uv run --group dev --python=3.11 --frozen python3 -m pytest -q": "uv run pytest *",
    "npm run test -- a": "npm test *",
    **dict.fromkeys(["uv run --python ./x pytest", "uv run --with x pytest", "uv run --group pytest"], ""),
    "git commit -m x": "git commit *",
    **dict.fromkeys(["python -c 1", "python", "uv run python -c 1", "bash x.sh", "env pytest", "rm x", "npm run"], ""),
    **dict.fromkeys(["git -c a=b commit", "git reset --hard", "git push", "make", "npx -y x", "py*est"], ""),
}


def test_which_lines_only_read(shared, workspace):
    workspace.write({"src/a.py": "", ".env": ""})
    (workspace.root / "way-out").symlink_to(workspace.home)
    settings = shared.context().settings
    context = Context(str(workspace.root), settings, "", str(workspace.home))
    paths = Paths(context, shared.home, Rules(settings.permissions, []))

    def reads(line):
        commands = literal_commands(line)
        return bool(commands and reads_of(commands, paths, folders_of(commands, paths.workspace)))

    assert [line for line in READ + ASKED if reads(line)] == READ


@pytest.mark.parametrize(("line", "prefix"), PREFIXES.items())
def test_the_prefix_that_always_offers(tmp_path, line, prefix):
    write_files(tmp_path, {"run.py": ""})
    assert prefix_of(line.split(), tmp_path, network=False) == prefix


def test_reading_is_not_asked_about_unless_it_could_show_a_secret(workspace):
    workspace.write({".env": f"API_KEY={SECRET}\n", "src/a.py": "a = 1\n", "conf.py": 'password = "hG7xk29sLq01"\n'})
    workspace.commit_all()
    workspace.git("config", "core.fsmonitor", "touch ran")
    workspace.write({"src/a.py": "a = 2\n"})
    receipt = workspace.call("shell", command="git status --short && git log -p && cat src/*.py", answer="no")
    assert (receipt.ok, receipt.read_only, workspace.asked) == (True, True, [])
    assert all(text in receipt.output for text in (" M src/a.py", "Start", "\na = 2"))
    assert workspace.ok("shell", command="grep -r = src", answer="no") == "src/a.py:a = 2\n"
    assert not any(text in receipt.output for text in (SECRET, "hG7xk29sLq01"))
    assert not (workspace.root / "ran").exists()
    blob = workspace.git("rev-parse", "--short", "HEAD:.env").strip()
    for line in (f"git show {blob}", "grep -c hG7 conf.py", "grep -rl -e hG7 -e x", "git blame .env"):
        assert "not approved" in workspace.refused("shell", command=line, answer="no"), line
    workspace.settings["permissions.deny"] = ["read_file(src/)"]
    assert "not approved" in workspace.refused("shell", command="git show", answer="no")
    workspace.settings["permissions.ask"] = ["shell(git *)"]
    assert "not approved" in workspace.refused("shell", command="git log", answer="no")


def test_always_covers_a_prefix_that_nothing_else_rides_on(workspace):
    workspace.write({"sub/a": ""})
    workspace.ok("shell", command="seq 3 | tail -1", answer="always")
    assert [question.always for question in workspace.asked] == ["seq *"]
    assert workspace.ok("shell", command="cd sub && seq 2 5 2>&1 | head -1", answer="no") == "2\n"
    for line in ("seq 1 && touch x", "seq $(touch x)", "seq `touch x`", "seq 1 > x", "A=1 seq 1", "seq 1\ntouch x"):
        assert "not approved" in workspace.refused("shell", command=line, answer="no"), line
    assert "not approved" in workspace.refused("shell", command="seq 1", network=True, answer="no")


def test_an_install_follows_the_users_registry_and_sees_no_login(workspace):
    npm = f"registry=https://sam:{SECRET}@npm.invalid/\r\n//npm.invalid/:_authToken={SECRET}\r\nignore-scripts=true\r\n"
    pip = f"[global]\nclient-cert = {SECRET}\nextra-index-url =\n  https://{SECRET}@pip.invalid/simple\n"
    write_files(workspace.home, {".npmrc": npm, ".config/pip/pip.conf": pip})
    line = 'npm config get registry ignore-scripts; cat "$PIP_CONFIG_FILE" "$NPM_CONFIG_USERCONFIG"'
    output = workspace.ok("shell", command=line)
    assert output.startswith("registry=https://npm.invalid/\nignore-scripts=true\n")
    assert ("[global]\nextra-index-url =\n  https://pip.invalid/simple\n" in output, SECRET in output) == (True, False)
    workspace.settings["tools.sandbox_readable"] = [str(workspace.home / ".npmrc")]
    assert "_authToken" in workspace.ok("shell", command='cut -d= -f1 "$(npm config get userconfig)"')


def test_always_for_one_edit_covers_the_others_and_receipts_have_the_diff(workspace):
    workspace.ok("write_file", path="a.txt", content="one\n", answer="always")
    edited = workspace.call("edit_file", path="a.txt", old="one", new="two", answer="no")
    assert (edited.asked, edited.diff.endswith("-one\n+two\n")) == (False, True)
    workspace.ok("move", source="a.txt", destination="b.txt", answer="no")
    ran = workspace.call("shell", command="echo three > b.txt")
    assert (ran.asked, ran.diff) == (True, "--- a/b.txt\n+++ b/b.txt\n@@ -1,1 +1,1 @@\n-two\n+three\n")
