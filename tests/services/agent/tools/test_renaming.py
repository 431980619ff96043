"""In these projects `OLD` marks a word that must be renamed, and the plain name one that must stay."""

import pytest

from tests.services.agent.tools.test_notebooks import notebook
from tests.support.projects import SHOP


def test_a_rename_follows_the_graph_and_spares_namesakes(workspace):
    other = "def add_vat(x):\n    return x\n\n\ndef use():\n    return add_vat(1)\n"
    by_module = "from shop import tax\n\n\ndef f(add_vat=0):\n    return tax.add_vat(1) + tax.add_vat(add_vat)\n"
    workspace.write(SHOP | {"shop/other.py": other, "shop/by_module.py": by_module})
    assert "ambiguous" in workspace.refused("rename_symbol", symbol="add_vat", new_name="with_tax")
    assert "shop/other.py:1" in workspace.ok("rename_symbol", symbol="shop.tax.add_vat", new_name="with_tax")
    for name in ("shop/tax.py", "shop/basket.py"):
        assert workspace.read(name) == SHOP[name].replace("add_vat", "with_tax")
    assert workspace.read("shop/by_module.py") == by_module.replace("tax.add_vat", "tax.with_tax")
    assert workspace.read("shop/other.py") == other

    workspace.ok("rename_symbol", symbol="PasswordHasher.digest", new_name="hashed")
    assert "PasswordHasher().hashed(password, user.salt) == user.digest" in workspace.read("shop/accounts.py")
    workspace.ok("rename_symbol", symbol="PasswordHasher", new_name="Hasher")
    expected = SHOP["tests/test_accounts.py"].replace("PasswordHasher", "Hasher").replace(".digest(", ".hashed(")
    assert workspace.read("tests/test_accounts.py") == expected


