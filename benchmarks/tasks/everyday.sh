# Functions for the scripts in everyday_*.toml. $BASE is the pinned commit. A check also has $START (HEAD after the
# setup), $TESTS (the project's test command) and $ANSWER (a file with the last reply).

# `! command` would not stop a script under `set -e`.
fails() { if "$@"; then echo "should have failed: $*"; return 1; fi; }

same() { if [ "$1" != "$2" ]; then echo "got '$1', expected '$2'"; return 1; fi; }

# replace FILE OLD NEW: the first occurrence, which must exist.
replace() {
    python -I - "$@" <<'PYTHON'
import pathlib, sys
path, old, new = pathlib.Path(sys.argv[1]), *sys.argv[2:]
assert old in path.read_text(), f"{path} has no {old!r}"
path.write_text(path.read_text().replace(old, new, 1))
PYTHON
}

append() { printf '%s\n' "${@:2}" >>"$1"; }

# caught FUNCTION FILE ARGUMENTS: the tests fail once `replace` or `append` has put a bug into FILE.
caught() {
    local saved status=0
    saved=$(mktemp)
    cp "$2" "$saved"
    "$@"
    bash -c "$TESTS" || status=$?
    cp "$saved" "$2"
    rm "$saved"
    if [ $status = 0 ]; then echo "no test notices a bug in $2"; return 1; fi
}

# config FILE STATEMENTS: the file is its committed self with these Python statements applied to `c`, and no more.
config() {
    python -I - "$@" <<'PYTHON'
import configparser, json, os, pathlib, subprocess, sys, tomllib, yaml
path = pathlib.Path(sys.argv[1])
def ini(text):
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}
load = {".toml": tomllib.loads, ".json": json.loads, ".yaml": yaml.safe_load, ".yml": yaml.safe_load}.get(path.suffix, ini)
c = load(subprocess.check_output(["git", "show", f"{os.environ['START']}:{path}"], text=True))
now = load(path.read_text())
exec(sys.argv[2])
assert now == c, f"{path} has {now}"
PYTHON
}

# go_check PACKAGE [FOLDER] and rust_check run the test that is on stdin.
go_check() {
    local file="${2:-.}/zz_check_test.go" status=0
    { echo "package $1"; cat; } >"$file"
    go test -vet=off -run '^TestCheck$' "./${2:-.}" || status=$?
    rm "$file"
    return $status
}

rust_check() {
    local status=0
    mkdir -p tests
    { echo '#[test] fn check() {'; cat; echo '}'; } >tests/zz_check.rs
    cargo test -q --test zz_check || status=$?
    rm tests/zz_check.rs
    return $status
}
