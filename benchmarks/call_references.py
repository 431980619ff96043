"""Call edges in TypeScript, Go or Rust against a language server's references.

python -m benchmarks.call_references FOLDER [--under PATH] [--show]

FOLDER is a git clone. The server for its language must be on PATH: typescript-language-server, gopls or rust-analyzer.
The last needs the standard library's source, from rustup's rust-src or at RUST_SRC_PATH.

The server lists the functions, and the references to each. A reference that is followed by arguments is a call, of the
function that the server's "go to definition" gives there. Recall is the share of such pairs of caller and callee that
have an edge. Precision is over the certain edges, less those about which the server says nothing (code that is
compiled out, or inside an unknown macro) and those through a variable, where it names the variable. An edge to an
implementation counts as wrong where the server names the interface. The server's replies are cached by commit.
"""

import argparse
import json
import os
import re
import subprocess
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from benchmarks.harness import CACHE, fresh_hearth
from hearth.services.agent.tools.lsp.channel import Channel, Patience, Refusal
from hearth.services.lib.codeindex import schema

SERVERS = {
    ".ts": ("typescript", ["typescript-language-server", "--stdio"], {"disableAutomaticTypingAcquisition": True}),
    ".go": ("go", ["gopls"], {}),
    ".rs": (
        "rust",
        ["rust-analyzer"],
        {"procMacro": {"enable": False}, "cachePriming": {"enable": False}, "checkOnSave": False},
    ),
}
CLASS, METHOD, CONSTRUCTOR, FUNCTION = 5, 6, 9, 12
CALLED = re.compile(r"#?\w+(?:\?\.|!)?(?:(?:::)?<.*>|\[[\w.*, ]*\])?\(")
HOLDS_A_FUNCTION = re.compile(
    r"\w+(?::[^=]*)? =(?:$| (?:async )?(?:function\b|\w+ =>|(?:<.*>)?\((?:$|.*\)(?::.*)? =>)))"
)


class Place(NamedTuple):
    path: str
    row: int
    column: int