PYTHON_FUNCTION = {
    "pkg/__init__.py": 'from .lib import OLD as OLD\n__all__ = ["OLD"]\n',
    "pkg/lib.py": 'def OLD(x):\n    """Unlike old."""\n    return OLD(x - 1)\n',
    "pkg/lib.pyi": "def OLD(x: int) -> int: ...\n",
    "pyproject.toml": '[project.scripts]\nold = "pkg.lib:OLD"\nother = "elsewhere:old"\n',
    "use.py": """import pkg.lib
from pkg import OLD, OLD as short
from unittest.mock import patch
TABLE = {"old": OLD}
class Holder:
    old = OLD
    def __init__(self): self.old = OLD
def f(old=OLD): return old(f(old=1)), Holder().old(1), "é", pkg.lib.OLD(f"{pkg.OLD(1)}")
patch("pkg.lib.OLD"), patch.object(pkg.lib, "OLD")
""",
    "plot.ipynb": notebook(["%matplotlib inline\n", "from pkg import OLD"], ["%time OLD('é')\n", "!old"]),
}
PYTHON_METHOD = {
    "bank.py": """from typing import Protocol
class Account:
    def OLD(self): return True
    def pay(self): return self.OLD() and getattr(self, "OLD")
class Frozen(Account):
    def OLD(self): return not super().OLD()
class Mixin:
    def OLD(self): ...
class Both(Mixin, Frozen): ...
class Quick(Account):
    OLD = Account.OLD
class Payer(Protocol):
    def OLD(self): ...
def check(a, b: Payer): return a.OLD(), b.OLD(), a.old == 3
""",
}
SCRIPTS = {
    "money.ts": "export function OLD(c: number): number\nexport function OLD(c) { return c }\n",
    "index.ts": 'export { OLD, OLD as other } from "./money"\n',
    "b.js": 'const { OLD } = require("./index")\nconst o = { KEY, old: 1 }\no.old(); { const old = 2; f(old) }\nmodule.exports = { OLD }\n',
    "c.js": 'const b = require("./b")\nfunction f() { if (b) { let old = 1 }; return b.OLD(1) }\n',
    "Cart.vue": """<template><p :a="OLD(1)" title="old">old é {{ OLD(2) }}</p></template>
<script>
import { OLD } from "./money"
export default { methods: { OLD, f() { this.OLD() } } }
</script>
""",
    "Cart.svelte": '<script>import { OLD } from "./money"</script>\n{#if OLD(1)}old {OLD(2)}{/if}\n',
    "page.html": '<p onclick="m.OLD(1)">old</p>\n<script type="module">import * as m from "./money.js"; m.OLD(2)</script>\n',
}
CASES = {
    "a Python function": ("pkg/lib.py::old", PYTHON_FUNCTION),
    "a Python method": ("Frozen.old", PYTHON_METHOD),
    "a Python class": (
        "a.old",
        {"a.py": 'class OLD:\n    def f(self, o: "list[OLD]") -> OLD: ...\n', "b.py": 'import a\nx: "a.OLD" = a.OLD()\n'},
    ),
    "a fixture": (
        "conftest.old",
        {"conftest.py": "import pytest\n@pytest.fixture\ndef OLD(): ...\n", "test_a.py": "def test_it(OLD): assert OLD\ndef f(old): ...\n"},
    ),
    "scripts among markup": ("money.old", SCRIPTS),
    "a TypeScript interface's method": (
        "A.old",
        {
            "a.ts": "interface I { OLD(): void }\nclass A implements I { OLD(): void; OLD(n?) {} }\nconst o: I = { OLD() {} }\n"
            "function f<T extends I>(i: I, t: T, all: A[]) { i.OLD(); t.OLD(); all.map((a) => a.OLD()) }\n"
        },
    ),
    "Go's implicit interfaces": (
        "File.old",
        {
            "a.go": "package a\ntype I interface { OLD(); b() }\ntype File struct{}\nfunc (f File) OLD() {}\nfunc (f File) b() {}\n"
            "type Other struct{ x int }\nfunc (o Other) old() {}\nfunc f(i I, o Other) { i.OLD(); o.old(); old := 1; _ = S{old: old} }\n",
            "b.go": "package a\ntype Net struct{ File }\nfunc (n *Net) OLD() { n.File.OLD() }\n",
        },
    ),
    "a Rust trait's method, beside a field": (
        "Size.old",
        {
            "src/lib.rs": "trait Size { fn OLD(&self) -> u8; }\nstruct A { old: u8 }\nimpl Size for A { fn OLD(&self) -> u8 { self.old } }\n"
            "fn f(a: A, old: u8) { assert!(a.OLD() > A::OLD(&a)); let b = A { old }; }\n"
        },
    ),
    "a Rust type": (
        "util.old",
        {
            "src/util.rs": "pub struct OLD;\nimpl OLD { pub fn new() -> OLD { OLD } }\nenum E { old }\n",
            "src/main.rs": "mod util;\nuse util::{OLD};\nfn main() { let a: util::OLD = OLD::new(); }\n",
        },
    ),
    "C": (
        "c.c::old",
        {
            "c.h": "int OLD(int);\n#define TWICE(x) OLD(OLD(x))\nstruct s { int old; };\n",
            "c.c": '#include "c.h"\nint OLD(int x) { return x; }\n',
            "main.c": '#include "c.h"\nint main(struct s *p) { return OLD(p->old); }\n',
            "own.c": "static int old(void) { return old(); }\n",
        },
    ),
    "a C++ class": (
        "a.h::old",
        {"a.h": "class OLD { public: OLD(); ~OLD(); void f(); };\n", "a.cpp": '#include "a.h"\nOLD::OLD() {}\nOLD::~OLD() {}\nvoid OLD::f() { OLD *p = new OLD(); }\n'},
    ),
    "Java and Kotlin": (
        "Job.old",
        {
            "Job.java": "interface Job { int OLD(); }\nclass J implements Job { int old; @Override public int OLD() { int old = OLD(); return this.old; }\n"
            "Job j = new Job() { public int OLD() { return 1; } }; Object r = j::OLD; }\n",
            "k.kt": "class K : Job {\n  override fun OLD() = 1\n}\nfun f(k: K) {\n  g(old = k.OLD())\n}\n",
        },
    ),
    "C#": (
        "OLD.cs::old",
        {
            "OLD.cs": "namespace A;\npartial class OLD { public OLD() {} }\n",
            "b.cs": "namespace A;\npartial class OLD { static List<OLD> F(A.OLD x) => new() { new OLD() }; }\n",
            "c.cs": "namespace B;\nclass old { old x; }\n",
        },
    ),
    "PHP": (
        "A.old",
        {"a.php": "<?php\nclass A { public $old; function OLD($old) { $this->old; f([$this, 'OLD']); } }\nclass B extends A { function OLD() { parent::OLD(); } }\n(new B)->OLD();\n"},
    ),
    "Swift": (
        "P.old",
        {"a.swift": "protocol P { func OLD(old n: Int) }\nstruct S {}\n", "b.swift": "extension S: P { func OLD(old n: Int) { OLD(old: 1) } }\nfunc f(s: S) { s.OLD(old: 2) }\n"},
    ),
    "Ruby": ("A.old", {"a.rb": "class A\n  def OLD; end\n  private :OLD\n  def f\n    OLD\n    A.new.OLD\n  end\nend\n"}),
    "shell": ("old", {"a.sh": "OLD() { echo old; }\ntrap OLD EXIT\nx=$(OLD)\n"}),
}  # fmt: skip


