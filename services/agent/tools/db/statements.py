"""What a read-only connection would not stop: statements that reach the server's files, programs or other sessions.

These checks look at all of the text, strings and comments too. A parser that disagreed with the server's would let
something through, and this can only refuse too much.
"""

import re

from hearth.configs.errors import UsageError
from hearth.services.agent.safety.paths import blocked
from hearth.services.agent.tools.db.link import read_only_refusal
from hearth.services.lib.database_profiles import Kind

MAX_CHARACTERS = 200_000
_LEADING = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_READING = frozenset("select with values table show explain describe desc".split())
_OF_A_SESSION = frozenset("begin start commit end rollback savepoint release use".split())
_OUTSIDE = {
    "sqlite": r"^(?:attach|vacuum\s[^;]*into)\b",
    "postgresql": r"""^(?:copy|load|alter\s+system)\b|\bu&"|\b(?:
        pg_(?:read_file|read_binary_file|stat_file|ls_\w+|file_(?:write|sync|rename|unlink)|logdir_ls)
        |pg_(?:terminate_backend|cancel_backend|reload_conf|rotate_logfile|promote|switch_wal|stat_\w*reset\w*)
        |pg_(?:(?:create|drop|copy|backup|logical|wal_replay|replication_origin)_\w+|replication_slot_advance)
        |lo_import|lo_export|dblink\w*|set_config|query_to_xml\w*|ts_stat|ts_rewrite|crosstab\d?|connectby
    )\b""",
    "mysql": r"^(?:load|shutdown|kill|install)\b|/\*m?!|(?:outfile|dumpfile|load_file|sys_exec|sys_eval)\b",
}


def first_word(sql: str) -> str:
    word = re.match(r"[(\s]*([A-Za-z]+)", sql)
    return word[1].lower() if word else ""


def _plain(sql: str, kind: Kind) -> str:
    """Without leading comments, so that the server starts at the same word as these checks do."""
    if len(sql) > MAX_CHARACTERS or "\0" in sql:
        raise UsageError(f"A statement may have {MAX_CHARACTERS:,} characters at most, and no NUL. Check it.")
    sql = sql.strip().lstrip("\ufeff")
    if fenced := re.fullmatch(r"```\w*\n(.*)```", sql, re.DOTALL):
        sql = fenced[1]
    sql = _LEADING.sub("", sql, count=1).rstrip("; \t\r\n")
    if not first_word(sql):
        raise UsageError("That is not an SQL statement. Give one, such as SELECT * FROM a_table.")
    if found := re.search(_OUTSIDE[kind], sql, re.IGNORECASE | re.VERBOSE):
        raise blocked(f"'{found[0][:40]}' can reach beyond the database's data. Use the database's own client for it.")
    if first_word(sql) in _OF_A_SESSION:
        raise UsageError("Each statement has a connection and a transaction of its own. Send only the statement.")
    return sql


def for_reading(sql: str, kind: Kind) -> str:
    sql = _plain(sql, kind)
    if kind != "sqlite" and first_word(sql) not in _READING:  # SQLite says for itself what a statement does
        raise read_only_refusal(f"{first_word(sql)[:40].upper()} is not a query")
    return sql


def for_explaining(sql: str, kind: Kind) -> str:
    """Without an EXPLAIN of its own, or the ANALYZE that would run it."""
    sql = re.sub(r"(?i)^explain\s+(?:query\s+plan\s+)?", "", _plain(sql, kind))
    if first_word(sql) not in "select with values table insert update delete replace merge".split():
        raise UsageError("Give a SELECT, INSERT, UPDATE or DELETE to explain. It is not run.")
    return sql


def for_writing(sql: str, kind: Kind) -> str:
    return _plain(sql, kind)
