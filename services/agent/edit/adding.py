"""A new function, method, property or class in a file that exists. It never takes the place of another."""

import re
from collections.abc import Sequence

from hearth.services.agent.context.fences import fenced
from hearth.services.agent.context.turn_context import StepFailed
from hearth.services.agent.context.words import code_names, identifiers_in, is_an_error, is_file_name, is_stub, topic
from hearth.services.agent.edit import definitions, flaws, imports, regions, splice, trim
from hearth.services.agent.edit.generate import PROMPTS, WARM, Request, ask_for_code
from hearth.services.agent.edit.places import Place, is_auxiliary
from hearth.services.agent.edit.workspace import Workspace
from hearth.services.agent.tools import syntax
from hearth.services.agent.tools.document import lines_of
from hearth.services.lib.codeindex.words import stems
from hearth.services.lib.syntax.languages import is_test, language_of
from hearth.services.lib.syntax.outline import TYPE_KINDS, Symbol

_TRIES = 3
_TOKENS = 300
_MOST_NAMES = 6
_SHORT_LINES = 12
_CONSTRUCTORS = ("__init__", "constructor", "initialize")


def short_code(path: str, text: str, symbol: Symbol, most: int = _SHORT_LINES) -> str:
    """A definition as a prompt shows it. Empty if it is long."""
    code = trim.bare_code(path, text, regions.of_symbol(symbol, lines_of(text)))
    return code if sum(bool(line.strip()) for line in lines_of(code)) <= most else ""


def _as_docstring(request: str) -> str:
    words = " ".join(request.split())[:400].replace("\\", "").replace('"""', "").rstrip('"')
    return f'    """{words}"""'


def _variables_for(wanted: set[str], lines: Sequence[str]) -> list[str]:
    """The file's own variables and constants that the request has words of, as far as their first lines."""
    found = []
    for line in lines:
        if (name := re.match(r"(?:(?:pub |export )?(?:const|var|let|static) )?(\w+)(?::[^=]+)? = ", line)) and stems(
            name[1]
        ) & wanted:
            found.append(
                (len(stems(name[1]) & wanted) / len(stems(name[1])), not name[1].startswith("_"), line[:120].rstrip())
            )
    found = [one for one in found if one[0] > 0.5]
    return [
        f"{line} ...\n" if line.endswith(("(", "[", "{")) else f"{line}\n"
        for *_, line in sorted(found, reverse=True)[:2]
    ]


def _is_named(name: str, words: set[str]) -> bool:
    """A function such as `one` or `all` is a word of any sentence."""
    return len(name) > 3 and name.lower() in map(str.lower, words)


def _is_declared(name: str, request: str) -> bool:
    """With typed parameters, as no call has."""
    return bool(re.search(rf"\b{re.escape(name)}\((?:&?self|\w+:? [\w&*\[])", request))


