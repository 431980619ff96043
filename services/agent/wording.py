"""The parts of a request that have a shape of their own: clauses, quotes, paths, names and commands."""

import re
from collections.abc import Sequence

from hearth.services.agent.intent import code_names
from hearth.services.agent.context.shipped import TASK
from hearth.services.lib.codeindex.words import STOP_WORDS

FLAGS = re.IGNORECASE | re.VERBOSE
LEAD = rf"(?:(?:{TASK['lead']})[,:]?\ ){{0,6}}"
_ONLY_LEADS = re.compile(rf"{LEAD}(?:{TASK['lead']})", FLAGS)
_VERBS = {
    kind: re.compile(rf"(?P<lead>{LEAD})(?:{words})\b(?![./_-]\w|\()", FLAGS) for kind, words in TASK["verbs"].items()
}
_VERBS["unlisted"] = re.compile(rf"(?P<lead>{LEAD})(?!{TASK['shapes']['question']}){TASK['shapes']['order']}", FLAGS)
_WANTS = {name: re.compile(pattern, FLAGS | re.MULTILINE) for name, pattern in TASK["wants"].items()}
_BREAK = re.compile(
    rf"""(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)\s+ | [ \t]*\n\s*(?:(?:\d+[.)]|[-*])\s+)? | ,?\ (?:and\ )?then\ (?=\w)
    | (?:[,:]\ (?:and\ |but\ )?|\ and\ )
      (?=(?:also\ |please\ |finally\ )?(?:{"|".join(TASK["verbs"].values())}|can\ you)(?:\ |\W*$)
        | {TASK["shapes"]["elsewhere"]})
    | ,?\ (?:but\ |and\ )?(?=(?:except|other\ than|apart\ from|(?<=but\ )(?:not|keep)
      |don't|do\ not|without\ (?:chang|touch|commit|edit|modif|runn)\w+)\b)""",
    FLAGS,
)
_RELATIVE = re.compile(
    r"(?i)(?<!after)(?<!in) (?:that|which|whose|so that) (?!(?:folder|directory|file|one|to|in|into|with|as)\b)"
)
_QUOTE = re.compile(r"""(?<!\w)'((?:[^'\n]|(?<=\w)'(?=\w))*)'(?!\w)|"([^"\n]*)"|“([^”\n]*)”|`([^`\n]+)`""")
_SUFFIXES = """py pyi js jsx mjs cjs ts tsx go rs c h cc cpp hpp java kt cs php lua pl swift rb sh bash md rst txt toml
    yaml yml json jsonl cfg ini conf html css scss csv tsv xml sql log env lock tmp bak zip gz tgz mod properties vue
    svg png""".split()
_PATH = re.compile(
    rf"""(?<![\w@:/.*+-])((?:[~.]{{0,2}}/)?(?:[\w.+@-]+/)*
    (?: \.?[\w+-][\w.+-]*\.(?:{"|".join(_SUFFIXES)}) | Makefile | Dockerfile | LICENSE
      | \.(?:\w+ignore|\w+rc|editorconfig|gitattributes|gitkeep|env(?:\.\w+)?) ))(?![\w(/-]|\.\w)""",
    re.VERBOSE,
)
_NO_PATH = re.compile(r"(?:[Nn]ode|Vue|Next|React|Nuxt|Express|Three|D3|Angular)\.js|console\.log|process\.env")
_SPACE = "_SPACE_"  # stands for one in a quoted path
_KIND = r"(?:function|method|class|constant|variable|helper|struct)s?"
_SAID_NAME = re.compile(
    rf"\b{_KIND} (?:called |named )?`?(?=([A-Za-z_]\w*))|\b([A-Za-z_]\w*)(?=`? {_KIND}\b)|\b([A-Za-z_][\w.]*)\("
)
_NO_NAME = frozenset(
    """a an the this that these those which whose to in into of for from with and or so is are it its new each every
    all any called named should must return returns take takes python javascript bash helper both two duplicate
    duplicated unused my our same one as on function method class
    static public private async int long float double void bool boolean string""".split()
)
_COMMAND = re.compile(
    r"""(?<![\w./-])
    (?: python3?\ -m\ [\w.]+ | (?:python3?|node|ruby|bash|sh|perl|php)\ [\w./-]+\.\w+ | \./[\w./-]+\.(?:sh|py)
      | pytest(?!\ (?:tests?\ (?:for|in|that|to|file)|unit|cases?|file|suite|as|to|and)\b)
      | (?:npm|yarn|pnpm)\ (?:test|run\ [\w:-]+) | node\ --test | cargo\ (?:test|build|check|run)
      | go\ (?:test|build|vet|run) | make\ (?:test|check)(?![\w./-]|\ pass) | mvn\ test )
    (?:\ (?: -[\w-]+(?:=\S+)? | [\w./:-]*[./:][\w./:-]*\w | \./\.\.\. | \w+/ | tests?\b(?!\ [a-z]+ing) | \d+\b ))*""",
    re.VERBOSE,
)
_SCRIPT_ITSELF = re.compile(r"(?i)\b(?:an?|write|create) $")  # "a bash build.sh" names a file
_PROGRAM = re.compile(
    r"(?:\./\S+|python3?|pytest|node|npm|npx|yarn|cargo|go|make|ruby|bash|sh|git|ruff|mypy|gcc|tox)(?: |$)"
)


