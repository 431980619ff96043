"""Facts about the project and the machine."""

import mimetypes
import platform
import stat
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from hearth.configs import accelerators, hardware, keys, posix
from hearth.configs.errors import HearthError, UsageError
from hearth.services.agent.context.tool import tool
from hearth.services.agent.safety.audit import digest
from hearth.services.agent.tools.document import lines_of, load
from hearth.services.agent.tools.finding import walk
from hearth.services.agent.tools.tool_context import ToolContext
from hearth.services.lib.models.catalog import installed_chat_models, size_text
from hearth.services.lib.syntax.languages import language_of

Facts = dict[str, object]
_TEST_COMMANDS = {
    "pyproject.toml": "pytest",
    "setup.py": "pytest",
    "requirements.txt": "pytest",
    "package.json": "npm test",
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "pom.xml": "mvn test",
    "build.gradle": "gradle test",
    "Gemfile": "bundle exec rake test",
    "Makefile": "make test",
}


def _directory(ctx: ToolContext, target: str) -> Facts:
    files = [entry for entry in walk(ctx, ctx.readable(target or ".")) if entry.kind == "file"]
    kinds = Counter(language_of(entry.name, "").name for entry in files)
    largest = sorted(files, key=lambda entry: -entry.status.st_size)[:5]
    return {
        "files": len(files),
        "bytes": sum(entry.status.st_size for entry in files),
        "kinds": ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(8)),
        "largest": ", ".join(f"{entry.name} ({entry.status.st_size} bytes)" for entry in largest),
    }


def _project(ctx: ToolContext, _target: str) -> Facts:
    root = ctx.paths.workspace
    manifests = [name for name in _TEST_COMMANDS if (root / name).is_file()]
    return {
        "workspace": root,
        "git": "yes" if (root / ".git").exists() else "no",
        "manifests": ", ".join(manifests),
        "usual test command": ", ".join(dict.fromkeys(_TEST_COMMANDS[name] for name in manifests)),
    } | _directory(ctx, ".")


def _file(ctx: ToolContext, target: str) -> Facts:
    if not target:
        raise UsageError("Name the file as `target`.")
    path = ctx.readable(target)
    status = path.stat()
    facts: Facts = {
        "bytes": status.st_size,
        "mode": stat.filemode(status.st_mode),
        "modified": datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds"),
    }
    try:
        document = load(path, target)
    except HearthError:
        return facts | {"type": mimetypes.guess_type(path)[0] or "not text, or too large to read"}
    about = {"type": language_of(path.name, document.text).name, "encoding": document.encoding}
    return facts | about | {"lines": len(lines_of(document.text)), "sha256": digest(document.data)}


def _hardware(_ctx: ToolContext, _target: str) -> Facts:
    memory = hardware.memory()
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": accelerators.processor_name(),
        "cores": hardware.physical_cores(),
        "memory": f"{size_text(memory.total)}, {size_text(memory.available)} available",
        "gpus": ", ".join(f"{card.name} ({size_text(card.total)})" for card in accelerators.find()),
    }


def _models(ctx: ToolContext, _target: str) -> Facts:
    installed = ", ".join(installed_chat_models(Path(ctx.context.models)))
    return {"chosen": ctx.settings.model, "installed": installed, "embedding": ctx.settings.embedding.model}


def _process(_ctx: ToolContext, target: str) -> Facts:
    """Without their arguments, which may hold secrets."""
    import psutil

    found = [
        process.info
        for process in psutil.process_iter(["pid", "name", "status", "memory_info", "uids"])
        if process.info["memory_info"] and process.info["uids"] and process.info["uids"].real == posix.user_id()
    ]
    found = [
        p for p in found if target == str(p["pid"]) or (not target.isdigit() and target.lower() in p["name"].lower())
    ]
    found.sort(key=lambda info: -info["memory_info"].rss)
    return {str(p["pid"]): f"{p['name']}, {p['status']}, {p['memory_info'].rss >> 20} MB" for p in found[:20]}


def _config(ctx: ToolContext, target: str) -> Facts:
    values = keys.flatten(msgspec.to_builtins(ctx.settings))
    return {key: msgspec.json.encode(value).decode() for key, value in values if key.startswith(target)}


_TOPICS: dict[str, Callable[[ToolContext, str], Facts]] = {
    function.__name__[1:]: function for function in (_project, _hardware, _models, _file, _directory, _process, _config)
}


@tool("LOOK")
def inspect(
    ctx: ToolContext,
    topic: Literal["project", "hardware", "models", "file", "directory", "process", "config"],
    target: str = "",
) -> str:
    """Give facts on a topic. `target` is a path, a process's name or id, or the start of a setting's key."""
    return "\n".join(
        f"{name}: {'none' if value == '' else value}" for name, value in _TOPICS[topic](ctx, target).items()
    )
