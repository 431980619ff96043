"""These lines are given only to the function that reads them. Nothing here can run one."""

import pytest

from hearth.configs.errors import Code, HearthError
from hearth.services.agent.safety.paths import Paths
from hearth.services.agent.safety.permissions.commands import examine
from hearth.services.agent.safety.rules import Rules


@pytest.fixture
def paths(workspace):
    context = workspace.hearth.context(workspace.root, workspace.home)
    return Paths(context, workspace.hearth.home, Rules(context.settings.permissions, []))


BLOCKED = r"""
rm -rf /
rm -fr /*
rm -r -f -- //
/bin/rm --recursive --force /usr/..
r''m -rf "/"
\rm -rf '/'
$'\x72m' -rf /
{rm,-rf,/}
rm${IFS}-rf${IFS}/
X=rm; Y=/; $X -rf "$Y"
for d in /; do rm -rf $d; done
$(echo rm) -rf /
`which rm` -rf ~
"$(cat name)" -rf /
rm -rf "$HOME"
rm -rf ${HOME}/
rm -rf ..
rm -rf $UNSET/*
cd / && rm -rf *
true || (ls; rm -rf /etc)
echo $(rm -rf /)
env A=1 nice -n 5 timeout 3s rm -rf /
bash -lc 'sh -c "rm -rf /"'
eval 'rm -rf' /
echo 'rm -rf /' | sh
sh <<< 'rm -rf /'
trap 'rm -rf /' EXIT
echo aaaa | base64 -d | bash
find / -delete
find ~ -type f -exec rm {} +
chmod -R 777 /
mkfs /dev/sda
ls && "mkfs".ext4 /dev/sda1
dd if=/dev/zero of=/dev/sda
echo x > /dev/nvme0n1
echo x | tee /etc/hosts
:(){ :|:& };:
bomb() { bomb & bomb; }; bomb
sh -c ':(){ :|:& };:'
sudo ls
kill -9 -1
shutdown -h now
cat ~/.ssh/id_ed25519
""".strip().split("\n")

ORDINARY = r"""
rm -rf build dist/* ./node_modules
rm -rf "$TMPDIR/x" $out/cache
echo 'rm -rf /' > notes.md
git commit -m "Block mkfs and sudo"
grep -r shutdown src | sort
find . -name '*.pyc' -delete
echo .env >> .gitignore
dd if=/dev/zero of=blank.img count=1 2>/dev/null
cat input | bash script.sh
command -v sudo
kill -1 1234
retry() { make || retry; }; retry
""".strip().split("\n")


def test_disasters_are_blocked_however_they_are_written(paths):
    missed = []
    for line in [*BLOCKED, "r\\\nm -rf /", "bash <<END\nrm -rf /\nEND", "eval " * 30 + "ls"]:
        try:
            examine(line, paths, paths.workspace)
            missed.append((line, "allowed"))
        except HearthError as error:
            missed += [(line, error)] if error.code != Code.BLOCKED else []
    assert not missed


def test_ordinary_commands_are_not(paths):
    for line in ORDINARY:
        assert examine(line, paths, paths.workspace)


def test_an_allowed_command_carries_nothing_else_with_it(workspace, paths):
    chosen = {"permissions.allow": ["shell(pytest *)", "shell(ls *)"], "permissions.deny": ["shell(git push *)"]}
    rules = Rules(workspace.hearth.context(**chosen).settings.permissions, ["shell"])
    for effect, lines in {
        "allow": ["pytest", "ls -l && pytest -q 2>&1", "ls 2>/dev/null"],
        None: ["ls; make", "ls $(make)", "ls > a.py", "PATH=. ls", "./ls", "ls $X", "lsof", "ls() { ls; }; ls", "ls '"],
        "deny": ["git push", "ls && /usr/bin/git 'push' origin", "sh -c 'env git push'"],
    }.items():
        for line in lines:
            assert (line, rules.judge("shell", examine(line, paths, paths.workspace))[0]) == (line, effect)
