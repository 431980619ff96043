"""Where Hearth keeps its files."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec


class Home(msgspec.Struct, frozen=True):
    """The folders of one Hearth. Each home has its own supervisor."""

    config: str
    data: str
    cache: str
    state: str

    @property
    def config_file(self) -> Path:
        return Path(self.config, "config.toml")

    @property
    def indexes(self) -> Path:
        return Path(self.cache, "indexes")

    @property
    def model_states(self) -> Path:
        return Path(self.cache, "model-states")

    @property
    def speech(self) -> Path:
        return Path(self.cache, "speech")

    @property
    def logs(self) -> Path:
        return Path(self.state, "logs")

    @property
    def run(self) -> Path:
        return Path(self.state, "run")


def find_home(environ: Mapping[str, str] = os.environ) -> Home:
    if chosen := environ.get("HEARTH_HOME"):
        root = Path(chosen).expanduser().resolve()
        return Home(config=str(root), data=str(root / "data"), cache=str(root / "cache"), state=str(root))
    from platformdirs import PlatformDirs

    usual = PlatformDirs("hearth", appauthor=False)
    return Home(usual.user_config_dir, usual.user_data_dir, usual.user_cache_dir, usual.user_state_dir)


def find_models(environ: Mapping[str, str] = os.environ) -> Path:
    """The folder of downloaded models, which all homes share."""
    if chosen := environ.get("HEARTH_MODELS"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("hearth", appauthor=False) / "models"


def private_folder(path: Path) -> Path:
    """Create `path` if need be, for its owner's eyes only."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.stat().st_mode & 0o077:
        path.chmod(0o700)
    return path
