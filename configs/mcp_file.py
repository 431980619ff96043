"""Reading a list of MCP servers, as other programs write it, into the one form that Hearth runs and trust shows."""

import re
import shlex
from typing import Any

from hearth.configs import jsonc

# Claude and most others; VS Code's mcp.json and its settings; opencode; Zed; Codex, as JSON.
_TABLES = (("mcpServers",), ("servers",), ("mcp", "servers"), ("mcp",), ("context_servers",), ("mcp_servers",))
_OTHER_NAMES: dict[str, tuple[type, tuple[str, ...]]] = {
    "type": (str, ("transport", "transportType")),
    "url": (str, ("serverUrl", "httpUrl")),
    "env": (dict, ("environment",)),
    "headers": (dict, ("http_headers",)),
    "includeTools": (list, ("enabled_tools", "tools")),
    "excludeTools": (list, ("disabledTools", "disabled_tools")),
}


def servers_in(text: str) -> dict[str, Any] | None:
    """By name. None if it lists none. Raises ValueError if it is not JSON, comments and trailing commas aside."""
    whole = jsonc.loads(text)
    for keys in _TABLES:
        table = whole
        for key in keys:
            table = table.get(key) if isinstance(table, dict) else None
        if isinstance(table, dict):
            return {name: _in_one_form(fields, is_off=_is_left_out(name, whole)) for name, fields in table.items()}
    bare = {name: _in_one_form(fields) for name, fields in whole.items()} if isinstance(whole, dict) else {}
    is_a_table = all(isinstance(fields, dict) and fields.keys() & {"command", "url"} for fields in bare.values())
    return bare if bare and is_a_table else None


def _is_left_out(name: str, whole: dict[str, Any]) -> bool:
    """Gemini's settings turn servers off in two lists beside the table."""
    lists = whole["mcp"] if isinstance(whole.get("mcp"), dict) else {}
    allowed, excluded = lists.get("allowed"), lists.get("excluded")
    return (isinstance(allowed, list) and name not in allowed) or (isinstance(excluded, list) and name in excluded)


def _in_one_form(written: Any, *, is_off: bool = False) -> Any:
    if not isinstance(written, dict):
        return written
    fields = {name: value for name, value in written.items() if value is not None}
    for name, (kind, others) in _OTHER_NAMES.items():
        for other in others:
            if isinstance(fields.get(other), kind):
                fields.setdefault(name, fields.pop(other))
    if is_off or fields.get("enabled") is False:
        fields["disabled"] = True
    if fields.get("type") in ("local", "remote"):
        del fields["type"]
    # Gemini, Windsurf and opencode do not say when an address is of the older protocol.
    if "httpUrl" not in written and re.fullmatch(r"[^?#]*/sse/?(?:\?.*)?", str(fields.get("url"))):
        fields.setdefault("type", "sse")
    if (variable := fields.get("bearer_token_env_var")) and isinstance(headers := fields.get("headers", {}), dict):
        fields["headers"] = {"Authorization": f"Bearer ${{{variable}}}"} | headers
    command = fields.get("command")
    if isinstance(command, dict):  # Zed's earlier form
        inner = {name: command[name] for name in ("args", "env") if command.get(name)}
        return fields | inner | {"command": command.get("path", "")}
    if isinstance(command, str) and not fields.get("args") and re.match(r"[\w.-]+ ", command):
        command = _words(command)
    if isinstance(command, list) and command and isinstance(arguments := fields.get("args", []), list):
        fields |= {"command": command[0], "args": [*command[1:], *arguments]}
    return fields


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return [line]
