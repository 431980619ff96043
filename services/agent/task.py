"""Reads a message by rule: is it work for tools, what does it ask for, and which paths, names and commands has it?"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hearth.bus.messages.tools import Receipt
from hearth.services.agent.intent import code_names
from hearth.services.agent.shipped import TASK

_LONGEST_READ = 4000  # characters of prose
_LONGEST_ERROR = 6000
_FLAGS = re.IGNORECASE | re.VERBOSE
_LEAD = rf"(?:(?:{TASK['lead']})[,:]?\ )*"
_VERBS = {kind: re.compile(rf"{_LEAD}(?:{words})\b(?![.(/_-]\w|\()", _FLAGS) for kind, words in TASK["verbs"].items()}
_ONLY_LEADS = re.compile(rf"{_LEAD}(?:{TASK['lead']})", _FLAGS)
_ANY_VERB = "|".join(TASK["verbs"].values())
_WANTS = {name: re.compile(pattern, _FLAGS | re.MULTILINE) for name, pattern in TASK["wants"].items()}
_SERVICES = {name: re.compile(pattern, _FLAGS) for name, pattern in TASK["services"].items()}
_BREAK = re.compile(
    rf"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)\s+ | \s*\n\s*(?:(?:\d+[.)]|[-*])\s+)? | ,?\ (?:and\ )?then\ "
    rf"| (?:,\ (?:and\ |but\ )?|\ and\ )(?=(?:also\ |please\ |finally\ )?(?:{_ANY_VERB}|can\ you)(?:\ |\W*$))"
    r"| ,?\ (?:but\ |and\ )?(?=(?:don't|do\ not|without\ (?:chang|touch|commit|edit|modif|runn)\w+)\b)",
    _FLAGS,
)
_FORBIDS = re.compile(
    rf"{_LEAD}(?:don't|do\ not|never|without|leave\b.*\b(?:alone|unchanged|as\ (?:is|it|they)))", _FLAGS
)
_QUOTE = re.compile(r"""(?<!\w)'((?:[^'\n]|(?<=\w)'(?=\w))*)'(?!\w)|"([^"\n]*)"|“([^”\n]*)”|`([^`\n]+)`""")
_SUFFIXES = (
    "py pyi js jsx mjs cjs ts tsx go rs c h cc cpp hpp java kt cs php lua pl swift rb sh bash md rst txt toml yaml yml "
    "json jsonl cfg ini conf html css scss csv tsv xml sql log env lock tmp bak zip gz tgz mod properties vue svg png"
)
_PATH = re.compile(
    rf"(?<![\w@:/.*-])((?:[~.]{{0,2}}/)?(?:[\w.+@-]+/)*(?:\.?[\w+-][\w.+-]*\.(?:{'|'.join(_SUFFIXES.split())})|Makefile"
    r"|Dockerfile|LICENSE|\.(?:\w+ignore|\w+rc|editorconfig|gitattributes|gitkeep|env(?:\.\w+)?)))(?![\w(/-]|\.\w)"
)
_PRODUCT = re.compile(r"(?:[Nn]ode|Vue|Next|React|Nuxt|Express|Three|D3|Angular)\.js")
_ARGUMENT = r"(?: (?:-[\w-]+(?:=\S+)?|[\w./:-]*[./:][\w./:-]*\w|\w+/|tests?\b(?! [a-z]+ing)|\d+\b))*"
_COMMAND = re.compile(
    r"(?<![\w./-])(?:python3? -m [\w.]+|(?:python3?|node|ruby|bash|sh|perl|php) [\w./-]+\.\w+|\./[\w./-]+\.(?:sh|py)"
    r"|pytest(?! (?:tests? (?:for|in|that|to|file)|unit|cases?|file|suite|as|to|and)\b)|(?:npm|yarn|pnpm) (?:test|run [\w:-]+)|node --test"
    rf"|cargo (?:test|build|check|run)|go (?:test|build|vet|run)|make (?:test|check)(?![\w./-]| pass)|mvn test){_ARGUMENT}"
)
_PROGRAM = re.compile(
    r"(?:\./\S+|python3?|pytest|node|npm|npx|yarn|cargo|go|make|ruby|bash|sh|git|ruff|mypy|gcc|tox|uv)(?: |$)"
)
_ERROR_STARTS = re.compile(
    r"(?m)(?:Traceback \(most recent|^\s*File \"|^\S+:\d+(?::\d+)?(?::|$)|^\w*Error\b.*\n\s+at |^=+ FAIL|^error\b)"
)
_MENTIONED = re.compile(r"\A# (\S+):\d+-\d+\n")  # how the chat attaches a file or symbol of the workspace
_FENCED = re.compile(r"(?s)```[^\n]*\n(.*?)(?:```|\Z)")
_PLACE = re.compile(
    r"(?i)\b(?:files?|folders?|director(?:y|ies)|repo(?:sitory)?|branch|git|readme|gitignore|version control|config\w*"
    r"|(?:this|the|my|our) (?:\w+ )?(?:project|code ?base|tests?|changes|settings|dependencies|version|cli|port))\b|\./\w"
)
_A_PART = re.compile(
    r"(?i)\b(?:to|in|into|of|for|make|have) (?:the|our|my|every|each) \w|^\W*make \w+ (?:return|raise|handle|accept)"
)
_WISH = re.compile(r"(?i)^(?:i|we)(?: need| want|'d like| would like) (?!to (?:know|understand|learn|see)|help)")
_COMPLAINT = re.compile(r"(?i)\b(?:should(?:n't)?|must|needs to|is supposed to)\b")
_FAILING = re.compile(r"(?i)\b(?:tests?|pytest|build|suite)\b.{0,40}\b(?:fail\w*|broken|red)\b")
_QUESTION = re.compile(r"(?i)(?:how|what|why|where|when|which|who|is|are|does|do|did|should|can i|could i|would it)\b")
_ASKS_OF_FILES = re.compile(
    r"(?i)^(?:how many (?:\S+ ){0,2}(?:files|lines|words)\b|(?:what|which) (?:\S+ )?files (?:are|exist|do we have)(?: there)?(?: in| under|\W*$)"
    r"|what(?:'s| is) in \S+\W*$|(?:list|count|show(?: me)?|find) (?:\S+ ){0,3}(?:files|folders|lines)\b(?! (?:that|which|where) (?:imp|call|us|def|handle)))"
)


