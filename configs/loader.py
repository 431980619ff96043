"""Layers the settings, weakest first: defaults, tier, user, workspace, environment, flags."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from hearth.configs import hardware, keys
from hearth.configs.errors import UsageError, nearest
from hearth.configs.paths import Home
from hearth.configs.settings import WORKSPACE_KEYS, Settings, is_per_daemon
from hearth.configs.shipped import shipped, tier_for
from hearth.configs.textfile import decode_text
from hearth.configs.workspace import needs_trust, workspace_file

MAX_FILE_BYTES = 256 * 1024
_FOLDER_VARIABLES = ("HEARTH_HOME", "HEARTH_MODELS")
# A workspace's entries join the user's, so that it cannot drop a rule of theirs.
_ADDED_TO = ("permissions.allow", "permissions.ask", "permissions.deny", "permissions.not_secret")


class Value(NamedTuple):
    value: Any
    origin: str


class Resolved(NamedTuple):
    settings: Settings
    values: dict[str, Value]
    warnings: list[str]
    for_daemon: dict[str, Any]  # the supervisor's settings among the variables and flags, which it cannot see itself


def read_text(path: Path) -> str:
    """A settings file's text; empty if there is no such file."""
    if not path.is_file():
        return ""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{path}: a settings file may hold {MAX_FILE_BYTES // 1024} KB at most. Shorten it.")
    text = decode_text(path.read_bytes())
    if text is None:
        raise UsageError(f"{path}: this is not a text file. Delete it or save it as UTF-8.")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}. Correct that line.") from None
    except RecursionError:
        raise UsageError(f"{path}: nested too deeply. Settings have one level of tables.") from None


def _read_file(path: Path) -> dict[str, Value]:
    try:
        pairs = list(keys.flatten(read_toml(path)))
    except RecursionError:
        raise UsageError(f"{path}: nested too deeply. Settings have one level of tables.") from None
    return {key: Value(keys.checked(key, value, str(path)), str(path)) for key, value in pairs}


def _distrust(home: Home, workspace: Path, listed: tuple[str, ...]) -> str:
    """Why this workspace is not trusted, or nothing if it is."""
    if str(workspace) not in listed:
        return "Run `hearth trust` to allow it, or use `hearth config set`."
    from hearth.configs import trust  # most commands never get here, and start sooner without it

    found = trust.check(home, workspace, listed)
    return "" if found.trusted else found.reason


def _read_workspace(workspace: Path, user: Mapping[str, Value], distrust: str, warnings: list[str]) -> dict[str, Value]:
    allowed = {}
    for key, entry in _read_file(workspace_file(workspace)).items():
        if key not in WORKSPACE_KEYS and (distrust or not needs_trust(key)):
            advice = distrust if needs_trust(key) else "Use `hearth config set` for it."
            warnings.append(f"{entry.origin}: a workspace may not set '{key}'. {advice}")
        elif key in _ADDED_TO and key in user:
            allowed[key] = Value((*user[key].value, *entry.value), f"{user[key].origin} and {entry.origin}")
        elif entry.value or key not in ("offline", "local_only"):  # it can take the network away, never give it back
            allowed[key] = entry
    return allowed


def _read_environment(environ: Mapping[str, str], warnings: list[str]) -> dict[str, Value]:
    known = {keys.variable_for(key): key for key in keys.key_types()}
    found = {}
    for name, text in environ.items():
        if name in known:
            if text:
                found[known[name]] = Value(keys.from_text(known[name], text, name), name)
        elif name.startswith("HEARTH_") and name not in _FOLDER_VARIABLES:
            # Other programs may use the prefix too, so only a near miss is worth a word.
            meant = nearest(name, [*known, *_FOLDER_VARIABLES], cutoff=0.85)
            if meant:
                warnings.append(f"{name} is not a setting. Did you mean {meant}?")
    return found


def load_settings(
    home: Home,
    workspace: Path | None = None,
    flags: Mapping[str, Any] | None = None,
    environ: Mapping[str, str] = os.environ,
    running_tier: str | None = None,
) -> Resolved:
    """Resolve every setting. The tier belongs to the daemon, so a running one's tier wins."""
    warnings: list[str] = []
    chosen = _read_file(home.config_file)
    stronger = _read_environment(environ, late := list[str]())
    stronger |= {key: Value(keys.checked(key, value, "flag"), "flag") for key, value in (flags or {}).items()}
    trusted = (chosen | stronger).get("trusted_workspaces", Value((), "default")).value
    if workspace is not None:
        if distrust := _distrust(home, workspace, trusted):
            trusted = tuple(folder for folder in trusted if folder != str(workspace))
        if workspace_file(workspace) != home.config_file:
            chosen |= _read_workspace(workspace, chosen, distrust, warnings)
    chosen |= stronger

    tier = chosen.get("tier", Value("auto", "default"))
    if running_tier and running_tier != tier.value:
        tier = Value(running_tier, "running supervisor")
    elif tier.value == "auto":
        tier = Value(tier_for(hardware.memory()), "detected")

    values = shipped_values(tier.value) | chosen | {"tier": tier}
    # Services go by this list, so a workspace that has changed since it was trusted is not on it.
    settings = _settings({key: entry.value for key, entry in values.items()} | {"trusted_workspaces": trusted})
    for_daemon = {key: entry.value for key, entry in stronger.items() if is_per_daemon(key)}
    return Resolved(settings, values, warnings + late, for_daemon)


def on_tier(tier: str, settings: Settings, values: Mapping[str, Value]) -> tuple[Settings, dict[str, Value]]:
    """The same settings on another tier. What the user has set stays."""
    before, after = shipped_values(settings.tier), shipped_values(tier)
    moved = {key: entry for key, entry in after.items() if values[key] == before[key] != entry}
    moved["tier"] = Value(tier, "running supervisor")
    return _settings(flat(settings) | {key: entry.value for key, entry in moved.items()}), {**values, **moved}


def flat(settings: Settings) -> dict[str, Any]:
    return dict(keys.flatten(msgspec.to_builtins(settings)))


def shipped_values(tier: str) -> dict[str, Value]:
    values = {key: Value(value, "default") for key, value in keys.flatten(shipped("defaults"))}
    by_tier = shipped("tiers")[tier].get("settings", {})
    return values | {key: Value(value, f"tier {tier}") for key, value in keys.flatten(by_tier)}


def _settings(values: Mapping[str, Any]) -> Settings:
    nested: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return msgspec.convert(nested, Settings)