def quotes_in(text: str) -> list[str]:
    return [next(group for group in match.groups() if group is not None) for match in _QUOTE.finditer(text)]


def masked(text: str) -> str:
    """With what is quoted or in brackets blanked out, letter for letter, so that it is read as no instruction."""
    text = _QUOTE.sub(lambda match: match[0][0] + "_" * (len(match[0]) - 2) + match[0][-1], text)
    return re.sub(r"(?<=\w\()[^()\n]*(?=\))", lambda match: "_" * len(match[0]), text)


def paths_in(text: str) -> list[str]:
    def unquoted(match: re.Match[str]) -> str:
        inner, words = match[0][1:-1], match[0][1:-1].split()
        if match[0][0] == "`":
            return f" {inner} "
        is_path = 0 < len(words) <= 3 and _PATH.fullmatch(words[-1]) and not _PROGRAM.match(inner)
        return f" {inner.replace(' ', _SPACE)} " if is_path else " "

    found = (path.replace(_SPACE, " ").removeprefix("./") for path in _PATH.findall(_QUOTE.sub(unquoted, text)))
    return [path for path in dict.fromkeys(found) if not _NO_PATH.fullmatch(path)]


def without_paths(text: str) -> str:
    return _PATH.sub(" ", text)


def names_in(text: str) -> list[str]:
    """Words that are written like identifiers, or are said to be one."""
    text = without_paths(text)
    said = [word for words in _SAID_NAME.findall(text) for word in words if word and word.lower() not in _NO_NAME]
    said += re.findall(r"(?<![\w.])_+[A-Za-z]\w*", text)
    return [name for name in dict.fromkeys([*code_names(text), *said]) if re.fullmatch(r"[A-Za-z_$][\w$.]*", name)]


def bare_words(text: str) -> list[str]:
    """Plain words that stand as a name would, with no article: "make total skip refunds", "total should"."""
    after = r"(?:^|\b(?:make|have|let|does|in|to|of|for|from|fix|change|update|edit|modify|rewrite|refactor|simplify) )"
    found = re.findall(rf"(?im){after}(?=([a-z]\w+)\b)", without_paths(masked(text)))
    found += [
        word
        for clause in text.split("\n")
        if verb_kind(clause)
        for word in re.findall(r"^\w+ ([a-z]\w+) as\b", unled(clause))
    ]
    found += re.findall(r"(?<=[a-z,] )[A-Z][a-z]\w+", without_paths(masked(text)))
    leading = {clause.split()[0] for clause in text.split("\n") if verb_kind(clause)}
    return [word for word in dict.fromkeys(found) if word.lower() not in STOP_WORDS and word not in leading]


def commands_in(text: str) -> list[str]:
    quoted = [
        match[0][1:-1]
        for match in _QUOTE.finditer(text)
        if (_PROGRAM.match(match[0][1:-1]) and (match[4] or " " in match[0]))
        or re.search(r"(?i)\b(?:run|running|execute|command):? $", text[: match.start()][-20:])
    ]
    bare = (match[0] for match in _COMMAND.finditer(masked(text)) if not _SCRIPT_ITSELF.search(text[: match.start()]))
    return list(dict.fromkeys([*quoted, *bare]))


def unled(clause: str) -> str:
    """From its verb on, without a "please" or an "in main.py,"."""
    for kind in _VERBS.values():
        if found := kind.match(clause):
            return clause[found.end("lead") :]
    return clause


def main_part(clause: str) -> str:
    """The words before "that" or "which". The rest says what some code is to do."""
    return clause[: len(_RELATIVE.split(masked(clause))[0])]


def wants_of(clause: str) -> frozenset[str]:
    heads = (_PATH.sub("x.x", masked(main_part(text))) for text in {clause, unled(clause)})
    return frozenset(name for head in heads for name, pattern in _WANTS.items() if pattern.search(head))


def verb_kind(clause: str) -> str:
    """changing, general, looking or unlisted, if the clause is an order."""
    return next((kind for kind, pattern in _VERBS.items() if pattern.match(clause)), "")


def clauses_of(text: str) -> list[str]:
    edges = [0]
    for match in _BREAK.finditer(masked(text)):
        if not _ONLY_LEADS.fullmatch(text[edges[-1] : match.start()]):
            edges += match.span()
    spans = zip(edges[::2], [*edges[1::2], len(text)], strict=True)
    return [clause for start, end in spans if (clause := text[start:end].strip())]


def sentence(clauses: Sequence[str], source: str) -> str:
    """Clauses as one text. Those that were neighbours in `source` are joined as they were there."""
    text = ""
    for before, clause in zip(["", *clauses], clauses, strict=False):
        gap = re.search(rf"{re.escape(before)}(\W*(?:and |then |but |\d+[.)] )*){re.escape(clause)}", source)
        if before and gap:
            text += gap[1] + clause
        else:
            text = _ended(text) + " " * bool(text) + (clause[0].upper() + clause[1:] if verb_kind(clause) else clause)
    return _ended(text)


def _ended(text: str) -> str:
    return text + "." * (bool(text) and text[-1] not in ".?!:;")
