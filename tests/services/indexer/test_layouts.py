"""Repositories of several packages, and the calls that cross between them."""

import pytest

from tests.support.hearth_home import write_files
from tests.support.indexes import build, edges, update

F, G = "export function f() {}", "export function g() {}"


def caller(**sources):
    return "".join(f'import {{ {name} }} from "{source}"\n{name}()\n' for name, source in sources.items())


CASES = {
    "npm workspaces, whose entry points are not built yet": (
        {
            "package.json": '{"workspaces": ["packages/*", "app"]}',
            "packages/a/package.json": '{"name": "@shop/a", "main": "dist/main.js"}',
            "packages/a/src/main.ts": F,
            "packages/b/package.json": '{"name": "b", "exports": {"./tools/*": {"import": "./dist/esm/kit/*.mjs"}}}',
            "packages/b/src/kit/x.ts": G,
            "fixtures/react/package.json": '{"name": "react"}',
            "fixtures/react/index.js": "export function h() {}",
            "app/m.ts": caller(f="@shop/a", g="b/tools/x", h="react"),
        },
        "app.m packages.a.src.main.f; app.m packages.b.src.kit.x.g",
    ),
    "pnpm, with a shared tsconfig and a package's own imports": (
        {
            "pnpm-workspace.yaml": "packages:\n  - 'libs/**'  # all\n  - app\n",
            "libs/config/package.json": '{"name": "@shop/config"}',
            "libs/config/base.json": '{"compilerOptions": {"paths": {"own/*": ["${configDir}/code/*"]}}}',
            "app/tsconfig.json": '{"extends": "@shop/config/base.json"}',
            "app/package.json": '{"imports": {"#db": "./db.js"}, "dependencies": {"kit": "file:../outside"}}',
            "app/code/a.ts": F,
            "app/db.ts": G,
            "outside/package.json": "{}",
            "outside/index.js": "export function h() {}",
            "app/m.ts": caller(f="own/a", g="#db", h="kit"),
        },
        "app.m app.code.a.f; app.m app.db.g; app.m outside.index.h",
    ),
    "tsconfig's references and extends, with comments": (
        {
            "tsconfig.base.json": '{"compilerOptions": {"baseUrl": "libs", // why\n"paths": {"@x/*": ["gone/*", "x/*"], "@x/one": ["y/one.ts"],},}}',
            "web/tsconfig.json": '{"files": [], "references": [{"path": "./tsconfig.node.json"}, {"path": "./tsconfig.app.json"}]}',
            "web/tsconfig.node.json": '{"compilerOptions": {"paths": {"@x/*": ["./tools/*"]}}, "include": ["tools"]}',
            "web/tsconfig.app.json": '{"extends": ["../tsconfig.base"], "include": ["src/**/*"]}',
            **dict.fromkeys(["libs/x/a.ts", "web/tools/a.ts"], F),
            **dict.fromkeys(["libs/x/one.ts", "libs/y/one.ts"], G),
            "web/src/m.ts": caller(f="@x/a", g="@x/one"),
        },
        "web.src.m libs.x.a.f; web.src.m libs.y.one.g",
    ),
    "configs that extend each other, and SvelteKit's alias": (
        {
            "package.json": "{}",
            "tsconfig.json": '{"extends": "./tsconfig.b.json", "references": [{"path": "."}]}',
            "tsconfig.b.json": '{"extends": "./tsconfig.json"}',
            "src/lib/a.js": F,
            "src/m.js": caller(f="$lib/a"),
        },
        "m lib.a.f",
    ),
    "Go modules, a replaced one, and packages that are not named as their folders": (
        {
            "go.work": "use (\n./app\n./lib\n)",
            "lib/go.mod": "module example.org/go-lib/v2",
            "lib/a.go": "package lib\nfunc A() {}",
            "lib/api/v1/b.go": "package v1\nfunc B() {}",
            "fork/go.mod": "module example.org/fork",
            "fork/c.go": "package yaml\nfunc C() {}",
            "app/go.mod": "module example.org/app\nreplace (\n\tother.org/go-yaml v1.0.0 => ../fork\n)",
            "app/m.go": 'package main\nimport ("example.org/go-lib/v2"; "example.org/go-lib/v2/api/v1"; "other.org/go-yaml")\nfunc f() { lib.A(); v1.B(); yaml.C() }',
        },
        "app.m.f lib.a.A; app.m.f lib.api.v1.b.B; app.m.f fork.c.C",
    ),
    "a Cargo workspace with renamed crates and moved roots": (
        {
            "Cargo.toml": '[workspace]\n[workspace.dependencies]\nbase = { package = "shop-core", path = "core" }',
            "core/Cargo.toml": '[package]\nname = "shop-core"\n[lib]\npath = "core.rs"',
            "core/core.rs": 'pub mod tax;\n#[path = "gen/x.rs"]\nmod made;\npub fn a() { made::m() }',
            "core/tax.rs": "pub fn b() { crate::a() }",
            "core/gen/x.rs": "pub fn m() {}",
            "kit/Cargo.toml": '[package]\nname = "shop-kit"\n[lib]\nname = "tools"',
            "kit/src/lib.rs": "pub fn c() {}",
            "cli/Cargo.toml": '[package]\nname = "cli"\n[dependencies]\nbase.workspace = true',
            "cli/src/lib.rs": "pub fn own() {}",
            "cli/src/bin/run.rs": "fn own() {}\nfn main() { base::tax::b(); tools::c(); crate::own() }",
        },
        """core.core.a core.gen.x.m; core.tax.b core.core.a; cli.src.bin.run.main core.tax.b; cli.src.bin.run.main kit.src.lib.c;
        cli.src.bin.run.main cli.src.bin.run.own""",
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_calls(tmp_path, files, expected):
    assert edges(build(tmp_path, files), "calls") == {" calls ".join(pair.split()) for pair in expected.split(";")}


def test_python_distributions_with_namespace_packages_and_lone_modules(tmp_path):
    files = {
        "libs/a/pyproject.toml": "[project]\nname = 'acme-a'",
        "libs/a/src/acme/a/__init__.py": "def f(): ...",
        "libs/b/setup.py": "",
        "libs/b/src/acme/b.py": "def g(): ...",
        "libs/c/pyproject.toml": "[project]\nname = 'tiny-kit'",
        "libs/c/tiny_kit.py": "def h(): ...",
        "libs/c/redis.py": "def connect(): ...",
        "app/main.py": "from acme import a, b\nimport tiny_kit, redis\na.f(), b.g(), tiny_kit.h(), redis.connect()",
    }
    called = {edge.removeprefix("app.main calls ") for edge in edges(build(tmp_path, files), "calls")}
    assert called == {"acme.a.f", "acme.b.g", "libs.c.tiny_kit.h"}


def test_edges_follow_a_manifest_that_is_edited_broken_and_mended(tmp_path):
    files = {"package.json": "{}", "a/package.json": '{"name": "a"}', "a/index.js": F, "m.js": caller(f="a")}
    store, root = build(tmp_path, files), tmp_path / "project"
    for manifest, count in (
        ('{"workspaces": ["a"]}', 1),
        ('{"workspaces": ["a"', 0),
        ("[1]", 0),
        ('{"workspaces": "*"}', 1),
    ):
        update(store, write_files(root, {"package.json": manifest}), ["package.json"])
        assert len(edges(store, "calls")) == count
