"""Which servers a file has. An entry of lsp.servers is `LANGUAGES: COMMAND`."""

import shlex

from hearth.configs.errors import Code, HearthError, UsageError
from hearth.configs.settings import Settings
from hearth.services.lib.syntax.languages import language_of, names_for, suffix_of

# Where the protocol's name for a language is not Hearth's, or not the file's suffix.
_IDENTIFIERS = {
    "tsx": "typescriptreact",
    "jsx": "javascriptreact",
    "shell": "shellscript",
    "hs": "haskell",
    "ex": "elixir",
    "exs": "elixir",
    "ml": "ocaml",
    "pl": "perl",
    "jl": "julia",
    "yml": "yaml",
}


def language_id(name: str, text: str) -> str:
    language = "jsx" if suffix_of(name) == ".jsx" else language_of(name, text).name
    return _IDENTIFIERS.get(language, language)


def commands_for(name: str, text: str, settings: Settings) -> list[tuple[str, ...]]:
    language = language_of(name, text).name
    mine, commands = {language, language_id(name, text)}, []
    for entry in settings.lsp.servers:
        languages, _, command = entry.partition(":")
        try:
            words = tuple(shlex.split(command))
        except ValueError:
            words = ()
        if not words or not languages.strip():
            raise UsageError(f"lsp.servers: '{entry[:80]}' is not LANGUAGES: COMMAND, such as 'go: gopls'. Correct it.")
        if not mine.isdisjoint(known for given in languages.replace(",", " ").split() for known in names_for(given)):
            commands.append(words)
    if not commands:
        advice = f'Use graph or grep, or have the user add "{language}: COMMAND" to lsp.servers.'
        raise HearthError(f"No language server is set up for {name}. {advice}", Code.UNAVAILABLE)
    return commands