class Adder:
    def __init__(self, workspace: Workspace, request: Request, kind: str) -> None:
        """`kind` is function, method, property or class."""
        self._workspace, self._request, self._kind = workspace, request, kind

    async def add(self, places: Sequence[Place], *, warm: bool = False) -> Place:
        workspace = self._workspace
        path, owner = await self._home(places)
        text = await workspace.read(path)
        symbols = syntax.symbols_of(path, text)
        name = await self._new_name(text, symbols, owner)
        used = await self._to_use(name)
        context = self._context(path, text, symbols, owner, used)
        prompt = PROMPTS["define"]["write"].format(
            context=await self._types_in(context, owner) + context,
            request=self._request,
            thing=f"{self._kind} of {owner.name}" if owner else self._kind,
        )
        decorator, start = self._start(path, text, name, owner)
        # A small model writes a body far better under a docstring that says what it is to do.
        is_spelt = path.endswith(".py") and "(" in start
        lent = _as_docstring(self._request.whole) if is_spelt else ""
        start += f"):\n{lent}" if lent else ""
        flaw = ""
        for attempt in range(_TRIES):
            workspace.executor.next_step()
            reply = await ask_for_code(
                workspace.turn,
                path,
                prompt,
                _TOKENS,
                start=decorator + start,
                temperature=WARM if warm or attempt else 0.0,
                one=bool(start) and not decorator,
                stop=("\n\n@", "\n\ndef ") if decorator else (),
            )
            # A server that cannot go on from a prefill sends the whole definition after it.
            rest = reply.text.removeprefix(decorator + start).lstrip("\n")
            preamble, code = splice.definition_in(rest if lent and rest.startswith(("def ", "@")) else reply.text, name)
            code = re.sub(rf"{re.escape(lent)}[ \t]*\n", "", code, count=1) if lent else code
            code = "".join(trim.in_style_of(lines_of(text), lines_of(code))) if not path.endswith(".py") else code
            code = await self._with_real_callees(code, symbols)
            new = definitions.inserted(path, text, decorator + code, symbols, owner)
            new = flaws.with_imports(workspace, path, text, new, preamble)
            had = [symbol.qualified for symbol in symbols]
            now = syntax.symbols_of(path, new)
            added = [symbol for symbol in now if symbol.qualified not in had]
            flaw = "it is too long" if reply.cut and not code else flaws.flaw_of(path, text, new)
            if not flaw and new in workspace.taken_back:
                flaw = self._request.flaw
            if not flaw and not added:
                flaw = "it defines nothing new"
            if not flaw and f"{name}(" in self._request.whole and name and name not in (one.name for one in added):
                flaw = f"it does not define {name}"
            if not flaw and not attempt and (unused := [one for one in used if not regions.holds(code, one)]):
                flaw = f"it does not use {unused[0]}"
                told = PROMPTS["define"]["use"].format(name=unused[0])
                prompt = prompt.removesuffix(told) + told
            if not flaw:
                if not owner and imports.exports_names(path, text):
                    new = imports.with_export(path, new, added[0].name)
                await workspace.save_written(path, text, new, added[0].qualified)
                return Place(path, new, regions.of_symbol(added[0], lines_of(new)), added[0], 1)
        raise StepFailed(f"The model could not write {name or 'the new code'} for {path}: {flaw}.")

    async def _with_real_callees(self, code: str, symbols: Sequence[Symbol]) -> str:
        """A small model calls `parse_line` where the request speaks of `parse`."""
        spoken = {s.name for s in regions.functions(symbols) if s.parent < 0 and topic(s.name)}
        spoken = {name for name in spoken if stems(name) <= stems(self._request.subject)}
        for called in set(re.findall(r"(?<![\w.])(\w+)\(", code.partition("\n")[2])):
            meant = [name for name in spoken if stems(name) < stems(called)]
            is_its_own = regions.holds(code.partition("\n")[0], called)
            if len(meant) == 1 and not is_its_own and not await self._workspace.mentioning(called):
                code = re.sub(rf"(?<![\w.]){called}\(", f"{meant[0]}(", code)
        return code

    async def _types_in(self, context: str, owner: Symbol | None) -> str:
        """The first short enum that the context names, since its variants cannot be guessed."""
        workspace = self._workspace
        for name in list(dict.fromkeys(re.findall(r"\b[A-Z][a-z]\w+", context)))[: 2 * _MOST_NAMES] if owner else ():
            for path in (await workspace.definers(name))[:1] if owner and name != owner.name else ():
                text = await workspace.text(path)
                for symbol in [s for s in syntax.symbols_of(path, text) if s.name == name and s.kind == "enum"][:1]:
                    lines = lines_of(short_code(path, text, symbol, 2 * _SHORT_LINES))
                    code = "".join(line for line in lines if line.strip() and not line.lstrip().startswith("//"))
                    return f"{fenced(path, code)}\n\n" if code else ""
        return ""

    async def _to_use(self, name: str) -> list[str]:
        """The last of the project's functions that the request writes as a call, or names after another."""
        request, workspace = self._request.subject, self._workspace
        names = [
            one
            for one in code_names(request)
            if one not in (name, "main") and one.islower() and await workspace.definers(one)
        ]
        return [one for one in names if f"{one}(" in request or one != names[0]][-1:]

    async def _home(self, places: Sequence[Place]) -> tuple[str, Symbol | None]:
        """The file that it goes in, and the type, if it is a member of one."""
        workspace, request = self._workspace, self._request.subject
        named = workspace.files_named(request) or workspace.files_named(self._request.whole)
        paths = [place.path for place in places if language_of(place.path, place.text).grammar]
        owners: list[tuple[str, Symbol]] = []
        words = [part for name in identifiers_in(request) for part in name.split(".") if part[0].isupper()]
        # A word such as "Function" or "File" is a type's name only where the new code needs a type.
        for word in sorted(
            words if self._kind in ("method", "property") else filter(topic, words), key=lambda w: not topic(w)
        ):
            for path in (await workspace.definers(word, named or paths))[:1]:
                found = [s for s in syntax.symbols_of(path, await workspace.text(path)) if s.name == word]
                owners += [(path, s) for s in found[:1] if s.kind in TYPE_KINDS and (not named or path in named)]
        for path in dict.fromkeys(paths) if not owners else ():  # "comparisons" names Comparison too
            types = [
                s for s in syntax.symbols_of(path, await workspace.text(path)) if s.kind in TYPE_KINDS and s.parent < 0
            ]
            near = {place.symbol.qualified.partition(".")[0] for place in places if place.symbol and place.path == path}
            said = [s for s in types if topic(s.name) and stems(s.name) <= topic(request)]
            owners += [(path, s) for s in sorted(said, key=lambda s: (s.name not in near, -len(s.name)))]
        listed = topic(self._request.listed)
        owners.sort(
            key=lambda one: (
                not topic(one[1].name),
                not regions.holds(request, one[1].name),
                not stems(one[1].name) <= listed,
            )
        )
        if owners and self._kind in ("method", "property"):
            return owners[0]
        hinted = await self._modules_named() or [path for path in workspace.files_hinted(request) if path in paths]
        names = [word for word in identifiers_in(request)[1:] if word[0].isupper() or word in code_names(request)]
        models = [path for word in names[:_MOST_NAMES] if word != "main" for path in await workspace.definers(word)]
        models = [path for path in models if not is_test(path) and not is_stub(path)]
        if all(map(is_auxiliary, paths)):  # a script may share the request's words, but nothing could use it there
            source = [path for path in workspace.files if language_of(path, "").grammar and not is_test(path)]
            source = [path for path in source if not is_auxiliary(path) and not is_stub(path)]
            paths = source if paths and len(source) == 1 else paths
        paths.sort(key=is_auxiliary)
        if not (homes := named or hinted or [path for path, _ in owners] or models or paths):
            raise StepFailed("Nothing here matches the request. Name the file or the class that it goes in.")
        return homes[0], None

    async def _modules_named(self) -> list[str]:
        """The files that stand before a name, as in `package.function` or `crate::function`."""
        dotted = [name.rpartition(".")[0] for name in code_names(self._request.subject) if "." in name]
        endings = [f"{name.replace('.', '/')}{end}" for name in dotted for end in ("/__init__.py", ".py")]
        manifest = await self._workspace.text("Cargo.toml") if "Cargo.toml" in self._workspace.files else ""
        if any(f'name = "{name}"' in manifest.replace("-", "_") for name in dotted):
            endings.append("src/lib.rs")
        return [path for ending in endings for path in self._workspace.resolve(ending)]

    async def _new_name(self, text: str, symbols: Sequence[Symbol], owner: Symbol | None) -> str:
        """The name that the request gives it, if it gives one."""
        request = self._request.subject
        siblings = {
            s.name for s in (definitions.members_of(owner, symbols) if owner else symbols) if owner or s.parent < 0
        }
        spelt = list(definitions.signatures_in(request))
        names = [*spelt, *(name.rpartition(".")[2] for name in code_names(request) if not is_file_name(name) or owner)]
        names.sort(key=lambda name: (f"{name}(" not in request, request.find(name)))
        names = [name for name in names if not is_an_error(name) and not name.isupper()]
        fresh = [
            name
            for name in names
            if name not in siblings and (name in spelt or _is_declared(name, request) or not regions.holds(text, name))
        ]
        # One that is nowhere yet goes before one that the request only speaks of.
        fresh = [name for name in fresh[:_MOST_NAMES] if not await self._workspace.mentioning(name)] or fresh
        if not fresh and spelt and spelt[0] in siblings and len(names) <= 2:
            raise StepFailed(f"{spelt[0]} exists already. Ask for a change to it, or choose another name.")
        return fresh[0] if fresh else ""

    def _start(self, path: str, text: str, name: str, owner: Symbol | None) -> tuple[str, str]:
        """Its decorator, and its first words."""
        parameters = definitions.signatures_in(self._request.subject).get(name)
        if not path.endswith(".py"):
            spelt = (
                re.search(rf"\b(?:pub fn|fn|func) {re.escape(name)}\([^()]*\)", self._request.whole) if name else None
            )
            if owner and path.endswith(".go"):
                receiver = re.search(rf"(?m)^func \(\w+ \*?{re.escape(owner.name)}\)", text)
                return "", f"{receiver[0]} {name}".rstrip() if receiver else "func ("
            if spelt:
                return "", spelt[0]
            if (
                name
                and (typed := re.search(rf"\b{re.escape(name)}(\(\w+: [^()]*\))", self._request.whole))
                and not owner
            ):
                return "", definitions.first_line(path, name, None) + typed[1]
            if name[:1].isupper() and not path.endswith(".go"):
                return "", ""
            if owner and path.endswith(".rs") and self._kind == "method" and f"{name}()" in self._request.whole:
                return "", f"pub fn {name}(&"
            return "", "" if owner and not path.endswith(".rs") else definitions.first_line(
                path, name, None if owner else parameters
            )
        if self._kind == "class":
            return "", f"class {name}".rstrip()
        if owner and self._kind == "property":
            return "@property\n", definitions.first_line(path, name, "self")
        if owner and parameters is not None and not parameters.startswith(("self", "cls")):
            parameters = f"self, {parameters}".rstrip(", ")
        return "", definitions.first_line(path, name, parameters)

    def _context(
        self, path: str, text: str, symbols: Sequence[Symbol], owner: Symbol | None, used: Sequence[str]
    ) -> str:
        """What the new code builds on: its type's fields, and the definitions that are most like it."""
        pool = (
            definitions.members_of(owner, symbols) if owner else [s for s in regions.functions(symbols) if s.parent < 0]
        )
        wanted, lines = topic(self._request.subject), lines_of(text)
        words = {part for name in identifiers_in(self._request.subject) for part in name.split(".")}

        def likeness(symbol: Symbol) -> float:
            code = "".join(lines[symbol.lead - 1 : symbol.end])
            named = len(stems(symbol.name) & wanted) / len(stems(symbol.name) or "1")
            return (3 if symbol.name in words else 0) + 2 * named + len(stems(code) & wanted) / (1 + len(code) / 2000)

        ranked = sorted((s for s in pool if s.name not in _CONSTRUCTORS), key=likeness, reverse=True)
        blocks = []
        if owner and (path.endswith((".go", ".rs")) or not any(s.name in _CONSTRUCTORS for s in pool)):
            blocks.append(short_code(path, text, owner) or f"{owner.signature}\n")
        for symbol in [s for s in pool if owner and s.name in _CONSTRUCTORS][:1]:
            fields = dict.fromkeys(
                re.findall(
                    r"\b(?:self|this)\.\w+(?=(?::[^=\n]+)? =[^=])",
                    splice.shown(text, regions.of_symbol(symbol, lines_of(text))),
                )
            )
            blocks.append(short_code(path, text, symbol) or f"{symbol.signature}\n    # sets {', '.join(fields)}\n")
        blocks += [] if owner else _variables_for(wanted, lines)
        for symbol in [s for s in ranked[:2] if not (owner and f"{s.name}(" in "".join(blocks))]:
            # A small model calls whatever function it is shown.
            if (likeness(symbol) or symbol == ranked[0]) if owner else _is_named(symbol.name, words):
                doc = f"  {'#' if path.endswith('.py') else '//'} {symbol.doc[:160]}" if symbol.doc else ""
                # Shown the body of a function that it is to call, it calls what that calls.
                is_a_model = owner or (symbol.name in code_names(self._request.subject) and symbol.name not in used)
                code = short_code(path, text, symbol, 8) if is_a_model else ""
                blocks.append(code or f"{symbol.signature}{' '.join(doc.split(chr(10)))}\n")
        title = f"{owner.name} has:\n" if owner else "For reference:\n"
        return f"{title}{fenced(path, chr(10).join(blocks))}\n\n" if blocks else ""
