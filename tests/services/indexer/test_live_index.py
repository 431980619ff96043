"""However a workspace got to its state, its index must be the one that a fresh build gives."""

import itertools
import shutil
import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from hearth.services.lib.codeindex.cards import cards_of
from hearth.services.lib.codeindex.schema import index_folder, open_index, open_vectors
from tests.support.hearth_home import MODELS, wait_for, write_files
from tests.support.indexes import build, update

FOLDERS = ["pkg", "pkg/sub", "lib"]
FILES = [f"{folder}{name}" for folder in ("", "pkg/", "pkg/sub/", "lib/") for name in ("a.py", "b.py", "__init__.py")]
LINES = [
    "from a import *",
    "from b import Base, make",
    "from .a import make",
    "from . import b",
    "from pkg import Base",
    "from pkg.sub.a import *",
    "import pkg.b as b",
    "__all__ = ['Base']",
    "class Base:\n    def run(self): return self.step()\n    def step(self): return make()",
    "class Child(Base):\n    def step(self): super().step()",
    "class Base(Child): ...",
    "def make(): return Child()",
    "def make(): return b.make()",
    "def use(x):\n    make().run()\n    x.step()\n    b.Base().step()",
    "make = Base",
    "def broken(:",
]
OTHERS = {
    "lib/x.go": ["package lib\ntype T struct{}\nfunc F() { G().M() }", "package lib\nfunc F() {}"],
    "lib/y.go": ["package lib\nfunc G() T {}\nfunc (t T) M() {}", "package lib\nfunc G() {}"],
    "m.go": ['package main\nimport "m/lib"\nfunc main() { lib.F() }'],
    "go.mod": ["module m", "module n"],
    "pkg/i.js": ["export * from './j'\nexport function f() {}", "import {g} from './j'\ng()"],
    "pkg/j.js": ["export const g = () => {}", "import {f} from './i'\nf()"],
    ".gitignore": ["", "lib/", "a.py", "*.py\n!b.py"],
    "pkg/.gitignore": ["sub", "!a.py"],
}
python_files = st.tuples(st.sampled_from(FILES), st.lists(st.sampled_from(LINES), max_size=5).map("\n".join))
files = python_files | python_files | st.sampled_from([(p, text) for p, texts in OTHERS.items() for text in texts])
changes = st.one_of(
    st.tuples(st.just("save"), files),
    st.tuples(st.just("save"), files),
    st.tuples(st.just("delete"), st.sampled_from([*FILES, *FOLDERS, *OTHERS])),
    st.tuples(st.just("move"), st.permutations(FILES) | st.permutations(FOLDERS)),
)


def apply(root, change):
    """Make the change, and return the paths that file events would name."""
    match change:
        case ("save", (name, text)):
            write_files(root, {f"{name}~": text})
            (root / f"{name}~").replace(root / name)
            return [name]
        case ("delete", name) if (root / name).exists():
            shutil.rmtree(root / name) if name in FOLDERS else (root / name).unlink()
            return [name]
        case ("move", [old, new, *_]) if (
            (root / old).exists() and not new.startswith(old) and not (root / new).is_dir()
        ):
            (root / new).parent.mkdir(parents=True, exist_ok=True)
            (root / old).replace(root / new)
            return [old, new]
    return []


def contents(db):
    with db.transaction():
        return {
            "files": db.rows("select path, hash, skipped, language, role, module from files order by path"),
            "symbols": db.rows("select id, name, qualified, parent, kind, start, end from symbols order by id"),
            "chunks": db.rows("select key, symbol, start, end, text from chunks order by key"),
            "words": db.rows("select * from terms"),
            "edges": sorted(db.rows("select kind, source, target, certain, line from edges")),
        }


def cards(db):
    return {
        path: (revision, cards_of(db, file, path))
        for file, path, revision in db.rows("select id, path, revision from files")
    }


