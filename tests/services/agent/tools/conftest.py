import sys

import pytest

from tests.support.workspace import Workspace


@pytest.fixture
def workspace(shared, tmp_path):
    return Workspace(shared, tmp_path)


@pytest.fixture(params=["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"])
def boxed(workspace, request):
    """A workspace with each sandbox of this system."""
    workspace.settings["tools.sandbox"] = workspace.sandbox = request.param
    assert workspace.call("shell", command="true").sandbox == request.param
    workspace.asked.clear()
    return workspace