class Task(NamedTuple):
    text: str  # the prose, without pasted code and errors
    clauses: tuple[str, ...]  # less those that forbid
    forbidden: str  # the clauses that do
    error: str  # a traceback or a failed check's output
    pasted: str  # any other text that came with it
    wants: frozenset[str]
    services: tuple[str, ...]
    is_order: bool
    is_work: bool
    changes: bool  # whether it is done only if something was changed or run

    @property
    def asked(self) -> str:
        return "\n".join(self.clauses)


class Work(NamedTuple):
    """How a turn's work went."""

    ok: bool = True
    plan: Sequence[str] = ()
    receipts: Sequence[Receipt] = ()
    verified: bool = False


def quotes_in(text: str) -> list[str]:
    return [next(group for group in match.groups() if group is not None) for match in _QUOTE.finditer(text)]


def masked(text: str) -> str:
    """With what is quoted or in brackets blanked out, letter for letter, so that it is read as no instruction."""
    text = _QUOTE.sub(lambda match: match[0][0] + "_" * (len(match[0]) - 2) + match[0][-1], text)
    return re.sub(r"(?<=\()[^()\n]*(?=\))", lambda match: "_" * len(match[0]), text)


def paths_in(text: str) -> list[str]:
    def unquoted(match: re.Match[str]) -> str:
        inner = match[0][1:-1]
        if match[0][0] == "`":
            return f" {inner} "
        is_path = _PATH.search(f" {inner.split(' ')[-1]}") and len(inner.split()) <= 3 and re.search(r"\.\w+$", inner)
        return f" {inner.replace(' ', '_SPACE_')} " if is_path else " "

    found = (path.replace("_SPACE_", " ").removeprefix("./") for path in _PATH.findall(_QUOTE.sub(unquoted, text)))
    return [path for path in dict.fromkeys(found) if not _PRODUCT.fullmatch(path)]


def names_in(text: str) -> list[str]:
    """Words that are written like identifiers, or are said to be one."""
    text = _PATH.sub(" ", text)
    kind = r"(?:function|method|class|constant|variable|helper|struct)s?"
    said = re.findall(
        rf"\b{kind} (?:called |named )?`?([A-Za-z_]\w*)|\b([A-Za-z_]\w*)`? {kind}\b|\b([A-Za-z_][\w.]*)\(", text
    )
    plain = [word for words in said for word in words if word and not _NO_NAME.fullmatch(word)]
    return [name for name in dict.fromkeys([*code_names(text), *plain]) if re.fullmatch(r"[A-Za-z_$][\w$.]*", name)]


_NO_NAME = re.compile(
    r"(?i)an?|the|this|that|these|those|which|whose|to|in|into|of|for|from|with|and|or|so|is|are|it|its|new|each|every|all|any"
    r"|called|named|should|must|returns?|takes?|python|javascript|bash|helper|both|two|duplicated?|unused|my|our|same|one|as|on"
)


def commands_in(text: str) -> list[str]:
    quoted = [
        match[0][1:-1]
        for match in _QUOTE.finditer(text)
        if re.search(r"(?i)\b(?:run|running|execute|command):? $", text[: match.start()])
        or (match[4] and _PROGRAM.match(match[4]))
    ]
    return list(dict.fromkeys([*quoted, *_COMMAND.findall(masked(text))]))


def wants_of(text: str) -> frozenset[str]:
    bare = _PATH.sub("x.x", masked(text))
    return frozenset(name for name, pattern in _WANTS.items() if pattern.search(bare))


def verb_kind(clause: str) -> str:
    return next((kind for kind, pattern in _VERBS.items() if pattern.match(clause)), "")