@pytest.mark.parametrize(("symbol", "files"), CASES.values(), ids=CASES)
def test_every_use_is_renamed_and_nothing_else(workspace, symbol, files):
    workspace.write({path: text.replace("OLD", "old").replace("KEY", "old") for path, text in files.items()})
    workspace.ok("rename_symbol", symbol=symbol, new_name="fresh")
    expected = {path: text.replace("OLD", "fresh").replace("KEY", "old: fresh") for path, text in files.items()}
    assert {path: workspace.read(path) for path in files} == expected


def test_a_rename_that_may_not_be_whole_changes_nothing_until_it_is_settled(workspace):
    files = {
        "a.py": "class A:\n    def send_it(self): ...\nclass B:\n    def send_it(self): ...\n    def taken(self): ...\n",
        "b.py": "import a, threading\ndef f(x):\n    x.send_it()\nclass T(threading.Thread):\n    def run(self): ...\n",
        "c.py": 'class V:\n    def on_save(self): ...\n    def f(self, x): getattr(self, f"on_{x}")()\n',
        "page.html": "<p>send_it {{ a.send_it() }}</p>\n",
    }
    workspace.write(files)
    for cause, symbol, name in (
        ("b.py:3, page.html:1", "A.send_it", "post"),
        ("already uses the name", "B.send_it", "taken"),
        ("c.py:3 builds names", "on_save", "saved"),
        ("a library's method", "T.run", "go"),
    ):
        assert cause in workspace.refused("rename_symbol", symbol=symbol, new_name=name)
    assert {path: workspace.read(path) for path in files} == files
    workspace.ok("rename_symbol", symbol="A.send_it, B.send_it", new_name="post", uncertain="rename")
    assert workspace.read("page.html") == "<p>send_it {{ a.post() }}</p>\n"
    assert "b.py:3" in workspace.ok("rename_symbol", symbol="A.post", new_name="mail", uncertain="keep")
    assert workspace.read("b.py") == files["b.py"].replace("send_it", "post")


def test_a_java_class_takes_its_file_along_and_a_long_list_of_callers_is_no_limit(workspace):
    calls = "".join(f"  void f{n}() {{ new Old(); }}\n" for n in range(5100))
    workspace.write({"Old.java": "public class Old { Old() {} }\n", "Use.java": f"class Use {{\n{calls}}}\n"})
    workspace.ok("rename_symbol", symbol="Old.Old", new_name="New")
    assert workspace.read("New.java") == "public class New { New() {} }\n"
    assert workspace.read("Use.java").count("new New()") == 5100