class Server:
    """Started only for a question whose reply is not cached."""

    def __init__(self, root: Path, suffix: str, lines: dict[str, list[str]]) -> None:
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=root, text=True).strip()
        self._file = CACHE / "references" / f"{root.name}-{commit}.json"
        self._replies = json.loads(self._file.read_text()) if self._file.exists() else {}
        self._root, self._suffix, self._lines = root, suffix, lines
        self._channel: Channel | None = None
        self._starting, self._loaded = threading.Lock(), threading.Event()

    def _started(self) -> Channel:
        with self._starting:
            if self._channel is None:
                language, command, options = SERVERS[self._suffix]
                environment = os.environ | {"CARGO_NET_OFFLINE": "true", "GOPROXY": "off"}
                channel = Channel(
                    command[0], command, self._root, environment, {"experimental/serverStatus": self._heard}
                )
                wishes = {
                    "textDocument": {"documentSymbol": {"hierarchicalDocumentSymbolSupport": True}},
                    "experimental": {"serverStatusNotification": True},
                }
                if language == "rust":
                    options = options | {"linkedProjects": [_rust_project(self._root)]}
                start = {"rootUri": self._root.as_uri(), "capabilities": wishes, "initializationOptions": options}
                channel.request("initialize", start | {"processId": os.getpid()}, _patience())
                channel.notify("initialized", {})
                for path, lines in self._lines.items():
                    document = {"uri": (self._root / path).as_uri(), "languageId": language, "version": 1}
                    channel.notify("textDocument/didOpen", {"textDocument": document | {"text": "\n".join(lines)}})
                if language == "rust" and not self._loaded.wait(600):
                    raise RuntimeError("rust-analyzer did not finish loading the project")
                self._channel = channel
        return self._channel

    def _heard(self, params: Any) -> None:
        if params["quiescent"]:
            self._loaded.set()

    def ask(self, method: str, place: Place) -> list[Any]:
        key = json.dumps([method, *place])
        if key not in self._replies:
            question = {
                "textDocument": {"uri": (self._root / place.path).as_uri()},
                "position": {"line": place.row, "character": place.column},
                "context": {"includeDeclaration": False},
            }
            try:
                reply = self._started().request(f"textDocument/{method}", question, _patience()) or []
            except Refusal:
                if self._suffix != ".go":  # gopls refuses where it knows nothing, as of code that is compiled out
                    raise
                reply = []
            self._replies[key] = json.loads(json.dumps(reply).replace(self._root.as_uri() + "/", ""))
        return self._replies[key]

    def places(self, method: str, place: Place) -> list[Place]:
        return [_place(unquote(found["uri"]), found["range"]) for found in self.ask(method, place)]

    def close(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.write_text(json.dumps(self._replies))
        if self._channel:
            self._channel.stop()
            self._channel.ended.wait(5)


def _rust_project(root: Path) -> dict:
    """The standard library and the workspace's own crates, with every feature on. Cargo would want to download more."""
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    standard = os.environ.get("RUST_SRC_PATH", f"{sysroot}/lib/rustlib/src/rust/library")
    command = ["cargo", "metadata", "--no-deps", "--offline", "--format-version=1"]
    packages = json.loads(subprocess.check_output(command, cwd=root))["packages"]
    targets = [
        ({"name": name, "kind": ["lib"], "src_path": f"{standard}/{name}/src/lib.rs", "edition": "2021"}, None)
        for name in ("core", "alloc", "std")
    ]
    own = [(target, package["features"]) for package in packages for target in package["targets"]]
    crates, libraries = [], []
    for target, features in targets + sorted(own, key=lambda pair: "lib" not in pair[0]["kind"]):
        flags = [] if features is None else ["test", *(f'feature="{name}"' for name in features)]
        crates.append(
            {
                "display_name": target["name"],
                "root_module": target["src_path"],
                "edition": target["edition"],
                "cfg": ["unix", *flags],
                "deps": libraries[:],
                "is_workspace_member": features is not None,
            }
        )
        if "lib" in target["kind"]:
            libraries.append({"crate": len(crates) - 1, "name": target["name"]})
    return {"crates": crates}


def _patience() -> Patience:
    return Patience(600, lambda: None)


def _place(path: str, span: dict) -> Place:
    return Place(path, span["start"]["line"], span["start"]["character"])


def callables_of(server: Server, path: str, lines: list[str]) -> dict[Place, int]:
    found, waiting = {}, list(server.ask("documentSymbol", Place(path, 0, 0)))
    for symbol in waiting:
        waiting += symbol.get("children") or []
        place = _place(path, symbol["selectionRange"])
        is_class = symbol["kind"] == CLASS and path.endswith(".ts")
        is_held = path.endswith(".ts") and HOLDS_A_FUNCTION.match(lines[place.row], place.column)
        is_named = re.match(r"[#\w.*()\[\]]+$", symbol["name"])  # and not "map() callback"
        if is_named and (symbol["kind"] in (METHOD, CONSTRUCTOR, FUNCTION) or is_class or is_held):
            found[place] = symbol["kind"]
    return found


class Graph:
    """Hearth's symbols, by place, and its edges."""

    def __init__(self, root: Path) -> None:
        with fresh_hearth(HEARTH_SERVICES_EMBEDDER="false") as hearth:
            hearth.run("index", root, "--wait", "words")
            index = schema.open_index(schema.index_folder(hearth.home, str(root)), read_only=True)
            self.symbols, named = defaultdict(list), {}
            sql = "select symbols.id, path, qualified, start, end from symbols join files on files.id = file"
            for number, path, qualified, start, end in index.rows(sql):
                self.symbols[path].append((qualified, start - 1, end - 1))
                named[number] = (path, qualified)
            sql = "select source, target, certain, line from edges where kind = ? order by certain"
            rows = index.rows(sql, schema.Edge.CALLS)
        self.edges = {(named[a], named[b]): (sure, line - 1) for a, b, sure, line in rows if a in named and b in named}

    def holder(self, place: Place) -> tuple[str, str]:
        around = [one for one in self.symbols[place.path] if one[1] <= place.row <= one[2]]
        return place.path, max(around, key=lambda one: (one[1], len(one[0])), default=("",))[0]

    def defined_at(self, place: Place, line: str) -> tuple[str, str]:
        """An overload's signature stands for the definition below it. What Hearth has no symbol for matches no edge."""
        name = re.match(r"#?\w*", line[place.column :])[0]
        name = "constructor" if re.match(r"\s*(?:\w+ )?constructor\b", line) else name
        alike = [one for one in self.symbols[place.path] if one[0].rpartition(".")[2] == name and one[2] >= place.row]
        inside = [one for one in alike if one[1] <= place.row]
        below = [one for one in alike if place.path.endswith(".ts") and one[0].startswith(self.holder(place)[1])]
        best = max(inside, key=lambda one: one[1], default=None) or min(below, key=lambda one: one[1], default=None)
        return place.path, best[0] if best else f"{name}@{place.row + 1}"


def measure(server: Server, graph: Graph, lines: dict[str, list[str]], show: bool) -> str:
    kinds = {place: kind for path in lines for place, kind in callables_of(server, path, lines[path]).items()}
    functions = {graph.defined_at(p, lines[p.path][p.row]) for p, kind in kinds.items() if kind != CLASS}

    def callees(site: Place) -> set[tuple[str, str]]:
        places = [place for place in server.places("definition", site) if place.path in lines]
        return {graph.defined_at(place, lines[place.path][place.row]) for place in places} & functions

    with ThreadPoolExecutor(4) as pool:
        references = {
            site for sites in pool.map(lambda place: server.places("references", place), kinds) for site in sites
        }
        sites = sorted(
            s for s in references - kinds.keys() if s.path in lines and CALLED.match(lines[s.path][s.row], s.column)
        )
        calls = {
            (graph.holder(s), callee): s
            for s, found in zip(sites, pool.map(callees, sites), strict=True)
            for callee in found
        }

    certain = {
        pair: row for pair, (sure, row) in graph.edges.items() if sure and {pair[0][0], pair[1][0]} <= lines.keys()
    }
    wrong, unjudged = {}, {}
    for (caller, callee), row in certain.items():
        if (caller, callee) in calls:
            continue
        name = callee[1].rpartition(".")[2]
        word = re.compile(r"(?<=new )\w+|\bsuper\b" if name == "constructor" else rf"(?<!\w){re.escape(name)}\b")
        rows = (at for at in range(row, min(row + 30, len(lines[caller[0]]))))
        near = [Place(caller[0], at, found.start()) for at in rows for found in word.finditer(lines[caller[0]][at])]
        near = [site for site in near if graph.holder(site) == caller and server.places("definition", site)]
        if any(callee in callees(site) for site in near):
            continue  # such as a getter
        if any(callees(site) or server.places("definition", site)[0].path not in lines for site in near):
            wrong[caller, callee] = near[0]
        else:
            unjudged[caller, callee] = Place(caller[0], row, 0)
    missed = {pair: site for pair, site in calls.items() if pair not in graph.edges}
    guessed = {pair: site for pair, site in calls.items() if pair in graph.edges and pair not in certain}
    for label, pairs in (
        {"missed": missed, "uncertain": guessed, "wrong": wrong, "not judged": unjudged}.items() if show else ()
    ):
        for (_, callee), site in sorted(pairs.items(), key=lambda item: item[1]):
            print(f"  {label}: {site.path}:{site.row + 1} {callee[1]}: {lines[site.path][site.row].strip()[:100]}")
    judged = len(certain) - len(unjudged)
    return (
        f"precision {1 - len(wrong) / judged:.3f} of {judged} ({len(unjudged)} more not judged); "
        f"recall {1 - len(missed) / len(calls):.3f} of {len(calls)} "
        f"({len(calls.keys() & certain.keys()) / len(calls):.3f} by certain edges)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--under", default=".", help="score only the files in this folder of the clone")
    parser.add_argument("--show", action="store_true", help="list the misses and the wrong edges")
    arguments = parser.parse_args()
    root = arguments.folder.resolve()
    paths = subprocess.check_output(["git", "ls-files", "--", arguments.under], cwd=root, text=True).splitlines()
    suffix = max(SERVERS, key=lambda one: sum(path.endswith(one) for path in paths))
    lines = {path: (root / path).read_text().split("\n") for path in paths if path.endswith(suffix)}
    server = Server(root, suffix, lines)
    try:
        print(f"{root.name}: {measure(server, Graph(root), lines, arguments.show)}")
    finally:
        server.close()


if __name__ == "__main__":
    main()