def _clauses(text: str) -> list[str]:
    breaks, start = [], 0
    for match in _BREAK.finditer(masked(text)):
        if not _ONLY_LEADS.fullmatch(text[start : match.start()]):
            breaks += match.span()
            start = match.end()
    edges = [0, *breaks, len(text)]
    return [clause for start, end in zip(edges[::2], edges[1::2], strict=True) if (clause := text[start:end].strip())]


def read_task(question: str, attachment: str = "", *, has_past: bool = False) -> Task:
    blocks = _FENCED.findall(question)
    text = _FENCED.sub("", question).replace("’", "'")
    if (start := _ERROR_STARTS.search(text)) and "\n" in text[start.start() :]:
        text, rest = text[: start.start()], text[start.start() :]
        body, _, last = rest.rstrip().rpartition("\n")
        text, rest = (f"{text}\n{last}", body) if verb_kind(last) else (text, rest)
        blocks.append(rest)
    if mentioned := _MENTIONED.findall(attachment):
        text += "".join(f" (in {path})" for path in mentioned[:1] if not paths_in(text))
    elif attachment:
        blocks.append(attachment)
    errors = [block for block in blocks if _ERROR_STARTS.search(block[-_LONGEST_ERROR:])]
    error = "\n".join(errors)[-_LONGEST_ERROR:]
    pasted = "\n".join(block for block in blocks if block not in errors)
    text = text[:_LONGEST_READ].strip()
    every = _clauses(text)
    clauses = tuple(clause for clause in every if not _FORBIDS.match(clause))
    asked = "\n".join(clauses)
    wants = wants_of(asked)
    changes = _changes_something(clauses, wants, bool(error), bool(pasted), has_past)
    kinds = set(map(verb_kind, clauses))
    opens = bool(paths_in(asked)) and bool(
        re.match(
            r"(?i)(?:please )?(?:read|open|cat|summari[sz]e|show(?: me)?) (?:the )?(?:file |contents? of )?\S+\W*$",
            asked,
        )
    )
    looks = not pasted and bool(
        opens
        or _ASKS_OF_FILES.search(asked)
        or (
            wants & {"pick", "history", "status", "diff"} and not re.match(r"(?i)how |what (?:does|is git)|why ", asked)
        )
    )
    services = tuple(name for name, pattern in _SERVICES.items() if pattern.search(text))
    forbidden = "\n".join(clause for clause in every if clause not in clauses)
    is_order = bool(kinds & {"changing", "general"}) and not pasted and not _QUESTION.match(text)
    return Task(
        text,
        clauses,
        forbidden,
        error,
        pasted,
        wants,
        services,
        is_order and bool(_A_PART.search(asked)),
        changes or looks,
        changes,
    )


def _changes_something(
    clauses: Sequence[str], wants: frozenset[str], error: bool, pasted: bool, has_past: bool
) -> bool:
    asked = "\n".join(clauses)
    paths = paths_in(asked)
    if pasted and not paths:
        return False  # the text that came with it is what it is about
    # What follows a question's "and" is still the question: "how do I add a file and commit it?"
    orders, questioning = [], False
    for clause in clauses:
        questioning = questioning or bool(_QUESTION.match(clause) and not verb_kind(clause))
        orders += [clause] * (not questioning)
        questioning = questioning and not clause.endswith(("?", "."))
    kinds = set(map(verb_kind, orders))
    if "changing" in kinds:
        return True
    anchored = bool(paths or error or _PLACE.search(masked(asked)) or commands_in(asked))
    # "Write a function that reads a file" asks for code in the reply.
    in_the_reply = re.match(
        rf"{_LEAD}(?:write|give|generate|implement|create|make|build)\ (?:me\ )?(?:an?|some|the\ code)\b(?!(?:\ \S+){{0,3}}?\ (?:file|folder|directory|dir|branch|repo\w*|project|package|readme|commit(?!\ message)|backup|copy|archive)\b)",
        asked,
        _FLAGS,
    )
    if in_the_reply and not paths and not wants & {"commit", "init"} and not ("tests" in wants and names_in(asked)):
        return False
    general = [clause for clause in orders if verb_kind(clause) == "general"]
    if general and not re.match(
        r"(?i)(?:please )?(?:give|let|have|get|check|call|start|keep|print|return) (?:me|us|a look|whether|if)\b",
        general[0],
    ):
        points_back = has_past and re.search(
            r"(?i)^(?:\w+ ){0,2}(?:add|save|put|move|test)\b.*\b(?:it|that|them)\b", general[0]
        )
        adds_to = re.search(r"(?i)\b(?:add|set)\b.*\b(?:to|in) (?:the|our|my|every|each|all) \w", general[0])
        if anchored or names_in(asked) or points_back or adds_to or _A_PART.match(general[0]):
            return True
    if any(_WISH.match(clause) for clause in orders):
        return bool(paths or wants & {"commit", "init", "branch"})
    stated = "\n".join(clause for clause in orders if not verb_kind(clause))
    if len(orders) < len(clauses) or "looking" in kinds or asked.endswith("?"):
        return False
    return bool((_COMPLAINT.search(stated) and (paths or names_in(stated))) or _FAILING.search(stated))
