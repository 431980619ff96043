"""A rotated log per service. The supervisor is the only writer, so native crashes land there too."""

import logging
from logging.handlers import RotatingFileHandler

from hearth.configs.paths import private_folder
from hearth.supervisor.config import Config


class _Log(RotatingFileHandler):
    def __init__(self, config: Config, name: str) -> None:
        super().__init__(private_folder(config.home.logs) / f"{name}.log", backupCount=2, encoding="utf-8", delay=True)
        self._config = config

    def emit(self, record: logging.LogRecord) -> None:
        self.maxBytes = self._config.daemon.log_kilobytes * 1024
        super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk costs log lines, not the service."""


def log_handler(config: Config, name: str, layout: str = "%(asctime)s %(message)s") -> logging.Handler:
    handler = _Log(config, name)
    handler.setFormatter(logging.Formatter(layout))
    return handler
