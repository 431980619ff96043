import asyncio
from pathlib import Path

import pytest

from hearth.bus.messages.extensions import ListExtensions
from hearth.configs import trust_answers
from hearth.configs.exposure import exposure
from tests.support.workspace import Workspace


class ExtendedWorkspace(Workspace):
    """A workspace that has extensions."""

    def install(self, files):
        self.write(files)
        trust_answers.record(self.hearth.home, self.root, exposure(self.hearth.home, self.root), trusted=True)

    def listed(self, *kinds):
        return {one.name: one for one in asyncio.run(self.send(ListExtensions(kinds)))}

    def has(self, name):
        return Path(self.root, name).exists()


@pytest.fixture
def workspace(shared, tmp_path):
    workspace = ExtendedWorkspace(shared, tmp_path)
    workspace.settings |= {
        "extensions.start_seconds": 120,
        "extensions.timeout_seconds": 60,
    }  # the machine may be loaded
    return workspace
