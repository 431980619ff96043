"""Which files a search is limited to."""

import json
from fnmatch import fnmatchcase

from hearth.bus.messages.retriever import Search
from hearth.configs.errors import UsageError
from hearth.services.lib.storage import Database
from hearth.services.lib.syntax.languages import names_for

_LONGEST = 500


def allowed_files(index: Database, request: Search) -> str:
    """Their ids as a JSON list, for SQL."""
    if any(len(given) > _LONGEST for given in (*request.paths, *request.languages)):
        raise UsageError(f"A path or a language to search in may have {_LONGEST} characters at most. Shorten it.")
    languages = {name for given in request.languages for name in names_for(given)}
    return json.dumps(
        [
            file
            for file, path, language in index.rows("select id, path, language from files where skipped is null")
            if (not languages or language in languages)
            and (not request.paths or any(_is_within(path, pattern) for pattern in request.paths))
        ]
    )


def _is_within(path: str, pattern: str) -> bool:
    pattern = pattern.removeprefix("./").strip("/")
    if pattern in ("", ".") or f"{path}/".startswith(f"{pattern}/"):
        return True
    globs = (pattern, pattern.replace("**/", ""), f"{pattern}/*")
    return any(fnmatchcase(path, glob) for glob in globs) or fnmatchcase(path.rpartition("/")[2], pattern)
