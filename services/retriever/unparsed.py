"""Says which of a workspace's code the graph leaves out."""

import json

from hearth.services.lib.storage import Database
from hearth.services.lib.syntax.unparsed import UNPARSED

_MOST_LANGUAGES = 3


def unparsed_notice(index: Database) -> str:
    """Empty if every programming language in the workspace is parsed."""
    sql = """select ?1 ->> language as name, count(*), min(path) from files
             where skipped is null and language in (select key from json_each(?1)) group by name order by 2 desc, 1"""
    found = index.rows(sql, json.dumps(UNPARSED))
    named = [f"{name} ({path}{f' and {count - 1:,} more' if count > 1 else ''})" for name, count, path in found]
    listed = ", ".join(named[:_MOST_LANGUAGES]) + (" and others" if len(named) > _MOST_LANGUAGES else "")
    return f"Not parsed, so search finds this code and the graph does not: {listed}." if found else ""
