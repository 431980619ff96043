"""The checks that belong to no one service: settings, folders, disks, audio and the supervisor."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hearth.bus.messages.supervisor import GetStatus
from hearth.configs.errors import HearthError
from hearth.configs.loader import load_settings
from hearth.configs.paths import Home
from hearth.configs.settings import Settings
from hearth.services.gateway.invocation import if_running
from hearth.services.lib import disk
from hearth.services.lib.checkups import Finding, failure, warning
from hearth.services.lib.models.catalog import MB, size_text

_FULL_BYTES = 20 * MB
_LOW_BYTES = 1000 * MB
_ANSWER_SECONDS = 5.0


def settings_of(home: Home, workspace: Path, tier: str | None) -> tuple[Settings, list[Finding]]:
    """If they are wrong, the other checks go by as many of their layers as can be read."""
    no_file = msgspec.structs.replace(home, config=os.devnull)
    problems: list[Finding] = []
    variables = dict(os.environ)
    for own, folder, environ in ((home, workspace, variables), (home, None, {}), (no_file, None, variables)):
        try:
            resolved = load_settings(own, folder, environ=environ, running_tier=tier)
        except (HearthError, OSError) as error:
            problems.append(failure("settings", error))
            continue
        settings = resolved.settings
        doubts = [warning("settings", text) for text in resolved.warnings]
        fine = Finding("settings", "ok", f"They are valid, and the tier is {settings.tier}.")
        return settings, list(dict.fromkeys(problems)) or doubts or [fine]
    return load_settings(no_file, environ={}).settings, list(dict.fromkeys(problems))


def _nearest(folder: Path) -> Path:
    """The folder, or what it would be made in."""
    return next(place for place in (folder, *folder.parents) if os.path.lexists(place))


def _is_writable(place: Path) -> bool:
    return os.path.isdir(place) and os.access(place, os.W_OK | os.X_OK)


def folders(home: Home, models: Path) -> Iterator[Finding]:
    own = [*map(Path, (home.config, home.data, home.cache, home.state)), home.indexes, home.logs, home.run]
    barred = [place for place in dict.fromkeys(map(_nearest, own)) if not _is_writable(place)]
    # As after one run under sudo.
    barred += [path for path in (*Path(home.data).glob("*.db*"), *home.run.glob("*")) if not os.access(path, os.W_OK)]
    if barred:
        fix = "Make it yours and writable, or point HEARTH_HOME at a folder that is."
        yield Finding("home", "failed", f"Hearth cannot write to {barred[0]}.", fix)
    else:
        yield Finding("home", "ok", f"Hearth can write to {home.data} and its other folders.")
    if not _is_writable(_nearest(models)):
        fix = "To pull one, point HEARTH_MODELS at a folder that you can write to."
        yield Finding("home", "warning", f"No model can be added to {models}.", fix)


def disks(home: Home, models: Path) -> Iterator[Finding]:
    own = [place for folder in (home.data, home.cache, home.state) if os.path.exists(place := _nearest(Path(folder)))]
    places: dict[int, Path] = {}
    for place in (*own, *[there for there in [_nearest(models)] if _is_writable(there)]):
        places.setdefault(place.stat().st_dev, place)
    for place in places.values():
        free = shutil.disk_usage(place).free
        detail = f"{size_text(free)} is free at {place}."
        if free >= _LOW_BYTES:
            yield Finding("disk", "ok", detail)
            continue
        spare = {folder: disk.size_of(folder) for folder in (Path(home.cache), models / ".partial")}
        ways = [f"{folder} ({size_text(size)})" for folder, size in spare.items() if size >= MB]
        fix = "Free some space." + (f" After `hearth down`, {' and '.join(ways)} can be deleted." if ways else "")
        yield Finding("disk", "failed" if free < _FULL_BYTES and place in own else "warning", detail, fix)


def audio(settings: Settings) -> Iterator[Finding]:
    """Hearth works without voice, so nothing here is a failure."""
    from hearth.services.gateway.setup import audio_devices

    rows = audio_devices.check(settings.voice)
    problems = [warning("audio", text) for _, ok, text in rows if not ok]
    yield from problems or [Finding("audio", "ok", "; ".join(f"{what}: {text}" for what, _, text in rows) + ".")]


def daemon(home: Home) -> Iterator[Finding]:
    try:
        status = asyncio.run(asyncio.wait_for(if_running(home, lambda bus: bus.call(GetStatus())), _ANSWER_SECONDS))
    except TimeoutError:
        yield Finding("daemon", "failed", "The supervisor is running, and does not answer.", "Run `hearth down`.")
        return
    except (HearthError, OSError) as error:
        yield failure("daemon", error)
        return
    if status is None:
        yield Finding("daemon", "ok", "It is not running. Any command that needs it starts it.")
        return
    yield Finding("daemon", "ok", f"It answers: pid {status.pid}, tier {status.tier}.")
    for service in status.services:
        fix = f"See `hearth logs {service.name}`, and then run `hearth restart {service.name}`."
        if service.state in ("failed", "backoff"):
            detail = f"The {service.name} service keeps dying: {service.last_error}"
            yield Finding("daemon", "failed" if service.state == "failed" else "warning", detail, fix)