@settings(max_examples=150)
@given(st.lists(files, min_size=6, max_size=16), st.lists(st.tuples(changes, st.booleans()), min_size=1, max_size=6))
def test_any_changes_end_in_the_index_of_a_fresh_build(start, steps):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        live = build(Path(scratch), dict(start))
        for change, events_arrive in steps:
            before, paths = cards(live.db), apply(root, change)
            named = [path.removesuffix(".gitignore").rstrip("/") for path in paths]
            update(live, root, named if events_arrive else [""])
            for path, (revision, now) in cards(live.db).items():
                assert before.get(path, (None, now))[1] == now or before[path][0] != revision, f"stale cards in {path}"
        assert contents(live.db) == contents(build(Path(scratch, "fresh"), root=root).db)


def test_real_events_in_two_workspaces_a_branch_switch_and_downtime(hearth, tmp_path):
    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments],
            cwd=big,
            check=True,
            capture_output=True,
        )

    def assert_catches_up(root):
        fresh = contents(build(tmp_path / f"fresh{next(numbers)}", root=root).db)
        live = open_index(index_folder(hearth.home, str(root)), read_only=True)
        wait_for(lambda: contents(live) == fresh, 60)

    numbers = itertools.count()
    big = write_files(
        tmp_path / "big", {f"p{n % 20}/m{n}.py": f"from base import f\ndef g{n}(): f()" for n in range(1050)}
    )
    small = write_files(tmp_path / "small", {"pkg/a.py": "\n".join(LINES[8:12]), "pkg/__init__.py": "from .a import *"})
    write_files(big, {"base.py": "def f(): ..."})
    git("init", "-b", "one")
    git("add", "-A")
    git("commit", "-m", "one")
    git("switch", "-c", "two")
    write_files(
        big,
        {f"p{n % 20}/m{n}.py": f"import base\ndef h{n}(): base.k()" for n in range(1050)} | {"base.py": "def k(): ..."},
    )
    git("mv", "p3", "moved")
    git("commit", "-am", "two")
    for root in (big, small):
        hearth.run(
            "index", root, "--wait", "words", env={"HEARTH_OFFLINE": "1", "HEARTH_MODELS": str(tmp_path / "none")}
        )

    git("switch", "one")
    apply(small, ("save", ("b.py", "from pkg import make\nmake().run()")))
    assert_catches_up(big)
    assert_catches_up(small)
    (small / "pkg").rename(tmp_path / "outside")
    assert_catches_up(small)
    (tmp_path / "outside").rename(small / "pkg")
    write_files(big, {".hearthignore": "p1*/\nbase.py"})
    assert_catches_up(small)
    assert_catches_up(big)
    hearth.run("down")
    apply(small, ("save", ("pkg/a.py", "def make(): ...")))
    hearth.run("up")
    assert_catches_up(small)


def test_changing_the_embedding_model_re_embeds_while_search_goes_on(hearth, shop, tmp_path):
    for name in ("minilm", "minilm-full"):
        shutil.copytree(MODELS / "minilm", tmp_path / "models" / name)
    hearth.env["HEARTH_MODELS"] = str(tmp_path / "models")
    chunks = hearth.json("index", shop)["chunks"]
    hearth.run("config", "set", "embedding.model", "minilm-full")
    assert hearth.hits(shop, "value-added tax")[0]["path"] == "shop/tax.py"
    wait_for(lambda: hearth.hits(shop, "value-added tax")[0]["similarity"])
    vectors = open_vectors(index_folder(hearth.home, str(shop)), "minilm-full", read_only=True)
    assert vectors.value("select count(*) from vectors") == chunks


def test_a_card_is_embedded_again_when_a_caller_appears_in_another_file(hearth, tmp_path):
    root = write_files(tmp_path / "project", {"a.py": "def leaf(): ...\n\n\ndef other(): ..."})
    hearth.run("index", root)
    vectors = open_vectors(index_folder(hearth.home, str(root)), "minilm", read_only=True)
    before = set(vectors.rows("select card from vectors where path = 'a.py'"))
    write_files(root, {"b.py": "from a import leaf\ndef checkout(): leaf()"})
    wait_for(lambda: len(set(vectors.rows("select card from vectors where path = 'a.py'")) - before) == 1)
