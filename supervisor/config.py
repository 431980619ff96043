"""The supervisor's settings, which follow the user's file and the tier."""

import contextlib
import logging

from hearth.bus.rendezvous import Launch
from hearth.configs.errors import HearthError
from hearth.configs.loader import Value, flat, load_settings, on_tier
from hearth.configs.settings import Daemon, Settings

log = logging.getLogger(__name__)


class Config:
    _settings: Settings
    _values: dict[str, Value]

    def __init__(self, launch: Launch) -> None:
        self.home = launch.home
        self._given = launch.given
        self._stamp = self._stamp_of_file()
        self._load()

    @property
    def tier(self) -> str:
        return self._settings.tier

    @property
    def daemon(self) -> Daemon:
        return self._settings.daemon

    def is_on(self, service: str) -> bool:
        return getattr(self._settings.services, service, True)

    def use_tier(self, tier: str) -> None:
        self._settings, self._values = on_tier(tier, self._settings, self._values)

    def reload(self) -> set[str]:
        """The settings that the user has changed since the last call. A file with a mistake changes nothing."""
        if (stamp := self._stamp_of_file()) == self._stamp:
            return set()
        self._stamp, tier, chosen, before = stamp, self.tier, self.chosen_tier, flat(self._settings)
        try:
            self._load()
        except (HearthError, OSError) as error:
            log.warning("The settings stay as they were: %s", error)
            return set()
        self.use_tier(tier)
        changed = {key for key, value in flat(self._settings).items() if value != before[key]}
        return changed | ({"tier"} if chosen != self.chosen_tier else set())

    def _load(self) -> None:
        resolved = load_settings(self.home, flags=self._given, environ={})
        self._settings, self._values = resolved.settings, resolved.values
        self.chosen_tier = None if self._values["tier"].origin == "detected" else self.tier

    def _stamp_of_file(self) -> tuple[int, int, int] | None:
        with contextlib.suppress(OSError):
            status = self.home.config_file.stat()
            return status.st_ino, status.st_mtime_ns, status.st_size
        return None
